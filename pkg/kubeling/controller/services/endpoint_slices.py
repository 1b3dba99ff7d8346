"""The EndpointSlice controller: lists the addresses of the pods behind each Service.

A Service only has a selector. If every node matched that against all pods, each would have to watch them all. So it
is done once, here, and written down in EndpointSlices: each pod's address, its ports, and whether it is ready.
kube-proxy and DNS read only those. A large Service has several slices, so that one pod's change rewrites a small one.

Upstream's twin is pkg/controller/endpointslice.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from kubekit.api.core_v1 import Node, Pod, Service
from kubekit.api.discovery_v1 import Endpoint
from kubekit.api.resources import NODES, PODS, SERVICES
from kubekit.apimachinery.errors import ApiError, Conflict
from kubekit.apimachinery.objects import is_terminating, key_of, labels_of
from kubekit.component_helpers.pods import is_ready, node_name_of
from kubekit.controller import Controller
from kubekit.controller.controller import in_dying_namespace
from kubekit.controller.rules import RECORD_EVENTS
from kubeling.controller.context import ManagerContext
from kubeling.controller.metadata import name_of, reference_to
from kubeling.controller.services import backends
from kubeling.controller.services.slices import Shape, Slices
from kubeling.controller.services.trigger_times import TriggerTimes
from kubeling.controller.services.zone_hints import ZONE, NoHints, add_zone_hints, wants_zone_hints, weight_of


class EndpointSliceController(Controller[Service]):
    rules = (
        "read on nodes pods services",
        "update on services/finalizers",
        "read create delete update on endpointslices in discovery.k8s.io",
        RECORD_EVENTS,
    )

    def __init__(self, context: ManagerContext) -> None:
        super().__init__(context, SERVICES)
        self._backends = backends.Backends(self)
        self._slices = Slices(
            self, "endpointslice-controller.k8s.io", context.options.max_endpoints_per_slice
        )
        self._pods_on = self.informer(PODS).index(node_name_of)
        self._nodes = self.follow(NODES, self._services_on, only=_zone_of)
        # The hints of these depend on every node.
        hinted = self.cache.index(lambda service: ["all"] if wants_zone_hints(service) else [])
        self.follow(NODES, lambda _: map(key_of, hinted.get("all")), only=weight_of)
        self._trigger_times = TriggerTimes()
        # By a Service's key and an address family: why it has no hints, or "" if it has them.
        self._obstacles: dict[tuple[str, str], str] = {}

    async def gone(self, key: str) -> None:
        self._trigger_times.forget(key)
        for family in "IPv4", "IPv6":
            self._obstacles.pop((key, family), None)

    async def reconcile(self, service: Service) -> None:
        if not backends.selects_pods(service):
            return
        pods = self._backends.of(service)
        wanted = endpoints_of(service, [(pod, self._nodes.get("", *node_name_of(pod))) for pod in pods])
        if wants_zone_hints(service):
            for family in backends.families_of(service):
                self._add_hints(service, family, wanted)
        labels = backends.inherited_labels(service)
        trigger_time = self._trigger_times.earliest_change(service, pods)
        try:
            await self._slices.publish(service, wanted, labels, trigger_time=trigger_time)
        except ApiError as error:
            if not isinstance(error, Conflict) and not in_dying_namespace(error):
                message = f"Error updating Endpoint Slices for Service {key_of(service)}: {error}"
                self.events.warning(service, "FailedToUpdateEndpointSlices", message)
            raise

    def _add_hints(self, service: Service, family: str, wanted: dict[Shape, list[Endpoint]]) -> None:
        """An event tells of each change in whether that can be done."""
        endpoints = [each for shape in wanted if shape.family == family for each in wanted[shape]]
        obstacle = ""
        try:
            add_zone_hints(endpoints, self._nodes.all())
        except NoHints as error:
            obstacle = str(error)
        self.space_out(service, len(self._nodes.objects))
        if self._obstacles.get((key_of(service), family)) == obstacle:
            return
        self._obstacles[key_of(service), family] = obstacle
        if obstacle:
            self.events.warning(service, "TopologyAwareHintsDisabled", f"No hints for {family}: {obstacle}")
        else:
            self.events.normal(
                service, "TopologyAwareHintsEnabled", f"The {family} endpoints have zone hints"
            )

    def _services_on(self, node: Node) -> Iterator[str]:
        """The Services that have a pod on this node."""
        for pod in self._pods_on.get(name_of(node)):
            yield from self._backends.service_keys(pod)


def endpoints_of(service: Service, placed: Iterable[tuple[Pod, Node | None]]) -> dict[Shape, list[Endpoint]]:
    """The endpoints that the Service should have, grouped by what those in one slice must share."""
    wanted: dict[Shape, list[Endpoint]] = defaultdict(list)
    for pod, node in placed:
        if node or service["spec"].get("publishNotReadyAddresses"):
            for family in backends.families_of(service):
                if address := backends.address_of(pod, family):
                    shape = Shape(family, frozenset(backends.ports_on(pod, service)))
                    wanted[shape].append(_endpoint(service, pod, node, address))
    # An empty slice tells "no endpoints" from "not looked at yet".
    idle = set(backends.families_of(service)) - {shape.family for shape in wanted}
    return wanted | {Shape(family): [] for family in sorted(idle)}


def _endpoint(service: Service, pod: Pod, node: Node | None, address: str) -> Endpoint:
    serving = is_ready(pod)
    terminating = is_terminating(pod)
    ready = service["spec"].get("publishNotReadyAddresses", False) or (serving and not terminating)
    endpoint: Endpoint = {
        "addresses": [address],
        "conditions": {"ready": ready, "serving": serving, "terminating": terminating},
        "targetRef": reference_to(PODS, pod),
    }
    if hostname := backends.hostname_in(service, pod):
        endpoint["hostname"] = hostname
    if node_name := pod["spec"].get("nodeName"):
        endpoint["nodeName"] = node_name
    distribution = None if wants_zone_hints(service) else service["spec"].get("trafficDistribution")
    if node and (zone := _zone_of(node)):
        endpoint["zone"] = zone
        if distribution:
            endpoint["hints"] = {"forZones": [{"name": zone}]}
    if node_name and distribution == "PreferSameNode":
        endpoint.setdefault("hints", {})["forNodes"] = [{"name": node_name}]
    return endpoint


def _zone_of(node: Node) -> str | None:
    return labels_of(node).get(ZONE)
