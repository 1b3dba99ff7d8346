import pytest

from kubeling.testing import Cluster


@pytest.fixture(scope="session")
def cluster():
    """Real etcd and the whole control plane, without nodes. Tests leave nothing outside their namespace."""
    with Cluster.start() as started:
        yield started
