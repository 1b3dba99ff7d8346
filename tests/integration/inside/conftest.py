import pytest

from kubeling.testing import Cluster


@pytest.fixture(scope="package")
def cluster():
    with Cluster.start(hollow_nodes=2) as started:
        yield started


@pytest.fixture
def here(cluster):
    with cluster.temporary_namespace() as objects:
        yield objects


@pytest.fixture
def flags(cluster, here):
    return "--kubeconfig", cluster.kubeconfig, "-n", here.namespace


@pytest.fixture
def pod_reader(cluster, here):
    """The flags of a user who may get pods in the namespace, and nothing else."""
    user = cluster.user(groups=())
    here.kubectl("create", "role", "reader", "--verb=get", "--resource=pods")
    here.kubectl("create", "rolebinding", "reader", "--role=reader", f"--user={user.name}")
    return "--kubeconfig", user.kubeconfig, "-n", here.namespace
