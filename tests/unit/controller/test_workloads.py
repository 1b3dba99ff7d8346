import pytest
from tests.unit.controller.world import NOW, meta, names, pod

from kubekit.apimachinery.times import format_time
from kubeling.controller.workloads.daemonset.plan import Placement
from kubeling.controller.workloads.deployment import sizes
from kubeling.controller.workloads.disruption import allowance
from kubeling.controller.workloads.history import template_of
from kubeling.controller.workloads.replicaset import most_expendable_first
from kubeling.controller.workloads.statefulset.plan import next_actions


def test_scaling_down_takes_the_pods_that_matter_least():
    pods = [
        pod("unscheduled", "Pending", node=None),
        pod("pending", "Pending"),
        pod("unready", ready=False),
        pod("cheap", annotations={"controller.kubernetes.io/pod-deletion-cost": "-5"}),
        pod("crowded", node="two", age=9000),
        pod("young", age=5),
        pod("old", age=9000),
    ]
    assert most_expendable_first(reversed(pods), NOW, [pod(node="two")]) == pods


def deployment(replicas, surge, unavailable):
    strategy = {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}}
    return {"spec": {"replicas": replicas, "strategy": strategy}}


def replica_set(name, size, available, existing=None):
    status = {"replicas": existing or size, "availableReplicas": available}
    return {"metadata": meta(name), "spec": {"replicas": size}, "status": status}


@pytest.mark.parametrize(
    ("limits", "new", "old", "step"),
    [
        pytest.param((10, "25%", "25%"), (0, 0), (10, 10), {"new": 3}, id="surge rounds up"),
        pytest.param((10, "25%", "25%"), (3, 0), (10, 10), {"old": 8}, id="unavailable rounds down"),
        pytest.param((10, "25%", "25%"), (5, 0), (8, 8), {}, id="unavailable new pods buy nothing"),
        pytest.param((3, 1, 0), (1, 1), (2, 2, 3), {"new": 2}, id="old pods that are to go do not count"),
        pytest.param((3, 0, "1%"), (0, 0), (3, 3), {"old": 2}, id="both round to zero"),
        pytest.param((3, 1, 0), (1, 1), (3, 0), {"old": 2}, id="broken old pods go as new ones come"),
    ],
)
def test_rolling_step(limits, new, old, step):
    assert (
        sizes.rolling_step(deployment(*limits), replica_set("new", *new), [replica_set("old", *old)]) == step
    )


@pytest.mark.parametrize(("replicas", "expected"), [(15, (7, 11)), (5, (3, 5)), (0, (0, 0))])
def test_scaling_in_mid_rollout_keeps_the_proportions(replicas, expected):
    step = sizes.rescaled(deployment(replicas, 3, 2), replica_set("new", 5, 0), [replica_set("old", 8, 8)])
    assert (step["new"], step["old"]) == expected


def test_a_daemon_stays_under_no_schedule_leaves_under_no_execute_and_ignores_node_troubles():
    taints = {"fenced": "NoSchedule", "closed": "NoSchedule", "cleared": "NoExecute"}
    nodes = [
        {"metadata": {"name": n}, "spec": {"taints": [{"key": "x", "effect": e}]}} for n, e in taints.items()
    ]
    cordon = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}
    nodes.append({"metadata": {"name": "cordoned"}, "spec": {"taints": [cordon]}})
    daemon_set = {"spec": {"template": {"spec": {}}, "updateStrategy": {"type": "OnDelete"}}}
    pods = [pod("stays", node="fenced"), pod("twin", node="fenced", age=1), pod("leaves", node="cleared")]
    placement = Placement(daemon_set, "1", nodes, pods, NOW)
    step = placement.next_step()
    assert (step.create_on, sorted(names(step.delete))) == (["cordoned"], ["leaves", "twin"])
    assert placement.status()["numberMisscheduled"] == 2


def member(state):
    revision = {"labels": {"controller-revision-hash": "old" if "old" in state else "new"}}
    leaving = {"deletionTimestamp": format_time(NOW)} if "leaving" in state else {}
    return pod(
        phase="Failed" if "failed" in state else "Running",
        ready="unready" not in state,
        **revision,
        **leaving,
    )


@pytest.mark.parametrize(
    ("policy", "states", "expected"),
    [
        ("OrderedReady", {}, [("create", 0)]),
        ("OrderedReady", {0: "unready"}, []),
        ("OrderedReady", {0: "failed", 1: ""}, [("delete", 0)]),
        ("OrderedReady", {0: "", 1: "", 2: "", 3: "leaving"}, []),
        ("OrderedReady", {0: "", 1: "", 2: "", 3: "unready"}, [("delete", 3)]),
        ("OrderedReady", {0: "", 1: "", 2: "unready", 3: "unready"}, []),
        ("OrderedReady", {0: "old", 1: "old"}, [("delete", 1)]),
        ("Parallel", {0: "old", 1: "unready"}, []),
        ("Parallel", {1: "unready", 2: "", 3: ""}, [("create", 0), ("delete", 3), ("delete", 2)]),
    ],
)
def test_stateful_set_actions(policy, states, expected):
    owner = {
        "spec": {"replicas": 2, "podManagementPolicy": policy, "updateStrategy": {"type": "RollingUpdate"}}
    }
    assert (
        next_actions(owner, {ordinal: member(state) for ordinal, state in states.items()}, "new", NOW)
        == expected
    )


@pytest.mark.parametrize(
    ("spec", "healthy", "allowed"),
    [
        ({"minAvailable": "50%"}, 7, 3),
        ({"maxUnavailable": "50%"}, 7, 4),
        ({"maxUnavailable": 1}, 5, 0),
        ({}, 7, 0),
    ],
)
def test_a_budget_of_seven_pods(spec, healthy, allowed):
    assert allowance(spec, 7, healthy)["disruptionsAllowed"] == allowed


@pytest.mark.parametrize(
    "data", [None, [], {"spec": None}, {"spec": {"template": None}}, {"spec": {"template": 1}}]
)
def test_a_revision_whose_data_is_no_template_has_an_empty_one(data):
    assert template_of({"data": data}) == {}
