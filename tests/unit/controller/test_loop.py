import pytest
from tests.unit.controller.world import meta, names, pod, running

from kubekit.api.resource import Resource
from kubekit.api.resources import CONFIG_MAPS, CUSTOM_RESOURCE_DEFINITIONS, PODS, REPLICA_SETS
from kubekit.apimachinery.objects import controller_reference
from kubeling.controller.options import ControllerOptions
from kubeling.controller.registry import CONTROLLERS, selected, unknown_names

LABELS = {"app": "web"}
SPEC = {
    "replicas": 3,
    "selector": {"matchLabels": LABELS},
    "template": {"metadata": {"labels": LABELS}, "spec": {}},
}


async def test_a_controller_whose_cache_lags_does_not_act_twice_and_then_writes_nothing():
    async with running("replicaset") as (api, clock):
        watch_queues, api._watchers[PODS] = api._watchers[PODS], []  # pods go unseen, the set does not
        await api.create(REPLICA_SETS, {"metadata": meta("web"), "spec": SPEC})
        for number in range(3):
            await clock.advance(1)
            await api.patch(REPLICA_SETS, "ns", "web", {"metadata": {"annotations": {"poke": str(number)}}})
        await clock.advance(1)
        assert len(api.all(PODS)) == 3
        for made in api.all(PODS):
            watch_queues[0].put_nowait(("ADDED", made))
        await clock.advance(1)
        assert (len(api.all(PODS)), api.all(REPLICA_SETS)[0]["status"]["replicas"]) == (3, 3)
        await api.patch(REPLICA_SETS, "ns", "web", {})
        version = api.version
        await clock.advance(3600)
        assert api.version == version


async def test_pods_that_fail_at_once_are_replaced_at_a_bounded_pace():
    async with running("replicaset") as (api, clock):
        create = api.create
        api.create = lambda resource, obj: create(resource, {"status": {"phase": "Failed"}, **obj})
        await create(REPLICA_SETS, {"metadata": meta("web"), "spec": {**SPEC, "replicas": 1}})
        await clock.advance(10)
        assert len(api.all(PODS)) == 30


async def test_garbage_is_collected_across_a_kind_that_appears_later():
    widgets = Resource("example.com", "v1", "Widget", "widgets", namespaced=True)
    async with running("garbagecollector", served=[CONFIG_MAPS, CUSTOM_RESOURCE_DEFINITIONS]) as (api, clock):
        await clock.advance(100)
        await api.create(CUSTOM_RESOURCE_DEFINITIONS, {"metadata": {"name": "widgets.example.com"}})
        await clock.advance(0.1)
        api.served.append(widgets)
        owner = await api.create(widgets, {"metadata": meta("owner")})
        await api.create(
            CONFIG_MAPS, {"metadata": meta(ownerReferences=[controller_reference(widgets, owner)])}
        )
        await clock.advance(1)
        assert api.all(CONFIG_MAPS)
        await api.delete(widgets, "ns", "owner")
        await clock.advance(0)
        assert not api.all(CONFIG_MAPS)


async def test_the_pods_of_a_missing_node_go_only_after_a_while():
    async with running("podgc") as (api, clock):
        await api.create(PODS, pod("stranded", node="gone"))
        await clock.advance(39)
        assert names(api.all(PODS)) == ["stranded"]
        await clock.advance(2)
        assert not api.all(PODS)


@pytest.mark.parametrize(
    ("choices", "runs"),
    [
        (["*"], True),
        (["*", "-deployment"], False),
        (["*", "-deployment-controller"], False),
        (["deployment"], True),
        (["replicaset"], False),
        (["deployment-controller", "-deployment"], True),
    ],
)
def test_controllers_are_chosen_by_either_name(choices, runs):
    assert (
        "deployment-controller" in [entry.name for entry in selected(choices, ControllerOptions())]
    ) == runs


def test_names_are_known_and_unique():
    assert unknown_names(["*", "-job", "jobs", "-"]) == ["jobs", "-"]
    assert len({name for entry in CONTROLLERS for name in entry[:2]}) == 2 * len(CONTROLLERS)
