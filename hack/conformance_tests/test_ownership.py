"""Garbage collection, namespaces, quotas and limit ranges."""

import time

import pytest

from conformance_tests.manifests import manifest, pod, service, unplaced_spec, workload
from conformance_tests.space import eventually, in_phase, refusal, uids_of
from kubekit.apimachinery.objects import has_condition

covers = pytest.mark.covers
RC = "ReplicationController"
HOLD = {"metadata": {"finalizers": ["example.com/hold"]}}
RELEASE = {"metadata": {"finalizers": None}}
# How long to look on, where the right thing is that nothing happens.
A_WHILE = 5


def owner_of(ns, kind, dependents, count):
    made = ns.create(workload(kind, spec=unplaced_spec(), replicas=count))
    return made, ns.wait_all(dependents, lambda found: len(found) == (count if dependents == "pods" else 1))


def reference_to(owner):
    return {
        "apiVersion": "v1",
        "kind": owner["kind"],
        "name": owner["metadata"]["name"],
        "uid": owner["metadata"]["uid"],
    }


@pytest.mark.parametrize(
    ("kind", "dependents"),
    [
        pytest.param(RC, "pods", marks=covers("should delete pods created by rc when not orphaning")),
        pytest.param(
            "Deployment",
            "replicasets",
            marks=covers("should delete RS created by deployment when not orphaning"),
        ),
    ],
)
def test_dependents_go_with_their_owner(ns, kind, dependents):
    owner_of(ns, kind, dependents, 2)
    ns.delete(kind, "web", propagation="Background")
    for each in dependents, "pods":
        ns.wait_all(each, lambda found: not found)


@pytest.mark.parametrize(
    ("kind", "dependents"),
    [
        pytest.param(RC, "pods", marks=covers("should orphan pods created by rc if delete options say so")),
        pytest.param("Deployment", "replicasets", marks=covers("should orphan RS created by deployment")),
    ],
)
def test_orphans_stay(ns, kind, dependents):
    _, before = owner_of(ns, kind, dependents, 5)
    ns.delete(kind, "web", propagation="Orphan")
    ns.wait_gone(kind, "web")
    time.sleep(A_WHILE)
    assert uids_of(ns.list(dependents)) == uids_of(before)
    assert not any(obj["metadata"].get("ownerReferences") for obj in ns.list(dependents))


@covers(
    "should keep the rc around until all its pods are deleted if the deleteOptions says so",
    "should not delete dependents that have both valid owner and owner that's waiting for dependents to be deleted",
)
def test_a_foreground_deletion_waits_for_dependents_that_have_no_other_owner(ns):
    _, (held, shared, _) = owner_of(ns, RC, "pods", 3)
    keeper = ns.create(manifest("ConfigMap", "keeper"))
    owners = [*shared["metadata"]["ownerReferences"], reference_to(keeper)]
    ns.patch("pods", shared["metadata"]["name"], {"metadata": {"ownerReferences": owners}})
    ns.patch("pods", held["metadata"]["name"], HOLD)
    ns.delete(RC, "web", propagation="Foreground")
    ns.wait("pods", held["metadata"]["name"], lambda obj: obj["metadata"]["deletionTimestamp"])
    assert ns.get(RC, "web")["metadata"]["finalizers"] == ["foregroundDeletion"]
    ns.patch("pods", held["metadata"]["name"], RELEASE)
    ns.wait_gone(RC, "web")
    [left] = ns.list("pods")
    assert left["metadata"]["ownerReferences"] == [reference_to(keeper)]


@covers("should not be blocked by dependency circle")
def test_a_circle_of_owners_is_deleted(ns):
    pods = [ns.create(manifest("Pod", name, spec=unplaced_spec())) for name in "abc"]
    for name, owner in zip("bca", pods, strict=True):
        owners = [reference_to(owner) | {"controller": True, "blockOwnerDeletion": True}]
        ns.patch("pods", name, {"metadata": {"ownerReferences": owners}})
    ns.delete("pods", "a", propagation="Foreground")
    ns.wait_all("pods", lambda found: not found)


@covers(
    "should patch a Namespace",
    "should apply an update to a Namespace",
    "should apply changes to a namespace status",
    "should apply a finalizer to a Namespace",
)
def test_a_namespace_can_be_changed_in_each_of_its_parts(ns):
    name = ns.namespace
    assert (
        ns.patch("namespaces", name, {"metadata": {"labels": {"a": "1"}}})["metadata"]["labels"]["a"] == "1"
    )
    assert (
        ns.replace("namespaces", name, lambda obj: obj["metadata"]["labels"].update(a="2"))["metadata"][
            "labels"
        ]["a"]
        == "2"
    )
    seen = {"type": "Seen", "status": "True"}
    assert has_condition(
        ns.patch("namespaces", name, {"status": {"conditions": [seen]}}, subresource="status"), "Seen"
    )
    put = ns.replace(
        "namespaces", name, lambda obj: obj["status"]["conditions"].append(seen | {"type": "Also"}), "status"
    )
    assert has_condition(put, "Also")
    for finalizers in ["kubernetes", "example.com/hold"], ["kubernetes"]:
        changed = ns.replace(
            "namespaces", name, lambda obj: obj["spec"].update(finalizers=finalizers), "finalize"
        )
        assert changed["spec"]["finalizers"] == finalizers


@covers(
    "should ensure that all pods are removed when a namespace is deleted",
    "should ensure that all services are removed when a namespace is deleted",
    "namespace deletion should delete pod first",
)
def test_a_namespace_takes_its_pods_along_and_then_the_rest(ns):
    ns.start("p")
    ns.patch("pods", "p", HOLD)
    ns.create(service())
    ns.create(manifest("ConfigMap", "c"))
    ns.delete("namespaces", ns.namespace)
    ns.wait("pods", "p", lambda obj: obj["metadata"]["deletionTimestamp"])
    ns.wait(
        "namespaces",
        ns.namespace,
        lambda obj: "NamespaceDeletionContentFailure" in str(obj["status"]["conditions"]),
    )
    assert "deletionTimestamp" not in ns.get("configmaps", "c")["metadata"]
    ns.patch("pods", "p", RELEASE)
    ns.wait_gone("namespaces", ns.namespace)
    ns.create(manifest("Namespace", ns.namespace))
    assert ns.list("pods") == ns.list("services") == []


def quota(ns, name, hard, **fields):
    ns.create(manifest("ResourceQuota", name, spec={"hard": hard, **fields}))
    return ns.wait("resourcequotas", name, lambda obj: obj["status"]["used"].keys() == hard.keys())["status"][
        "used"
    ]


def wait_for_usage(ns, name, used):
    ns.wait("resourcequotas", name, lambda obj: obj["status"]["used"] == used)


def counted(behaviour, obj, used):
    return pytest.param(obj, used, id=obj["kind"], marks=covers(f"capture the life of a {behaviour}."))


@pytest.mark.parametrize(
    ("obj", "used"),
    [
        counted("configMap", manifest("ConfigMap", "c"), {"configmaps": "2"}),
        counted("secret", manifest("Secret", "s"), {"secrets": "1"}),
        counted("service", service(type="NodePort"), {"services": "1", "services.nodeports": "1"}),
        counted("replica set", workload("ReplicaSet", replicas=0), {"count/replicasets.apps": "1"}),
        counted("replication controller", workload(RC, replicas=0), {"replicationcontrollers": "1"}),
        counted(
            "pod", pod("p", main={"resources": {"requests": {"cpu": "10m"}}}), {"pods": "1", "cpu": "10m"}
        ),
    ],
)
def test_a_quota_counts_an_object_while_it_exists(ns, obj, used):
    before = quota(ns, "q", used)
    ns.create(obj)
    wait_for_usage(ns, "q", used)
    another = obj | {"metadata": {"name": "another"}}
    assert "exceeded quota" in str(refusal(ns.create, another))
    ns.delete(obj["kind"], obj["metadata"]["name"])
    wait_for_usage(ns, "q", before)


@covers("should create a ResourceQuota and ensure its status is promptly calculated")
def test_a_new_quota_gets_its_status(ns):
    assert quota(ns, "q", {"resourcequotas": "2", "memory": "1Gi"}) == {"resourcequotas": "1", "memory": "0"}


@pytest.mark.parametrize(
    ("scope", "inside", "outside"),
    [
        pytest.param(
            "BestEffort",
            pod("in"),
            pod("out", main={"resources": {"requests": {"cpu": "10m"}}}),
            id="BestEffort",
            marks=covers("should verify ResourceQuota with best effort scope"),
        ),
        pytest.param(
            "Terminating",
            pod("in", activeDeadlineSeconds=3600),
            pod("out"),
            id="Terminating",
            marks=covers("should verify ResourceQuota with terminating scopes"),
        ),
    ],
)
def test_a_quota_counts_only_its_scope(ns, scope, inside, outside):
    quota(ns, "in", {"pods": "5"}, scopes=[scope])
    quota(ns, "out", {"pods": "5"}, scopes=[f"Not{scope}"])
    for obj, name, other in (inside, "in", "out"), (outside, "out", "in"):
        ns.create(obj)
        wait_for_usage(ns, name, {"pods": "1"})
        assert ns.get("resourcequotas", other)["status"]["used"] == {"pods": "0"}
        ns.delete("pods", name)
        wait_for_usage(ns, name, {"pods": "0"})


@covers("should surface a failure condition on a common issue like exceeded quota")
def test_a_controller_says_that_a_quota_stops_it(ns):
    quota(ns, "q", {"pods": "2"})
    ns.create(workload(RC, spec=unplaced_spec(), replicas=3))
    ns.wait(RC, "web", "ReplicaFailure")
    ns.patch(RC, "web", {"spec": {"replicas": 2}})
    ns.wait(RC, "web", lambda obj: not has_condition(obj, "ReplicaFailure"))


@covers("should create a LimitRange with defaults and ensure pod has those defaults applied")
def test_a_limit_range_gives_defaults_and_bounds(ns):
    def asking(**resources):
        return ns.try_out(pod("p", main={"resources": resources}))

    def given(**resources):
        return asking(**resources).json()["spec"]["containers"][0]["resources"]

    item = {
        "min": {"cpu": "50m"},
        "max": {"cpu": "500m"},
        "default": {"cpu": "400m"},
        "defaultRequest": {"cpu": "100m"},
    }
    ns.create(manifest("LimitRange", "l", spec={"limits": [{"type": "Container", **item}]}))
    assert eventually(given) == {"limits": {"cpu": "400m"}, "requests": {"cpu": "100m"}}
    assert given(limits={"cpu": "300m"}) == {"limits": {"cpu": "300m"}, "requests": {"cpu": "300m"}}
    assert asking(requests={"cpu": "10m"}).status_code == asking(limits={"cpu": "600m"}).status_code == 403
    ns.delete("limitranges", "l")
    eventually(lambda: asking(limits={"cpu": "600m"}).is_success)


@covers("should be set on Pods with matching resource requests and limits for memory and cpu")
def test_equal_requests_and_limits_are_guaranteed(ns):
    amounts = {"cpu": "10m", "memory": "32Mi"}
    ns.create(pod("p", main={"resources": {"requests": amounts, "limits": amounts}}))
    assert ns.wait("pods", "p", in_phase("Running"))["status"]["qosClass"] == "Guaranteed"
