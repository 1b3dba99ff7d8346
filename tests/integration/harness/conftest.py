import pytest

from kubeling.testing import Cluster


@pytest.fixture(scope="package")
def cluster():
    with Cluster.start(hollow_nodes=2, fast=True, faults=True) as started:
        yield started
