import pytest

from kubeling.testing import Cluster


@pytest.fixture(scope="package")
def cluster():
    """A control plane of these tests' own, since they add nodes and volumes."""
    flags = {
        "kube-controller-manager": [
            "--node-monitor-period=200ms",
            "--node-monitor-grace-period=8s",
            "--node-eviction-rate=10",
            "--terminated-pod-gc-threshold=40",
        ],
        "hollow-nodes": ["--node-lease-duration-seconds=4"],
    }
    with Cluster.start(hollow_nodes=2, flags=flags) as started:
        yield started
