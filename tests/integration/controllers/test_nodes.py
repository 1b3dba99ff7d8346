import pytest

from kubekit.apimachinery.objects import condition_of, has_condition, is_terminating
from kubekit.client.rest import STRATEGIC_PATCH
from tests.integration.controllers.builders import (
    is_serving,
    wait_for_event,
)
from tests.manifests import core, pod


def tainted(*expected):
    def holds(found):
        taints = found["spec"].get("taints", ())
        return {f"{t['key'].rpartition('/')[2]}:{t['effect']}" for t in taints} == set(expected)

    return holds


@pytest.fixture
def spare(cluster, ns):
    """A third node."""
    name = cluster.add_node()
    ns.wait("nodes", name, tainted())
    yield name
    for each in ns.list("pods"):
        ns.delete("pods", each["metadata"]["name"], grace_seconds=0)
    cluster.remove_node(name)


def test_conditions_and_cordoning_become_taints(ns, spare):
    """The kubelet leaves this condition to others."""
    for status, taints in (
        ("True", ["network-unavailable:NoSchedule", "unschedulable:NoSchedule"]),
        ("False", []),
    ):
        patch = {"status": {"conditions": [{"type": "NetworkUnavailable", "status": status}]}}
        ns.patch("nodes", spare, patch, subresource="status", content_type=STRATEGIC_PATCH)
        ns.patch("nodes", spare, {"spec": {"unschedulable": status == "True"}})
        ns.wait("nodes", spare, tainted(*taints))


def test_a_silent_node_is_emptied_and_cleared_again_when_it_returns(cluster, ns, spare):
    brief = {
        "key": "node.kubernetes.io/unreachable",
        "operator": "Exists",
        "effect": "NoExecute",
        "tolerationSeconds": 1,
    }
    ns.create(pod("impatient", nodeName=spare, tolerations=[brief]))
    ns.create(pod("patient", nodeName=spare))
    ns.wait_all("pods", lambda pods: len(pods) == 2 and all(map(is_serving, pods)))
    cluster.partition_node(spare)
    silent = ns.wait("nodes", spare, tainted("unreachable:NoSchedule", "unreachable:NoExecute"))
    assert condition_of(silent, "Ready")["reason"] == "NodeStatusUnknown"
    assert condition_of(silent, "DiskPressure")["reason"] == "NodeStatusUnknown"
    assert (
        condition_of(ns.wait("pods", "impatient", is_terminating), "DisruptionTarget")["reason"]
        == "DeletionByTaintManager"
    )
    assert not is_terminating(
        ns.wait("pods", "patient", lambda found: has_condition(found, "Ready", "False"))
    )
    cluster.heal_node(spare)
    ns.wait("nodes", spare, tainted())
    assert wait_for_event(ns, "NodeNotReady")["involvedObject"]["kind"] == "Pod"


def test_no_pod_range_is_given_twice_across_a_restart(cluster, ns):
    cluster.restart("kube-controller-manager")
    ns.create(core("Node", "late", spec={"unschedulable": True}))
    nodes = ns.wait_all("nodes", lambda nodes: all(each["spec"]["podCIDR"] for each in nodes))
    ns.delete("nodes", "late")
    assert len({each["spec"]["podCIDR"] for each in nodes}) == 3
