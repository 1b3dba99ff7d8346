"""The real controllers, on a cloud and an API in memory."""

import contextlib
from dataclasses import replace
from ipaddress import IPv4Network

from tests.unit.client.memory_api import MemoryApi
from tests.unit.controller.world import PatientClock

from kubekit.api.resources import EVENTS, NODES, SERVICES
from kubekit.apimachinery.tasks import background
from kubekit.client.events import EventRecorder
from kubekit.client.informer import Informers
from kubekit.component_helpers.taints import CLOUD_SHUTDOWN, CLOUD_UNINITIALIZED
from kubeling.cloud.context import Context
from kubeling.cloud.nodes import CloudNodeController, CloudNodeLifecycleController
from kubeling.cloud.provider import CloudError, Machine
from kubeling.cloud.routes import RouteController
from kubeling.cloud.services import FINALIZER, ServiceController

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
    clock = PatientClock()
    api = MemoryApi(clock)
    context = Context(cloud, api, Informers(api, clock), EventRecorder(api, "test", clock=clock), clock)
    parts = [
        CloudNodeController(context, 300),
        CloudNodeLifecycleController(context, 5),
        RouteController(context, IPv4Network("10.244.0.0/16"), 10),
        ServiceController(context),
    ]
    async with background(*(part.run() for part in (context.informers, context.events, *parts))):
        yield api, clock


def node(name, **spec):
    return {"metadata": {"name": name}, "spec": spec, "status": {}}


def service(name, **spec):
    return {
        "metadata": {"namespace": "ns", "name": name},
        "spec": {"type": "LoadBalancer", **spec},
        "status": {},
    }


async def test_a_node_follows_its_machine_from_birth_to_removal():
    cloud = ToyCloud()
    cloud.all_routes = {"10.244.9.0/24": "toy://gone", "172.16.0.0/24": "toy://not-pods"}
    async with running(cloud) as (api, clock):
        taints = [{"key": CLOUD_UNINITIALIZED, "effect": "NoSchedule"}]
        await api.create(NODES, node("one", taints=taints, podCIDR="10.244.0.0/24"))
        await clock.advance(1)
        [found] = api.all(NODES)
        assert found["spec"] == {"providerID": "toy://one", "taints": [], "podCIDR": "10.244.0.0/24"}
        assert found["metadata"]["labels"] == {"topology.kubernetes.io/zone": "east"}
        assert cloud.all_routes == {"10.244.0.0/24": "toy://one", "172.16.0.0/24": "toy://not-pods"}

        cloud.all_machines = [replace(ONE, running=False)]
        await clock.advance(60)
        assert [taint["key"] for taint in api.all(NODES)[0]["spec"]["taints"]] == [CLOUD_SHUTDOWN]

        cloud.all_machines, cloud.down = [], True
        await clock.advance(60)
        assert api.all(NODES)
        cloud.down = False
        await clock.advance(6)
        assert (api.all(NODES), list(cloud.all_routes)) == ([], ["172.16.0.0/24"])


async def test_what_belongs_to_others_is_not_touched():
    cloud = ToyCloud()
    async with running(cloud) as (api, clock):
        taints = [{"key": CLOUD_UNINITIALIZED, "effect": "NoSchedule"}]
        await api.create(NODES, node("one", providerID="other://one", taints=taints, podCIDR="10.244.0.0/24"))
        await api.create(NODES, node("bare", podCIDR="10.244.1.0/24"))
        await api.create(NODES, node("waiting", taints=taints))
        await api.create(SERVICES, service("theirs", loadBalancerClass="example.com/lb"))
        version = api.version
        await clock.advance(600)
        assert (api.version, cloud.all_routes, cloud.balancers) == (version, {}, {})


async def test_a_balancer_follows_the_nodes_and_holds_its_service_until_released():
    cloud = ToyCloud()
    cloud.balancers["ns/orphan"] = None
    async with running(cloud) as (api, clock):
        await api.create(SERVICES, service("web"))
        await clock.advance(1)
        assert api.all(SERVICES)[0]["status"]["loadBalancer"]["ingress"][0]["ip"] == "192.0.2.1"
        await api.create(NODES, node("one", providerID="toy://one"))
        await clock.advance(1)
        assert {name: it.machines for name, it in cloud.balancers.items()} == {"ns/web": ["toy://one"]}

        cloud.down = True
        await api.patch(SERVICES, "ns", "web", {"spec": {"type": "ClusterIP"}})
        await clock.advance(1)
        assert api.all(SERVICES)[0]["metadata"]["finalizers"] == [FINALIZER]
        assert "SyncLoadBalancerFailed" in {event["reason"] for event in api.all(EVENTS)}
        cloud.down = False
        await clock.advance(5)
        [found] = api.all(SERVICES)
        assert (found["metadata"]["finalizers"], found["status"]["loadBalancer"], cloud.balancers) == (
            [],
            {},
            {},
        )
