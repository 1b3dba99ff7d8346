import pytest

from kubeling.testing import Cluster


@pytest.fixture(scope="session")
def cluster():
    """Two real nodes. A test that breaks a node, or needs other flags, starts a cluster of its own."""
    with Cluster.start(nodes=2) as started:
        yield started
