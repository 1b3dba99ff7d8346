"""Faults of the product that hack/simulate has found, each brought about on purpose."""

import asyncio

from kubekit.api.resources import CONFIG_MAPS, CUSTOM_RESOURCE_DEFINITIONS, PODS
from kubekit.apimachinery.objects import controller_reference
from kubeling.testing.simulation import world as worlds
from kubeling.testing.simulation.promises import Referee
from kubeling.testing.simulation.traps import REQUEST, STORE, STORED, Trap
from kubeling.testing.simulation.world import World
from simulator.workloads import WIDGETS, widget_definition


def simulated(scenario):
    """The test is given a world with one node, and must break no promise in it."""

    async def main():
        world = World(seed=1)
        referee = Referee(world)
        async with world.running():
            await world.add_node("one", {"cpu": "2"}, {})
            await asyncio.sleep(5)
            await scenario(world)
        assert referee.broken == []

    return lambda: worlds.run(main(), seed=1)


def pod(name, cpu="0"):
    container = {"name": "main", "image": "app", "resources": {"requests": {"cpu": cpu}}}
    return {"metadata": {"namespace": "default", "name": name}, "spec": {"containers": [container]}}


def set_trap(world, way, effect, wants, seconds=0, then=lambda: None):
    trap = Trap(effect, seconds, lambda message: wants(f"{message.method} {message.path}"), then=then)
    return asyncio.create_task(world.network.traps.catch(way, trap))


@simulated
async def test_a_pod_goes_though_its_api_server_dies_between_marking_and_removing_it(world):
    await world.admin.create(PODS, pod("a"))
    await asyncio.sleep(5)

    def is_marked(_):
        return world.ledger.objects["pods"]["default/a"]["metadata"].get("deletionGracePeriodSeconds") == 0

    crash = set_trap(world, STORED, "", is_marked, then=world.programs["kube-apiserver-1"].process.kill)
    await world.admin.delete(PODS, "default", "a")
    await crash
    # By its next try but one, the kubelet has seen the mark.
    await set_trap(world, REQUEST, "lose-request", lambda request: request.startswith("DELETE"), seconds=10)
    await asyncio.sleep(30)
    assert world.ledger.all("pods") == []


@simulated
async def test_dependents_go_when_the_collector_has_missed_that_their_owner_went_with_its_kind(world):
    admin = world.admin
    await admin.create(CUSTOM_RESOURCE_DEFINITIONS, widget_definition())
    await asyncio.sleep(5)
    widget = await admin.create(WIDGETS, {"metadata": {"namespace": "default", "name": "a"}})
    metadata = {
        "namespace": "default",
        "name": "part",
        "ownerReferences": [controller_reference(WIDGETS, widget)],
    }
    await admin.create(CONFIG_MAPS, {"metadata": metadata})
    await asyncio.sleep(5)
    with world.network.partitioned(world.programs["kube-controller-manager-1"]):
        await admin.delete(CUSTOM_RESOURCE_DEFINITIONS, "", WIDGETS.qualified_name)
        await asyncio.sleep(25)
    await asyncio.sleep(60)
    await admin.create(CUSTOM_RESOURCE_DEFINITIONS, widget_definition())
    await asyncio.sleep(120)
    assert "default/part" not in world.ledger.objects["configmaps"]


@simulated
async def test_a_binding_that_the_store_commits_after_an_error_keeps_its_room(world):
    def is_bound(write):
        return write.endswith("/pods/default/a") and "default/a" in world.ledger.objects["pods"]

    late = set_trap(world, STORE, "delay-store-write", is_bound, seconds=0.5)
    await asyncio.sleep(0)
    await world.admin.create(PODS, pod("a", cpu="2"))
    await late
    # Its report of the failure would make the late write lose.
    held_up = set_trap(world, REQUEST, "delay-request", lambda it: it.endswith("/pods/a/status"), seconds=2)
    await world.admin.create(PODS, pod("b", cpu="2"))
    await asyncio.sleep(30)
    held_up.cancel()
    pods = world.ledger.objects["pods"]
    assert [pods[key]["spec"].get("nodeName") for key in ("default/a", "default/b")] == ["one", None]
