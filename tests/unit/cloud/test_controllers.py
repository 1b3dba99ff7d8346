"""The real controllers, on a toy cloud and the real API server in memory."""

import contextlib
from dataclasses import replace

import pytest
from tests.unit.in_memory import running_api

from kubekit.api.resources import EVENTS, NODES, SERVICES
from kubekit.apimachinery.tasks import background
from kubekit.apimachinery.virtual_time import advance
from kubekit.component_helpers.taints import CLOUD_SHUTDOWN, CLOUD_UNINITIALIZED
from kubeling.cloud.options import CloudControllerOptions
from kubeling.cloud.provider import CloudError, Machine
from kubeling.cloud.server import build_cloud_controller_manager
from kubeling.cloud.services import FINALIZER

pytestmark = pytest.mark.virtual_time

ONE = Machine("toy://one", "one", "10.0.0.1", "east")


class ToyCloud:
    name = "toy"

    def __init__(self):
        self.all_machines, self.all_routes, self.balancers, self.down = [ONE], {}, {}, False

    async def machines(self):
        self._answer()
        return self.all_machines

    async def routes(self):
        return dict(self.all_routes)

    async def set_route(self, pod_range, provider_id):
        self.all_routes[pod_range] = provider_id

    async def delete_route(self, pod_range):
        del self.all_routes[pod_range]

    async def load_balancers(self):
        return list(self.balancers)

    async def ensure_load_balancer(self, balancer):
        self._answer()
        self.balancers[balancer.name] = balancer
        return "192.0.2.1"

    async def delete_load_balancer(self, name):
        self._answer()
        self.balancers.pop(name, None)

    def _answer(self):
        if self.down:
            raise CloudError("the cloud is down")


@contextlib.asynccontextmanager
async def running(cloud):
    options = CloudControllerOptions(cluster_cidr="10.244.0.0/16")
    async with running_api() as api, background(build_cloud_controller_manager(options, api, cloud).run()):
        yield api


def node(name, **spec):
    return {"metadata": {"name": name}, "spec": spec, "status": {}}


def service(name, **spec):
    return {
        "metadata": {"namespace": "ns", "name": name},
        "spec": {"type": "LoadBalancer", "ports": [{"port": 80}], **spec},
        "status": {},
    }


async def test_a_node_follows_its_machine_from_birth_to_removal():
    cloud = ToyCloud()
    cloud.all_routes = {"10.244.9.0/24": "toy://gone", "172.16.0.0/24": "toy://not-pods"}
    async with running(cloud) as api:
        taints = [{"key": CLOUD_UNINITIALIZED, "effect": "NoSchedule"}]
        await api.create(NODES, node("one", taints=taints, podCIDR="10.244.0.0/24"))
        await advance(1)
        [found] = api.all(NODES)
        assert found["spec"] == {
            "providerID": "toy://one",
            "podCIDR": "10.244.0.0/24",
            "podCIDRs": ["10.244.0.0/24"],
        }
        assert found["metadata"]["labels"] == {
            "topology.kubernetes.io/zone": "east",
            "failure-domain.beta.kubernetes.io/zone": "east",
        }
        assert cloud.all_routes == {"10.244.0.0/24": "toy://one", "172.16.0.0/24": "toy://not-pods"}

        cloud.all_machines = [replace(ONE, running=False)]
        await advance(60)
        assert [taint["key"] for taint in api.all(NODES)[0]["spec"]["taints"]] == [CLOUD_SHUTDOWN]

        cloud.all_machines, cloud.down = [], True
        await advance(60)
        assert api.all(NODES)
        cloud.down = False
        await advance(6)
        assert (api.all(NODES), list(cloud.all_routes)) == ([], ["172.16.0.0/24"])


async def test_a_node_that_is_ready_outlives_the_clouds_word():
    async with running(ToyCloud()) as api:
        ready = {"conditions": [{"type": "Ready", "status": "True"}]}
        await api.create(NODES, node("two", providerID="toy://two") | {"status": ready})
        await advance(60)
        assert api.all(NODES)
        silent = {"conditions": [{"type": "Ready", "status": "Unknown"}]}
        await api.patch(NODES, "", "two", {"status": silent}, subresource="status")
        await advance(1)
        assert api.all(NODES) == []


async def test_a_zone_that_the_kubelet_has_named_stays_under_both_labels():
    async with running(ToyCloud()) as api:
        named = node("one", taints=[{"key": CLOUD_UNINITIALIZED, "effect": "NoSchedule"}])
        named["metadata"]["labels"] = {"topology.kubernetes.io/zone": "west"}
        await api.create(NODES, named)
        await advance(1)
        assert list(api.all(NODES)[0]["metadata"]["labels"].values()) == ["west", "west"]


async def test_what_belongs_to_others_is_not_touched():
    cloud = ToyCloud()
    async with running(cloud) as api:
        taints = [{"key": CLOUD_UNINITIALIZED, "effect": "NoSchedule"}]
        await api.create(NODES, node("one", providerID="other://one", taints=taints, podCIDR="10.244.0.0/24"))
        await api.create(NODES, node("bare", podCIDR="10.244.1.0/24"))
        await api.create(NODES, node("waiting", taints=taints))
        await api.create(SERVICES, service("theirs", loadBalancerClass="example.com/lb"))
        version = api.writes(NODES, SERVICES)
        await advance(600)
        assert (api.writes(NODES, SERVICES), cloud.all_routes, cloud.balancers) == (version, {}, {})


async def test_a_balancer_follows_the_nodes_and_holds_its_service_until_released():
    cloud = ToyCloud()
    cloud.balancers["ns/orphan"] = None
    async with running(cloud) as api:
        await api.create(SERVICES, service("web"))
        await advance(1)
        assert api.all(SERVICES, "ns")[0]["status"]["loadBalancer"]["ingress"][0]["ip"] == "192.0.2.1"
        await api.create(NODES, node("one", providerID="toy://one"))
        await advance(1)
        assert {name: it.machines for name, it in cloud.balancers.items()} == {"ns/web": ["toy://one"]}

        cloud.down = True
        await api.patch(SERVICES, "ns", "web", {"spec": {"type": "ClusterIP"}})
        await advance(1)
        assert api.all(SERVICES, "ns")[0]["metadata"]["finalizers"] == [FINALIZER]
        assert "SyncLoadBalancerFailed" in {event["reason"] for event in api.all(EVENTS)}
        cloud.down = False
        await advance(5)
        [found] = api.all(SERVICES, "ns")
        assert "finalizers" not in found["metadata"]
        assert (found["status"]["loadBalancer"], cloud.balancers) == ({}, {})
