import pytest
from tests.integration.apiserver.servers import Servers
from tests.integration.apiserver.wire import Wire, administrator


@pytest.fixture(scope="session")
def http(cluster):
    with administrator(cluster.kubeconfig) as client:
        yield client


@pytest.fixture
def api(http, ns):
    return Wire(http, ns.namespace)


@pytest.fixture
def servers(tmp_path):
    """An etcd of the test's own, on which it starts API servers with the flags that it needs."""
    with Servers(tmp_path) as started:
        yield started
