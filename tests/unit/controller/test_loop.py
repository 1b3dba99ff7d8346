import pytest
from tests.unit.controller.world import meta, names, pod, running

from kubekit.api.resource import Resource
from kubekit.api.resources import CONFIG_MAPS, CUSTOM_RESOURCE_DEFINITIONS, PODS, REPLICA_SETS
from kubekit.apimachinery.objects import controller_reference
from kubekit.apimachinery.tasks import background
from kubekit.apimachinery.virtual_time import advance
from kubeling.controller.registry import CONTROLLERS, is_chosen, unknown_names

LABELS = {"app": "web"}
SPEC = {
    "replicas": 3,
    "selector": {"matchLabels": LABELS},
    "template": {"metadata": {"labels": LABELS}, "spec": pod(node=None)["spec"]},
}


@pytest.mark.virtual_time
async def test_a_controller_whose_cache_lags_does_not_act_twice_and_then_writes_nothing():
    async with running("replicaset") as api:
        api.link.hold_watches(PODS)  # pods go unseen, the set does not
        await api.create(REPLICA_SETS, {"metadata": meta("web"), "spec": SPEC})
        for number in range(3):
            await advance(1)
            await api.patch(REPLICA_SETS, "ns", "web", {"metadata": {"annotations": {"poke": str(number)}}})
        await advance(1)
        assert len(api.all(PODS)) == 3
        api.link.release_watches()
        await advance(1)
        assert (len(api.all(PODS)), api.all(REPLICA_SETS)[0]["status"]["replicas"]) == (3, 3)
        writes = api.writes(PODS, REPLICA_SETS)
        await advance(240)
        assert api.writes(PODS, REPLICA_SETS) == writes


@pytest.mark.virtual_time
async def test_pods_that_fail_at_once_are_replaced_at_a_bounded_pace():
    async def fail_every_pod():
        async for change, made in api.watch(PODS):
            if change == "ADDED":
                failed = {"status": {"phase": "Failed"}}
                await api.patch(PODS, "ns", made["metadata"]["name"], failed, subresource="status")

    async with running("replicaset") as api, background(fail_every_pod()):
        await api.create(REPLICA_SETS, {"metadata": meta("web"), "spec": {**SPEC, "replicas": 1}})
        await advance(10)
        assert len(api.all(PODS)) == 30


@pytest.mark.virtual_time
async def test_garbage_is_collected_across_a_kind_that_appears_later():
    widgets = Resource("example.com", "v1", "Widget", "widgets", namespaced=True)
    version = {
        "name": "v1",
        "served": True,
        "storage": True,
        "schema": {"openAPIV3Schema": {"type": "object"}},
    }
    spec = {"group": "example.com", "scope": "Namespaced", "versions": [version]}
    spec["names"] = {"kind": "Widget", "plural": "widgets"}
    async with running("garbagecollector") as api:
        await advance(100)
        await api.create(
            CUSTOM_RESOURCE_DEFINITIONS, {"metadata": {"name": "widgets.example.com"}, "spec": spec}
        )
        await advance(0.1)
        owner = await api.create(widgets, {"metadata": meta("owner")})
        await api.create(
            CONFIG_MAPS, {"metadata": meta(ownerReferences=[controller_reference(widgets, owner)])}
        )
        await advance(1)
        assert api.all(CONFIG_MAPS, "ns")
        await api.delete(widgets, "ns", "owner")
        await advance()
        assert not api.all(CONFIG_MAPS, "ns")


@pytest.mark.virtual_time
async def test_the_pods_of_a_missing_node_go_only_after_a_while():
    async with running("podgc") as api:
        await api.put(PODS, pod("stranded", node="gone"))
        await advance(39)
        assert names(api.all(PODS)) == ["stranded"]
        await advance(2)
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
    [deployments] = [entry for entry in CONTROLLERS if entry.name == "deployment-controller"]
    assert is_chosen(deployments, choices) == runs


def test_names_are_known_and_unique():
    assert unknown_names(["*", "-job", "jobs", "-"], CONTROLLERS) == ["jobs", "-"]
    assert len({name for entry in CONTROLLERS for name in entry[:2]}) == 2 * len(CONTROLLERS)
