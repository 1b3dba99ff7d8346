"""Where pods go, whom they displace, and when a taint drives them off."""

import time

import pytest

from conformance_tests.manifests import manifest, pod, pod_spec, workload
from conformance_tests.space import is_live, names_of
from kubekit.apimachinery.objects import has_condition
from kubekit.apimachinery.quantity import Quantity

covers = pytest.mark.covers


def wait_until_unschedulable(ns, name):
    obj = ns.wait("pods", name, lambda obj: obj["status"]["conditions"][0]["reason"] == "Unschedulable")
    return obj["status"]["conditions"][0]["message"]


def on(node):
    return {"nodeSelector": {"kubernetes.io/hostname": node}}


@pytest.fixture
def node(ns):
    return names_of(ns.workers())[0]


@pytest.fixture
def seats(ns, node):
    """The node gets three of a resource that only this test asks for. Returns the fields of a pod that takes some."""
    resource = f"example.com/{ns.namespace}"

    def set_capacity(amount):
        ns.patch(
            "nodes",
            node,
            {"status": {key: {resource: amount} for key in ("capacity", "allocatable")}},
            subresource="status",
        )

    set_capacity("3")
    ns.undo.callback(set_capacity, None)
    for name, value in ("low", 1), ("middle", 2), ("high", 3):
        ns.own(manifest("scheduling.k8s.io/v1/PriorityClass", f"{ns.namespace}-{name}", value=value))

    def taking(count, priority):
        class_name = priority if priority.startswith("system-") else f"{ns.namespace}-{priority}"
        return {"main": {"resources": {"limits": {resource: str(count)}}}, "priorityClassName": class_name}

    return taking


@covers("should have at least two untainted nodes")
def test_there_are_two_nodes(ns):
    assert len(ns.workers()) >= 2


@covers(
    "validates that NodeSelector is respected if matching",
    "validates that NodeSelector is respected if not matching",
)
def test_a_pod_waits_for_a_node_with_its_label(ns, node):
    ns.create(pod("p", nodeSelector={ns.namespace: "yes"}))
    assert "didn't match Pod's node affinity/selector" in wait_until_unschedulable(ns, "p")
    ns.undo.callback(ns.patch, "nodes", node, {"metadata": {"labels": {ns.namespace: None}}})
    ns.patch("nodes", node, {"metadata": {"labels": {ns.namespace: "yes"}}})
    assert ns.wait("pods", "p", "Ready")["spec"]["nodeName"] == node


@covers(
    "validates that there exists conflict between pods with same hostPort and protocol but one using 0.0.0.0 hostIP"
)
def test_a_port_on_all_addresses_conflicts_with_any_one(ns, node):
    port = {"containerPort": 80, "hostPort": 54322}
    address = ns.start("all", main={"ports": [port | {"hostIP": "0.0.0.0"}]}, **on(node))["status"]["hostIP"]
    ns.create(pod("one", main={"ports": [port | {"hostIP": address}]}, **on(node)))
    assert "free ports" in wait_until_unschedulable(ns, "one")


@covers("validates resource limits of pods that are allowed to run")
@pytest.mark.alone
def test_a_pod_that_fits_nowhere_waits(ns):
    def asking(node, percent):
        millis = Quantity.parse(node["status"]["allocatable"]["cpu"]).millis * percent // 100
        return {"resources": {"requests": {"cpu": f"{millis}m"}}}

    nodes = ns.workers()
    for each in nodes:
        ns.start(each["metadata"]["name"], main=asking(each, 60), **on(each["metadata"]["name"]))
    largest = max(nodes, key=lambda each: Quantity.parse(each["status"]["allocatable"]["cpu"]))
    ns.create(pod("extra", main=asking(largest, 50)))
    assert "Insufficient cpu" in wait_until_unschedulable(ns, "extra")
    ns.wait_all("events", bool, fields="reason=FailedScheduling")


@pytest.mark.parametrize(
    "priority",
    [
        pytest.param(
            "high",
            marks=covers("validates basic preemption works", "validates pod disruption condition is added"),
        ),
        pytest.param(
            "system-cluster-critical", marks=covers("validates lower priority pod preemption by critical pod")
        ),
    ],
)
def test_the_least_important_pod_makes_room(ns, seats, priority):
    ns.start("low", **seats(1, "low"))
    ns.start("middle", **seats(2, "middle"))
    ns.patch("pods", "low", {"metadata": {"finalizers": ["example.com/look"]}})
    ns.create(pod("important", **seats(1, priority)))
    victim = ns.wait("pods", "low", lambda obj: obj["metadata"]["deletionTimestamp"])
    ns.patch("pods", "low", {"metadata": {"finalizers": None}})
    assert has_condition(victim, "DisruptionTarget")
    ns.wait("pods", "important", "Ready")
    assert is_live(ns.get("pods", "middle"))


@covers("runs ReplicaSets to verify preemption running path")
def test_a_displaced_replica_is_replaced_once_and_then_waits(ns, seats):
    for name in "low", "middle":
        ns.create(workload("ReplicaSet", name, pod_spec(**seats(1, name))))
    [displaced] = names_of(ns.live_pods(1, "low"))
    kept = names_of(ns.live_pods(1, "middle"))
    ns.start("important", **seats(2, "high"))
    [waiting] = names_of(
        ns.wait_all("pods", lambda pods: len(pods) == 1 and names_of(pods) != [displaced], labels="app=low")
    )
    wait_until_unschedulable(ns, waiting)
    assert names_of(ns.live_pods(1, "middle")) == kept


@covers("evicts pods with minTolerationSeconds", "removing taint cancels eviction")
@pytest.mark.alone
def test_a_toleration_puts_off_an_eviction(ns, node):
    def set_taints(*taints):
        ns.patch("nodes", node, {"spec": {"taints": list(taints)}})

    taint = {"key": ns.namespace, "effect": "NoExecute"}
    for name, seconds in ("short", 5), ("long", 20):
        ns.start(name, tolerations=[taint | {"tolerationSeconds": seconds}], **on(node))
    ns.undo.callback(set_taints)
    tainted_at = time.monotonic()
    set_taints(taint)
    ns.wait_all("pods", lambda pods: not any(map(is_live, pods)), fields="metadata.name=short")
    assert time.monotonic() - tainted_at >= 3, "evicted while it still tolerated the taint"
    set_taints()
    time.sleep(max(0, tainted_at + 25 - time.monotonic()))
    assert is_live(ns.get("pods", "long"))
