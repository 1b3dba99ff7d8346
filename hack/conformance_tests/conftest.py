import contextlib
import json
import os

import httpx
import pytest

from conformance_tests import behaviours, webhook
from conformance_tests.space import Space
from kubekit.client.config import load_kubeconfig


def pytest_configure(config):
    config.addinivalue_line(
        "markers", "covers(*names): a telling part of each behaviour's name in behaviours.tsv"
    )
    config.addinivalue_line("markers", "alone: it changes the nodes, so no other test may run beside it")


def pytest_collection_modifyitems(items):
    behaviours.tests_by_behaviour(items)  # refuses a mark that names no behaviour


@pytest.fixture(scope="session")
def http(kubeling_cluster):
    config = load_kubeconfig(kubeling_cluster.kubeconfig)
    headers = {"Authorization": f"Bearer {config.token}"} if config.token else {}
    options = {"verify": config.tls_context(), "headers": headers, "timeout": 90, "trust_env": False}
    with httpx.Client(base_url=config.server, **options) as client:
        yield client


@pytest.fixture
def ns(kubeling_objects, http):
    with contextlib.ExitStack() as undo:
        space = Space(kubeling_objects, http, undo)
        space.wait("configmaps", "kube-root-ca.crt")
        yield space


@pytest.fixture(scope="session")
def hook(kubeling_cluster):
    """The webhook's clientConfig. If we must serve it ourselves, the API server has to be on this machine."""
    if served := os.environ.get(webhook.SERVED_AT):
        yield json.loads(served)
        return
    with kubeling_cluster.webhook(webhook.answer) as address:
        yield address.client_config()
