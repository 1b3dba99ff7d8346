import pytest
from hypothesis import given
from hypothesis import strategies as st
from tests.unit.controller.world import NOW, meta, pod, running

from kubekit.api.resources import ENDPOINT_SLICES, ENDPOINTS, EVENTS, NODES, PODS, SERVICES
from kubekit.apimachinery.objects import annotations_of
from kubekit.apimachinery.times import format_time
from kubekit.apimachinery.virtual_time import advance
from kubeling.controller.services.backends import Port
from kubeling.controller.services.endpoint_slices import endpoints_of
from kubeling.controller.services.endpoints import subsets_of
from kubeling.controller.services.slices import Shape, pack

HTTP = Shape("IPv4", frozenset({Port("http", 80, "TCP")}))
SERVICE = {"metadata": meta("web"), "spec": {"ports": [{"name": "http", "port": 80}]}}
METADATA = {"labels": {}}


def wanted(numbers):
    return {HTTP: [{"addresses": [f"10.0.0.{number}"]} for number in numbers]}


def applied(slices, changes):
    by_name = {
        each["metadata"]["name"]: each for each in slices + changes.update if each not in changes.delete
    }
    return [*by_name.values(), *({**each, "metadata": meta(**METADATA)} for each in changes.create)]


@given(st.lists(st.sets(st.integers(0, 30)), max_size=6))
def test_every_endpoint_is_in_one_slice_and_a_second_pass_changes_nothing(rounds):
    slices = []
    for numbers in rounds:
        slices = applied(slices, pack(slices, wanted(numbers), METADATA, 4))
        held = [endpoint for each in slices for endpoint in each["endpoints"]]
        assert sorted(held, key=str) == sorted(wanted(numbers)[HTTP], key=str)
        assert slices and all(len(each["endpoints"]) <= 4 for each in slices)
        again = pack(slices, wanted(numbers), METADATA, 4)
        assert not again.create + again.update + again.delete


def test_replacing_one_pod_writes_one_slice():
    slices = applied([], pack([], wanted(range(10)), METADATA, 4))
    changes = pack(slices, wanted(range(1, 11)), METADATA, 4)
    assert (len(changes.update), changes.create, changes.delete) == (1, [], [])


def test_a_terminating_pod_still_serves_in_slices_but_leaves_the_endpoints():
    leaving = pod(status={"podIP": "10.0.0.1"}, deletionTimestamp=format_time(NOW))
    [endpoint] = endpoints_of(SERVICE, [(leaving, {"metadata": {"name": "one"}})])[HTTP]
    assert endpoint["conditions"] == {"ready": False, "serving": True, "terminating": True}
    assert subsets_of(SERVICE, [leaving]) == ([], False)


def test_endpoints_are_cut_at_a_thousand_and_ready_pods_come_first():
    pods = [
        pod(ready=number > 0, status={"podIP": f"10.0.{number // 256}.{number % 256}"})
        for number in range(1001)
    ]
    [subset], truncated = subsets_of(SERVICE, pods)
    assert (len(subset["addresses"]), subset["notReadyAddresses"], truncated) == (1000, [], True)


async def serve_from_two_zones(api, **annotations):
    for zone in "ab":
        status = {"allocatable": {"cpu": "2"}, "conditions": [{"type": "Ready", "status": "True"}]}
        await api.put(
            NODES,
            {"metadata": {"name": zone, "labels": {"topology.kubernetes.io/zone": zone}}, "status": status},
        )
    spec = SERVICE["spec"] | {"selector": {"app": "web"}}
    await api.create(SERVICES, {"metadata": meta("web", annotations=annotations), "spec": spec})
    await advance(1)


async def add_backend(api, number, node, age=100):
    status = {"podIP": f"10.1.0.{number + 1}"}
    await api.put(PODS, pod(f"p{number}", node=node, age=age, status=status, labels={"app": "web"}))
    await advance(1)


@pytest.mark.virtual_time
async def test_endpoints_say_when_the_change_behind_them_happened():
    def times():
        objects = [*api.all(ENDPOINTS, "ns"), *api.all(ENDPOINT_SLICES, "ns")]
        return [
            annotations_of(each).get("endpoints.kubernetes.io/last-change-trigger-time") for each in objects
        ]

    async with running("endpoint,endpointslice") as api:
        await serve_from_two_zones(api)
        assert times() == [api.all(SERVICES, "ns")[0]["metadata"]["creationTimestamp"]] * 2
        for number, age in enumerate([50, 70]):
            await add_backend(api, number, "a", age)
            assert times() == [format_time(NOW - age)] * 2
        await api.delete(PODS, "ns", "p0", grace_seconds=0)
        await advance(1)
        assert times() == [None, None]


@pytest.mark.virtual_time
async def test_zones_get_endpoints_by_their_cpu_or_nobody_gets_hints():
    """The first four steps are as seen with Kubernetes 1.34.3."""

    def hints():
        [part] = api.all(ENDPOINT_SLICES, "ns")
        return "".join(each["hints"]["forZones"][0]["name"] for each in part["endpoints"] if "hints" in each)

    async with running("endpointslice") as api:
        await serve_from_two_zones(api, **{"service.kubernetes.io/topology-mode": "Auto"})
        for number, (node, expected) in enumerate([("a", ""), ("a", "ba"), ("a", ""), ("b", "baab")]):
            await add_backend(api, number, node)
            assert hints() == expected
        await api.patch(NODES, "", "a", {"status": {"allocatable": {"cpu": "6"}}}, subresource="status")
        await advance(1)
        assert hints() == "aaab"
        reasons = {event["reason"] for event in api.all(EVENTS)}
        assert reasons == {"TopologyAwareHintsEnabled", "TopologyAwareHintsDisabled"}
