import pytest
from tests.integration.apiserver.conftest import api, http, servers  # noqa: F401
from tests.integration.trust.callers import Callers


@pytest.fixture
def callers(cluster):
    with Callers(cluster) as made:
        yield made


@pytest.fixture
def outside(cluster, callers):
    """Creates an object outside the test's namespace, for as long as the test lasts."""

    def create(manifest):
        place = cluster.within(manifest["metadata"].get("namespace", ""))
        callers.callback(place.delete, manifest["kind"], manifest["metadata"]["name"])
        return place.create(manifest)

    return create
