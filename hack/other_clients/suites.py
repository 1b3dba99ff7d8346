"""The test suites of three Python clients: how to get each, and how to run it. None is changed.

The clients are their released packages. Where one lacks its tests, those alone come from its repository.
"""

import os
import shutil
import subprocess
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path

from two_clusters import results

# A later httpx-ws wraps errors in groups, which kr8s does not expect.
_PACKAGES = """
    kubernetes==34.1.0 lightkube==0.21.0 lightkube-models==1.34.* kr8s==0.20.15 httpx-ws==0.7.*
    pytest pytest-asyncio pytest-timeout trio pykube-ng kubernetes-asyncio kubernetes-validate jinja2
"""
# This one wants no answer to have come when the client first looks, so on either cluster it passes only by chance.
_NOT_BY_CHANCE = "--deselect=kr8s/tests/test_api.py::test_api_timeout"
_SECONDS_FOR_A_TEST = 120
_SECONDS_FOR_A_SUITE = 1800


@dataclass(frozen=True)
class Suite:
    name: str
    # For pytest, which runs in the folder of the installed packages.
    arguments: tuple[str, ...]
    repository: str = ""
    revision: str = ""
    tests: str = ""


SUITES = (
    Suite(
        "python",
        ("kubernetes/e2e_test", "kubernetes/dynamic"),
        "kubernetes-client/python",
        "v34.1.0",
        "kubernetes/e2e_test",
    ),
    Suite(
        "lightkube",
        ("e2e-tests",),
        "gtsystem/lightkube",
        "2f41260dc98af0cd3f62a526539a72cd8289af73",
        "e2e-tests",
    ),
    # In its repository, a conftest.py starts a cluster with kind. Our plugin takes that one's place.
    Suite("kr8s", ("kr8s/tests", "-p", "other_clients.kr8s_plugin", "--asyncio-mode=auto", _NOT_BY_CHANCE)),
)


def prepare(folder: Path) -> None:
    """Needs the network, the first time."""
    if (folder / "venv/complete").exists():
        return
    subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
    subprocess.run([folder / "venv/bin/pip", "install", "-q", *_PACKAGES.split()], check=True)
    for suite in SUITES:
        if suite.tests:
            shutil.copytree(_tests_of(suite, folder), _packages_in(folder) / suite.tests, dirs_exist_ok=True)
    (folder / "venv/complete").touch()


def _tests_of(suite: Suite, folder: Path) -> Path:
    checkout = folder / suite.name
    if not (checkout / suite.tests).exists():
        subprocess.run(["git", "init", "-q", checkout], check=True)
        git = ["git", "-C", str(checkout)]
        origin = f"https://github.com/{suite.repository}"
        subprocess.run([*git, "fetch", "-q", "--depth=1", origin, suite.revision], check=True)
        subprocess.run([*git, "checkout", "-q", "FETCH_HEAD", "--", suite.tests], check=True)
    return checkout / suite.tests


def _packages_in(folder: Path) -> Path:
    return Path(sysconfig.get_path("purelib", "venv", {"base": folder / "venv"}))


def run(suite: Suite, folder: Path, home: Path, only: str) -> results.Results:
    """`home` has the kubeconfig, where each client looks for it. The suite's output goes there too."""
    report = home / f"{suite.name}.xml"
    report.unlink(missing_ok=True)
    options = ["--rootdir=.", "-p", "no:cacheprovider", f"--timeout={_SECONDS_FOR_A_TEST}", "-k", only]
    environment = {
        "PATH": os.environ["PATH"],
        "HOME": str(home),
        "TMPDIR": str(home),
        "KUBECONFIG": str(home / ".kube/config"),
        "PYTHONPATH": str(Path(__file__).parent.parent),
    }
    with (home / f"{suite.name}.log").open("w") as log:
        subprocess.run(
            [
                folder / "venv/bin/python",
                "-m",
                "pytest",
                "-v",
                f"--junitxml={report}",
                *options,
                *suite.arguments,
            ],
            cwd=_packages_in(folder),
            env=environment,
            stdout=log,
            stderr=log,
            timeout=_SECONDS_FOR_A_SUITE,
        )
    return results.from_junit(report, f"{suite.name}/")
