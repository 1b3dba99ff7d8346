import os

import pytest

# Inherited by every component that a test starts.
os.environ["KUBE_CACHE_MUTATION_DETECTOR"] = "true"


@pytest.fixture
def ns(cluster):
    """The objects of a new namespace in the folder's shared cluster."""
    with cluster.temporary_namespace() as objects:
        yield objects
