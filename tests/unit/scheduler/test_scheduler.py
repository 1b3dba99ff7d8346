"""The loop: queues, assumed pods, failed bindings and preemption."""

import pytest
from tests.unit.scheduler.world import LiveWorld, World, node, pod

from kubekit.api.resources import EVENTS, POD_DISRUPTION_BUDGETS, PODS
from kubekit.apimachinery.errors import Conflict, Forbidden, InternalError, Unreachable

pytestmark = pytest.mark.virtual_time


@pytest.fixture
def world():
    return LiveWorld()


def attempts(world, name):
    return world.scheduler.queue.pods[world.uid(name)].attempts


def evicted(world):
    return {p["metadata"]["name"] for p in world.api.all(PODS) if "deletionTimestamp" in p["metadata"]}


async def test_most_important_pod_goes_first_and_then_the_oldest(world):
    world.nodes(node("n", cpu="2"))
    world.pods(pod("old", "1"), pod("young", "1"), pod("vip", "1", priority=5))
    async with world.running():
        await world.settle()
    assert world.placement() == {"vip": "n", "old": "n", "young": None}


async def test_assumed_pods_hold_their_room_while_the_watch_lags(world):
    world.pods(*(pod(f"p{i}", "1") for i in range(4)))
    async with world.running():
        world.link.hold_watches(PODS)
        world.nodes(node("n", cpu="2"))
        await world.settle(1000)
    assert list(world.placement().values()) == ["n", "n", None, None]


async def test_parked_pod_wakes_only_for_what_could_help_it(world):
    world.nodes(node("n", cpu="1"))
    world.pods(pod("first", "1", nodeName="n"), pod("waiting", "1"))
    async with world.running():
        world.pods(pod("bystander"))
        world.nodes(node("n", cpu="1"))  # a heartbeat
        await world.settle(200)
        assert attempts(world, "waiting") == 1
        world.pods(pod("first", "1", nodeName="n") | {"status": {"phase": "Succeeded"}})
        await world.settle()
    assert world.placement()["waiting"] == "n"


async def test_parked_pod_is_tried_again_after_five_minutes(world):
    world.pods(pod("p"))
    async with world.running():
        assert world.condition("p")["message"] == "no nodes available to schedule pods"
        await world.settle(301)
        assert attempts(world, "p") == 2


async def test_refused_binding_frees_the_room_and_backs_off(world):
    world.nodes(node("n", cpu="1"))
    world.bind_failures = [(False, Forbidden("not today"))] * 2
    world.pods(pod("p", "1"))
    async with world.running():
        assert world.condition("p")["reason"] == "SchedulerError"
        assert world.condition("p")["message"] == 'running Bind plugin "DefaultBinder": not today'
        assert not world.handle.cache.pods
        await world.settle(2.9)
        assert attempts(world, "p") == 2
        await world.settle(0.2)
    assert world.placement() == {"p": "n"}


@pytest.mark.parametrize(
    "failures",
    [
        [(True, Unreachable("reset")), (False, Conflict("already assigned"))],
        [(False, Unreachable("reset"))] * 3,
        [(True, InternalError("stored, and then failed"))],
    ],
)
async def test_room_is_kept_while_the_outcome_of_a_binding_is_unknown(world, failures):
    world.pods(pod("first", "1"), pod("second", "1"))
    async with world.running():
        world.bind_failures = list(failures)
        world.link.hold_watches(PODS)
        world.nodes(node("n", cpu="1"))
        await world.settle(60)
    assert world.placement() == {"first": "n", "second": None}


async def test_pod_deleted_while_being_bound_gives_its_room_back(world):
    world.nodes(node("n", cpu="1"))
    world.bind_failures = [(False, Unreachable("reset"))]
    world.pods(pod("first", "1"), pod("second", "1"))
    async with world.running():
        world.remove(PODS, "ns/first")
        await world.settle(1)
    assert world.placement() == {"second": "n"}


async def test_preemptor_keeps_the_room_that_its_victims_leave(world):
    world.nodes(node("n", cpu="3"))
    world.pods(*(pod(f"level{level}", "1", nodeName="n", priority=level) for level in (1, 2, 3)))
    world.pods(pod("vip", "2", priority=9))
    async with world.running():
        await world.settle(20)
        assert evicted(world) == {"level1", "level2"}
        assert world.get(PODS, "vip")["status"]["nominatedNodeName"] == "n"
        assert ("level1", "Preempted", f"Preempted by pod {world.uid('vip')} on node n") in world.events
        told = next(event for event in world.api.all(EVENTS) if event["reason"] == "Preempted")
        assert (told["action"], told["related"]["name"]) == ("Preempting", "vip")
        world.remove(PODS, "ns/level1")
        world.pods(pod("opportunist", "1"))
        await world.settle(20)
        world.remove(PODS, "ns/level2")
        await world.settle(20)
    assert world.placement() == {"level3": "n", "vip": "n", "opportunist": None}
    assert not evicted(world)


async def test_nomination_survives_a_restart():
    world = World()
    world.nodes(node("n", cpu="2"))
    world.pods(pod("vip", "2", priority=9) | {"status": {"nominatedNodeName": "n"}})
    assert not world.feasible(pod("lesser", "1"))
    assert world.feasible(pod("greater", "1", priority=10))


@pytest.mark.parametrize(("allowed", "victim"), [(1, "guarded"), (0, "senior")])
@pytest.mark.parametrize("second_node", ["a", "b"])
async def test_preemption_spares_a_disruption_budget_before_a_priority(world, allowed, victim, second_node):
    world.nodes(*(node(name, cpu="2" if second_node == "a" else "1") for name in {"a", second_node}))
    budget = {"spec": {"selector": {"matchLabels": {"app": "db"}}}, "status": {"disruptionsAllowed": allowed}}
    world.put(POD_DISRUPTION_BUDGETS, budget | {"metadata": {"namespace": "ns", "name": "db"}})
    world.pods(
        pod("guarded", "1", {"app": "db"}, nodeName="a"), pod("senior", "1", nodeName=second_node, priority=5)
    )
    world.pods(pod("vip", "1", priority=9))
    async with world.running():
        assert evicted(world) == {victim}


@pytest.mark.parametrize(
    ("fields", "remark"),
    [
        (
            {"cpu": "1", "priority": 9, "preemptionPolicy": "Never"},
            "not eligible due to preemptionPolicy=Never.",
        ),
        ({"cpu": "1"}, "0/1 nodes are available: 1 No preemption victims found for incoming pod."),
        ({"cpu": "3", "priority": 9}, "0/1 nodes are available: 1 Preemption is not helpful for scheduling."),
        ({"cpu": "2", "priority": 5}, "0/1 nodes are available: 1 Insufficient cpu."),
    ],
)
async def test_pod_is_told_why_nothing_was_preempted(world, fields, remark):
    world.nodes(node("n", cpu="2"))
    world.pods(pod("low", "1", nodeName="n"), pod("high", "1", nodeName="n", priority=7), pod("p", **fields))
    async with world.running():
        assert not evicted(world)
    assert (
        world.condition("p")["message"]
        == f"0/1 nodes are available: 1 Insufficient cpu. preemption: {remark}"
    )


async def test_a_repeated_event_becomes_a_series(world):
    world.nodes(node("n", cpu="1"))
    world.pods(pod("large", "2"))
    async with world.running():
        await world.settle(1)
        [event] = world.api.all(EVENTS)
        assert (event["action"], event["reportingComponent"]) == ("Scheduling", "default-scheduler")
        assert event["eventTime"] and not any(map(event.get, ["series", "count", "firstTimestamp", "source"]))
        world.nodes(node("n", cpu="1500m"))
        await world.settle(20)
        [event] = world.api.all(EVENTS)
        assert event["series"]["count"] == 2
        assert event["series"]["lastObservedTime"] > event["eventTime"]


def resized(asked, has, pending=None):
    requests = {"cpu": has}
    container = {"name": "main", "resources": {"requests": requests}, "allocatedResources": requests}
    conditions = [{"type": "PodResizePending", "status": "True", "reason": pending}] if pending else []
    status = {"containerStatuses": [container], "conditions": conditions}
    return pod("resized", asked, nodeName="n") | {"status": status}


def test_a_pod_that_is_being_resized_counts_with_the_most_that_it_may_have():
    world = World()
    world.nodes(node("n", cpu="4"))
    for step, leaves_room in [
        (resized("1", has="3"), False),
        (resized("1", has="1"), True),
        (resized("3", has="1", pending="Deferred"), False),
        (resized("9", has="1"), False),
        (resized("9", has="1", pending="Infeasible"), True),
    ]:
        world.pods(step)
        assert bool(world.feasible(pod("next", "2"))) == leaves_room
