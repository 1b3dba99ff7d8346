"""The harness's whole cluster with a running pod, against upstream's etcd and API server alone."""

import contextlib
import shlex
import shutil
import subprocess
import time
import urllib.request
from collections.abc import Iterator

from kubekit.client.config import load_kubeconfig
from kubeling.testing import Cluster
from side_by_side.nodes import pod
from side_by_side.sides import Sample, Side, process_named

_PATIENCE_SECONDS = 60


def first_pod(side: Side) -> Iterator[Sample]:
    yield Sample("harness", _bare_upstream(side) if side.binaries else _harness())


def _harness() -> float:
    began = time.perf_counter()
    with Cluster.start(hollow_nodes=2, faults=True) as cluster:
        cluster.create(pod("first"))
        cluster.wait("pods", "first", lambda p: p["status"]["phase"] == "Running")
        return time.perf_counter() - began


def _bare_upstream(side: Side) -> float:
    """The lab only writes the certificates, before the clock starts."""
    programs = ["etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"]
    with side.start(without=programs) as cluster, contextlib.ExitStack() as running:
        config = load_kubeconfig(cluster.kubeconfig)
        commands = [shlex.split(process_named(cluster, name)["command"]) for name in programs[:2]]
        opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=config.tls_context())
        )
        began = time.perf_counter()
        for program, *flags in commands:
            process = subprocess.Popen([shutil.which(program) or program, *flags], stderr=subprocess.DEVNULL)
            running.enter_context(process)
            running.callback(process.kill)
        while time.perf_counter() - began < _PATIENCE_SECONDS:
            with contextlib.suppress(OSError), opener.open(f"{config.server}/readyz", timeout=5):
                return time.perf_counter() - began
            time.sleep(0.02)
    raise TimeoutError("upstream's API server did not become ready")
