from hypothesis import given
from hypothesis import strategies as st
from tests.unit.controller.world import NOW, meta, pod

from kubekit.apimachinery.times import format_time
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
