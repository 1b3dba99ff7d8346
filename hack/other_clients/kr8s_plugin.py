"""The fixtures that kr8s's tests expect from their topmost conftest.py, for the cluster of $KUBECONFIG."""

import gc
import os
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest


class RunningCluster:
    name = "pytest-kind"

    def __init__(self) -> None:
        self.kubeconfig_path = Path(os.environ["KUBECONFIG"])
        self.kubectl_path = Path(shutil.which("kubectl") or "kubectl")

    def kubectl(self, *arguments: str) -> str:
        command = [self.kubectl_path, f"--kubeconfig={self.kubeconfig_path}", *arguments]
        return subprocess.check_output(command, text=True)


@pytest.fixture(scope="session")
def k8s_cluster() -> RunningCluster:
    return RunningCluster()


@pytest.fixture
def ensure_gc() -> Iterator[None]:
    gc.collect()
    yield
    gc.collect()
