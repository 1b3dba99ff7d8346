"""What the harness can do to one client, and to the controllers."""

import threading
import time

import pytest

from kubeling.testing import Cluster, StatusError
from tests.manifests import core, deployment, pod_spec
from tests.polling import eventually


@pytest.fixture
def user(cluster):
    return cluster.user()


@pytest.fixture
def own(user, ns):
    """The test's namespace, as that user."""
    with Cluster(user.kubeconfig) as connected:
        yield connected.within(ns.namespace)


def test_only_the_chosen_requests_of_the_chosen_client_fail(ns, user, own):
    with user.failing(409, verbs=["create"], resources=["configmaps"], times=1) as fault:
        ns.create(core("ConfigMap", "by-another"))
        own.create(core("Secret", "another-kind"))
        with pytest.raises(StatusError) as failure:
            own.create(core("ConfigMap", "c"))
        own.create(core("ConfigMap", "c"))
    assert (failure.value.code, failure.value.reason, fault.strikes) == (409, "Conflict", 1)


def test_a_request_is_delayed(user, own):
    began = time.monotonic()
    with user.delayed(0.3, verbs=["list"]):
        own.list("secrets")
    assert time.monotonic() - began >= 0.29


def test_a_stale_watch_catches_up_when_the_fault_ends(ns, user, own):
    ns.create(core("ConfigMap", "c"))
    listed, seen = threading.Event(), []
    watcher = threading.Thread(
        target=lambda: seen.append(own.wait("configmaps", "c", lambda c: listed.set() or c["data"]))
    )
    watcher.start()
    assert listed.wait(60)
    with user.stale_watches(resources=["configmaps"]) as fault:
        ns.patch("configmaps", "c", {"data": {"a": "b"}})
        eventually(lambda: fault.strikes)
        assert own.get("configmaps", "c")["data"] and not seen
    watcher.join()
    assert seen[0]["data"] == {"a": "b"}


def test_a_user_without_rights_cannot_set_a_fault(cluster):
    with Cluster(cluster.user(groups=()).kubeconfig) as nobody, pytest.raises(StatusError, match="forbidden"):
        nobody.request("PUT", "/debug/faults/mine", {"user": "kubernetes-admin", "code": 500})


def test_a_malformed_fault_is_refused(user):
    with pytest.raises(StatusError, match="code: Input should be greater"), user.failing(200):
        pass


def test_a_controller_can_be_switched_off_for_a_while(cluster, ns):
    with cluster.controllers_off("replicaset"):
        ns.create(deployment("web", pod_spec()))
        (replica_set,) = ns.wait_all("replicasets", bool)
        with cluster.temporary_namespace():  # the other controllers are at work
            assert not ns.list("pods") and not replica_set["status"].get("observedGeneration")
    ns.wait("deployments", "web", "Available")
