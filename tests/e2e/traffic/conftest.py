import pytest
from tests.e2e.traffic.pods import Pods


@pytest.fixture(scope="module")
def shared_pods(cluster):
    with cluster.temporary_namespace() as objects:
        yield Pods(cluster, objects)


@pytest.fixture
def pods(shared_pods):
    yield shared_pods
    shared_pods.remove_extras()
