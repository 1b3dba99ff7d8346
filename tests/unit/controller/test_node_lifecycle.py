"""The real controllers, with hundreds of nodes, on virtual time."""

import contextlib

import pytest
from tests.unit.controller.world import names, pod, running

from kubekit.api.resources import LEASES, NODES, PODS
from kubekit.apimachinery import clock
from kubekit.apimachinery.tasks import background, every
from kubekit.apimachinery.virtual_time import advance
from kubeling.controller.nodes.conditions import is_being_emptied, readiness, taints_of

pytestmark = pytest.mark.virtual_time


class Fleet:
    """Nodes are named `ZONE-N`. They renew their Leases every 20 s, with clocks that are far off."""

    def __init__(self, api):
        self.api, self.silent, self.beats = api, set(), 0

    async def add(self, zone, size):
        for number in range(size):
            name, labels = f"{zone}-{number}", {"topology.kubernetes.io/zone": zone}
            await self.api.create(NODES, {"metadata": {"name": name, "labels": labels}, "spec": {}})
            await self.api.create(LEASES, {"metadata": {"namespace": "kube-node-lease", "name": name}})
            await self.report(name, "True")

    async def report(self, name, ready):
        self.silent.discard(name)
        condition = {"type": "Ready", "status": ready, "lastHeartbeatTime": clock.timestamp()}
        await self.api.patch(NODES, "", name, {"status": {"conditions": [condition]}}, subresource="status")

    async def beat(self):
        self.beats += 1
        renewal = {"spec": {"renewTime": f"{1970 + self.beats}-01-01T00:00:00.000000Z"}}
        for name in names(self.api.all(LEASES, "kube-node-lease")):
            if name not in self.silent:
                await self.api.patch(LEASES, "kube-node-lease", name, renewal)

    def silence(self, zone, count):
        self.silent |= {f"{zone}-{number}" for number in range(count)}

    def emptied(self, zone=""):
        return [
            name for name in names(filter(is_being_emptied, self.api.all(NODES))) if name.startswith(zone)
        ]

    def node(self, name):
        return next(node for node in self.api.all(NODES) if node["metadata"]["name"] == name)

    def taints(self, name):
        return {f"{t['key'].rpartition('/')[2]}:{t['effect']}" for t in taints_of(self.node(name))}


def staying(fleet):
    """With no kubelet, a pod that is deleted never goes."""
    return names(each for each in fleet.api.all(PODS) if "deletionTimestamp" not in each["metadata"])


@contextlib.asynccontextmanager
async def fleet_of(zones, *flags):
    async with running("nodelifecycle,taint-eviction-controller", *flags) as api:
        fleet = Fleet(api)
        for zone, size in zones.items():
            await fleet.add(zone, size)
        async with background(every(20, fleet.beat)):
            yield fleet


async def test_silence_is_noticed_after_the_grace_period_and_a_new_node_gets_longer():
    async with fleet_of({"a": 3}) as fleet:
        fleet.silence("a", 1)
        await fleet.api.create(NODES, {"metadata": {"name": "new"}, "spec": {}})
        for seconds, expected in (50, ["True", None]), (5, ["Unknown", None]), (10, ["Unknown", "Unknown"]):
            await advance(seconds)
            assert [readiness(fleet.node(name)) for name in ("a-0", "new")] == expected
        assert readiness(fleet.node("a-1")) == "True"


# Nodes that fall silent at 0 s are noticed at 55 s. By 260 s that leaves 205 s for evictions.
@pytest.mark.parametrize(
    ("size", "failed", "emptied"),
    [
        pytest.param(200, 109, 21, id="below the threshold: one in 10 s"),
        pytest.param(200, 110, 3, id="large and partly disrupted: one in 100 s"),
        pytest.param(51, 40, 3, id="just large"),
        pytest.param(50, 40, 0, id="small and partly disrupted: none"),
        pytest.param(3, 2, 2, id="two nodes are never a disruption"),
        pytest.param(200, 200, 21, id="wholly down while another zone is up"),
    ],
)
@pytest.mark.no_cover
async def test_a_zone_is_emptied_at_the_rate_of_its_state(size, failed, emptied):
    async with fleet_of({"a": size, "b": 100}) as fleet:
        fleet.silence("a", failed)
        fleet.silence("b", 30)
        await advance(260)
        assert (len(fleet.emptied("a")), len(fleet.emptied("b"))) == (emptied, 21)


@pytest.mark.no_cover
async def test_a_rate_faster_than_the_monitor_period_is_kept():
    async with fleet_of({"a": 300}, "--node-eviction-rate=2") as fleet:
        fleet.silence("a", 100)
        await advance(65)
        assert len(fleet.emptied()) == 21


@pytest.mark.no_cover
async def test_when_every_zone_is_down_evictions_are_taken_back_until_a_node_returns():
    async with fleet_of({"a": 150, "b": 150}) as fleet:
        fleet.silence("a", 150)
        await advance(100)
        assert len(fleet.emptied()) == 5
        fleet.silence("b", 150)
        await advance(300)
        assert fleet.emptied() == [] and fleet.taints("a-0") == {"unreachable:NoSchedule"}
        await fleet.report("b-0", "True")
        await advance(35)
        assert (len(fleet.emptied("a")), len(fleet.emptied("b"))) == (3, 1)


async def test_a_node_that_returns_leaves_the_line_and_loses_its_taints():
    async with fleet_of({"a": 10}) as fleet:
        fleet.silence("a", 3)
        await advance(56)
        assert fleet.emptied() == ["a-0"]
        await fleet.report("a-0", "False")
        await fleet.report("a-1", "True")
        await advance(10)
        assert fleet.emptied() == ["a-0", "a-2"] and fleet.taints("a-1") == set()
        assert fleet.taints("a-0") == {"not-ready:NoSchedule", "not-ready:NoExecute"}


async def test_pods_stay_as_long_as_they_tolerate_unless_the_node_returns():
    async with fleet_of({"a": 10}, "--node-eviction-rate=1") as fleet:
        for name, node, seconds in ("brief", "a-0", 30), ("long", "a-0", 300), ("spared", "a-1", 30):
            tenant = pod(name, node=node)
            tenant["spec"]["tolerations"] = [
                {"operator": "Exists", "effect": "NoExecute", "tolerationSeconds": seconds}
            ]
            await fleet.api.put(PODS, tenant)
        fleet.silence("a", 2)
        await advance(84)
        assert [each["status"]["conditions"][0]["status"] for each in fleet.api.all(PODS)] == ["False"] * 3
        await fleet.report("a-1", "True")
        await advance(2)
        assert staying(fleet) == ["long", "spared"]
        await advance(270)
        assert staying(fleet) == ["spared"]


async def test_without_taint_based_evictions_pods_but_not_daemons_go_after_the_timeout():
    async with fleet_of(
        {"a": 3}, "--feature-gates=TaintBasedEvictions=false", "--pod-eviction-timeout=2m"
    ) as fleet:
        await fleet.api.put(PODS, pod("plain", node="a-0"))
        await fleet.api.put(
            PODS,
            pod(
                "daemon",
                node="a-0",
                ownerReferences=[
                    {
                        "apiVersion": "apps/v1",
                        "kind": "DaemonSet",
                        "name": "d",
                        "uid": "d",
                        "controller": True,
                    }
                ],
            ),
        )
        fleet.silence("a", 1)
        await advance(120)
        assert len(staying(fleet)) == 2
        await advance(6)
        assert staying(fleet) == ["daemon"] and fleet.taints("a-0") == {"unreachable:NoSchedule"}


async def test_without_the_taint_manager_or_condition_taints_only_no_execute_is_set():
    async with fleet_of(
        {"a": 3}, "--feature-gates=TaintNodesByCondition=false", "--enable-taint-manager=false"
    ) as fleet:
        await fleet.api.put(PODS, pod("plain", node="a-0"))
        fleet.silence("a", 1)
        await advance(400)
        assert fleet.taints("a-0") == {"unreachable:NoExecute"} and staying(fleet)
