"""When a node is under pressure, whom it evicts and whom it lets in."""

import pytest

from kubekit.component_helpers.pod_resources import amounts_of
from kubeling.kubelet.config import ResourceSettings
from kubeling.kubelet.node.oom_watcher import describe_kill
from kubeling.kubelet.resources import admission
from kubeling.kubelet.resources.eviction import Level, PressureGauge, eviction_rank


def pod(memory=None, priority=0, ports=()):
    resources = {"requests": {"memory": memory}} if memory else {}
    containers = [{"name": "c", "resources": resources, "ports": list(ports)}]
    return {"metadata": {"resourceVersion": "1"}, "spec": {"priority": priority, "containers": containers}}


def test_a_soft_threshold_waits_for_its_grace_period_and_its_condition_lingers():
    settings = ResourceSettings(
        eviction_hard=["memory.available<10%"],
        eviction_soft=["memory.available<200"],
        eviction_soft_grace_period={"memory.available": "30s"},
        eviction_pressure_transition_period="1m",
    )
    gauge = PressureGauge(settings)

    def read(available, now):
        conditions, breaches = gauge.read({"memory.available": Level(available, 1000)}, now)
        return bool(conditions), [breach.hard for breach in breaches]

    readings = [
        (500, 0),
        (150, 10),
        (150, 39),
        (150, 40),
        (500, 41),
        (150, 42),
        (50, 43),
        (500, 102),
        (500, 103),
    ]
    assert [read(*reading) for reading in readings] == [
        (False, []),
        *[(True, [])] * 2,
        (True, [False]),
        *[(True, [])] * 2,
        (True, [True]),
        (True, []),
        (False, []),
    ]


def test_pods_above_their_request_go_first_then_by_priority_then_by_excess():
    using = {
        "within": (pod("100"), 90),
        "important": (pod("1", 5), 99),
        "little": (pod("1"), 9),
        "much": (pod(), 50),
    }
    ranks = {
        name: eviction_rank(p, {"memory": {"workingSetBytes": n}}, "memory") for name, (p, n) in using.items()
    }
    assert sorted(ranks, key=ranks.get) == ["much", "little", "important", "within"]


def test_a_pod_that_does_not_fit_is_told_the_figures():
    room = amounts_of({"pods": "10", "memory": "100"})
    assert admission.shortage(pod("40"), [pod("60")], room) is None
    problem = admission.shortage(pod("41"), [pod("60")], room)
    assert problem.reason == "OutOfmemory" and "requested: 41, used: 60, capacity: 100" in problem.message


@pytest.mark.parametrize(
    ("other", "clashes"),
    [
        ({}, True),
        ({"hostIP": "10.0.0.1"}, True),
        ({"hostIP": "10.0.0.2"}, False),
        ({"protocol": "UDP"}, False),
    ],
)
def test_host_ports_clash_by_protocol_and_address(other, clashes):
    mine, theirs = pod(ports=[{"hostPort": 80, "hostIP": "10.0.0.1"}]), pod(ports=[{"hostPort": 80, **other}])
    problems = admission.mismatches(mine, [theirs], {"metadata": {"name": "n"}, "spec": {}})
    assert [problem.reason for problem in problems] == ["NodePorts"] * clashes


def test_memory_pressure_keeps_out_only_best_effort_pods():
    assert admission.under_pressure(pod(), {"MemoryPressure"}).reason == "Evicted"
    assert admission.under_pressure(pod("1"), {"MemoryPressure"}) is None
    assert admission.under_pressure(pod("1"), {"DiskPressure"}).reason == "Evicted"


def test_only_a_kill_for_the_whole_machines_sake_is_a_system_oom():
    line = "6,9,9,-;oom-kill:constraint=CONSTRAINT_{},nodemask=(null),{},task_memcg=/a,task=hog,pid=42,uid=0"
    assert "hog, pid: 42" in describe_kill(line.format("NONE", "global_oom"))
    assert describe_kill(line.format("MEMCG", "oom_memcg=/a")) is None
