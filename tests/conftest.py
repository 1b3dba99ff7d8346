import gc
import os

import pytest

# Inherited by every component that a test starts.
os.environ["KUBE_CACHE_MUTATION_DETECTOR"] = "true"


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Spares the tests most of Python's search for cycles, as `run_program` spares the programs."""
    gc.set_threshold(20_000)
    collected = yield
    gc.freeze()  # the modules live to the end
    return collected


@pytest.fixture
def ns(cluster):
    """The objects of a new namespace in the folder's shared cluster."""
    with cluster.temporary_namespace() as objects:
        yield objects
