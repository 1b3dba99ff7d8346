import pytest
from tests.integration.controllers.pretend_kubelet import PretendKubelet, node

from kubeling.testing import Cluster

NODES = ["one", "two"]


@pytest.fixture(scope="package")
def cluster():
    """A control plane of these tests' own, since they add nodes and volumes."""
    flags = ["--node-monitor-period=200ms", "--node-monitor-grace-period=8s", "--node-eviction-rate=10"]
    flags += ["--terminated-pod-gc-threshold=40"]
    with Cluster.start(flags={"kube-controller-manager": flags}) as started:
        yield started


@pytest.fixture(scope="package", autouse=True)
def kubelet(cluster):
    for name in NODES:
        cluster.create(node(name))
    with PretendKubelet(cluster.kubeconfig, NODES) as running:
        for name in NODES:
            cluster.wait("nodes", name, lambda found: not found["spec"].get("taints"))
        yield running
