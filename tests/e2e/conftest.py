from pathlib import Path

import pytest

from kubeling.testing import Cluster


@pytest.fixture(scope="session")
def mounts(tmp_path_factory):
    """For nodes that are to see each test's `tmp_path`, and the helper programs among the tests."""
    temporary, tests = tmp_path_factory.getbasetemp(), Path(__file__).parent
    return [f"{temporary}:{temporary}", f"{tests}:{tests}:ro"]


@pytest.fixture(scope="session")
def cluster(mounts):
    """Two real nodes. A test that breaks a node, or needs other flags, starts a cluster of its own."""
    with Cluster.start(nodes=2, mounts=mounts) as started:
        yield started
