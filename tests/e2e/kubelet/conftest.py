import pytest

from kubeling.testing import Cluster
from tests.e2e.kubelet.node import Node


@pytest.fixture(scope="package")
def own_node(mounts):
    """A one-node cluster for tests that reconfigure or kill its kubelet."""
    flags = ["--container-gc-period=2s", "--image-gc-period=2s", "--eviction-check-period=1s"]
    with Cluster.start(nodes=1, flags={"kubelet": flags}, mounts=mounts) as cluster:
        yield Node(cluster)


@pytest.fixture
def node(own_node):
    """That node, with a namespace in `node.ns`. Its pods and settings are undone afterwards."""
    with own_node.cluster.temporary_namespace() as own_node.ns:
        yield own_node
        own_node.ns.kubectl("delete", "pods", "--all", "--now")
    own_node.reset()
