import pytest
from tests.e2e.services.network import Network


@pytest.fixture(scope="module")
def web_pods(cluster):
    with cluster.temporary_namespace() as objects:
        yield Network(cluster, objects)


@pytest.fixture
def net(web_pods):
    yield web_pods
    web_pods.reset()
