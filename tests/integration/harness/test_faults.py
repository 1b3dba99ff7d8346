"""What the harness can do to one client, and to the controllers."""

import threading
import time

import pytest

from kubeling.testing import ApiError, Cluster, FaultNeverStruck, LabError, StatusError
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


@pytest.mark.parametrize(
    "kind", ["deployments.apps", "deploy", "Deployment", "deployments.v1.apps", "deployments"]
)
def test_a_faults_kinds_are_written_as_for_kubectl(user, own, kind):
    with user.failing(resources=[kind]), pytest.raises(StatusError, match="asked for this"):
        own.list("deployments")


@pytest.mark.parametrize(
    ("aim", "complaint"),
    [
        ({"resources": ["deploymnets"]}, "did you mean 'deployments'"),
        ({"resources": ["pods/stats"]}, "has no subresource 'stats'"),
        ({"verbs": ["post"]}, "no verb 'post'"),
    ],
)
def test_a_fault_that_can_strike_nothing_is_refused(user, aim, complaint):
    with pytest.raises((StatusError, ValueError), match=complaint), user.failing(**aim):
        pytest.fail("the block ran")


def test_a_fault_that_never_struck_fails_the_test(user, own):
    with pytest.raises(FaultNeverStruck, match="so far: list secrets"), user.failing(verbs=["create"]):
        own.list("secrets")
    with user.failing(verbs=["create"], optional=True) as fault:
        pass
    assert fault.strikes == 0
    with pytest.raises(ZeroDivisionError), user.failing():
        raise ZeroDivisionError  # the test's own failure is not hidden


def test_a_write_happens_though_its_answer_is_lost(ns, user, own):
    with user.losing_answers(times=1):
        assert own.list("secrets") == []
        with pytest.raises(ApiError) as failure:
            own.create(core("Secret", "s"))
    assert not isinstance(failure.value, StatusError)
    assert ns.get("secrets", "s")
    assert [call.code for call in user.calls() if call.verb == "create"] == [0]


def test_missed_events_are_never_seen(ns, user, own):
    start = ns.create(core("Secret", "kept"))["metadata"]["resourceVersion"]
    listed, states = threading.Event(), []

    def until_last(secrets):
        states.append([secret["metadata"]["name"] for secret in secrets])
        listed.set()
        return "last" in states[-1]

    watcher = threading.Thread(target=own.wait_all, args=["secrets", until_last])
    watcher.start()
    eventually(lambda: listed.is_set() and any(call.verb == "watch" for call in user.calls()))
    with user.missing_events(resources=["secrets"]) as fault:
        ns.create(core("Secret", "brief"))
        ns.delete("secrets", "brief")
        ns.create(core("Secret", "last"))
        eventually(lambda: fault.strikes == 3)
    watcher.join()
    assert states == [["kept"], ["kept", "last"]]
    assert [call.verb for call in user.calls() if call.resource][:3] == ["list", "watch", "list"]
    resumed = own.request("GET", f"/api/v1/namespaces/{ns.namespace}/secrets?watch=1&resourceVersion={start}")
    assert (resumed["type"], resumed["object"]["code"]) == ("ERROR", 410)


def work(objects):
    objects.apply(deployment("web", pod_spec(), replicas=0))
    objects.patch("deployments", "web", {"spec": {"replicas": 0}}, subresource="scale")
    objects.delete("deployments", "web")
    objects.list("pods")
    objects.request("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", {})
    rbac = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": "reader"}}
    objects.create(
        {**rbac, "kind": "Role", "rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]}
    )
    objects.create({**rbac, "kind": "RoleBinding", "roleRef": {"kind": "Role", "name": "reader"}})


def test_the_needed_rules_are_enough_and_no_more(cluster, user, own):
    work(own)
    rules = user.needed_rules()
    rbac = ["rbac.authorization.k8s.io"]
    assert rules == [
        {"apiGroups": [""], "resources": ["pods"], "verbs": ["get", "list"]},
        {"apiGroups": ["apps"], "resources": ["deployments"], "verbs": ["create", "delete", "patch"]},
        {"apiGroups": ["apps"], "resources": ["deployments/scale"], "verbs": ["patch"]},
        {"apiGroups": rbac, "resources": ["rolebindings"], "verbs": ["create"]},
        {"apiGroups": rbac, "resources": ["roles"], "verbs": ["create"]},
        {"apiGroups": rbac, "resources": ["roles"], "verbs": ["bind"], "resourceNames": ["reader"]},
    ]
    limited = cluster.user(groups=())
    with cluster.temporary_namespace() as other, Cluster(limited.kubeconfig) as connected:
        with pytest.raises(StatusError, match="forbidden"):
            connected.list("secrets")
        assert (str(limited.calls()[-1]), limited.calls()[-1].code) == ("list secrets", 403)
        named = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": "operator"}}
        other.create({**named, "kind": "Role", "rules": rules})
        subjects = [{"kind": "User", "name": limited.name}]
        other.create(
            {
                **named,
                "kind": "RoleBinding",
                "roleRef": {"kind": "Role", "name": "operator"},
                "subjects": subjects,
            }
        )
        work(connected.within(other.namespace))


def test_a_record_begins_with_its_user_and_is_never_a_part(cluster, user, own):
    own.list("secrets")
    assert cluster.user(user.name).calls() == []
    cluster.request("POST", "/debug/journals/drop", {"user": user.name})
    with pytest.raises(LabError, match="is lost"):
        user.calls()


def test_a_controller_can_be_switched_off_for_a_while(cluster, ns):
    with cluster.controllers_off("replicaset"):
        ns.create(deployment("web", pod_spec()))
        (replica_set,) = ns.wait_all("replicasets", bool)
        with cluster.temporary_namespace():  # the other controllers are at work
            assert not ns.list("pods") and not replica_set["status"].get("observedGeneration")
    ns.wait("deployments", "web", "Available")
