import json
import shutil
import subprocess

import pytest
from selenium import webdriver

from kubeling.testing import Cluster
from tests.e2e.inside.page import Page
from tests.e2e.lab.command import KUBELING


@pytest.fixture(scope="package")
def cluster():
    """These tests break nodes."""
    with Cluster.start(nodes=2, fast=True) as started:
        yield started


@pytest.fixture
def start_ui():
    """Takes the flags of `kubeling ui`, and returns its first link."""
    started = []

    def start(*flags):
        started.append(subprocess.Popen([KUBELING, "ui", "-o", "json", *flags], stdout=subprocess.PIPE))
        return json.loads(started[-1].stdout.readline())["url"]

    yield start
    for process in started:
        process.terminate()
        process.communicate()


@pytest.fixture(scope="package")
def browser():
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        pytest.skip(
            "these tests need Chromium and its driver, which hack/setup.sh --tests installs on Debian"
        )
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    for flag in (
        "--headless",
        "--no-sandbox",  # it refuses root otherwise
        "--disable-dev-shm-usage",
        "--window-size=1360,900",
        "--no-proxy-server",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ):
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as started:
        yield started


@pytest.fixture
def here(cluster):
    with cluster.temporary_namespace() as objects:
        yield objects


@pytest.fixture
def page(cluster, here, browser, start_ui):
    return Page(browser, start_ui("--dir", cluster.directory, "-n", here.namespace))
