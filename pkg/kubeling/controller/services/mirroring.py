"""Copies hand-made Endpoints into EndpointSlices, for the Services that select no pods."""

from collections import defaultdict

from kubekit.api.core_v1 import EndpointAddress, Endpoints
from kubekit.api.discovery_v1 import Endpoint
from kubekit.api.resources import ENDPOINTS, SERVICES
from kubekit.apimachinery.addresses import canonical_ip
from kubekit.apimachinery.objects import annotations_of, key_of, labels_of
from kubekit.controller import Context, Controller
from kubekit.controller.rules import RECORD_EVENTS
from kubeling.controller.services.backends import Port, family_of
from kubeling.controller.services.slices import Shape, Slices
from kubeling.controller.services.trigger_times import TRIGGER_TIME

_MOST_PER_SUBSET = 1000
_NOT_COPIED = (
    TRIGGER_TIME,
    "kubectl.kubernetes.io/last-applied-configuration",
)


class MirroringController(Controller[Endpoints]):
    rules = (
        "read on endpoints services",
        "update on services/finalizers",
        "update on endpoints/finalizers",
        "read create delete update on endpointslices in discovery.k8s.io",
        RECORD_EVENTS,
    )

    def __init__(self, context: Context) -> None:
        super().__init__(context, ENDPOINTS)
        self._services = self.follow(SERVICES, lambda service: [key_of(service)])
        self._slices = Slices(self, "endpointslicemirroring-controller.k8s.io", _MOST_PER_SUBSET)

    async def gone(self, key: str) -> None:
        await self._slices.remove(self._slices.of(key))

    async def reconcile(self, endpoints: Endpoints) -> None:
        service = self._services.objects.get(key_of(endpoints))
        if not service or service["spec"].get("selector") or _opts_out(endpoints):
            await self.gone(key_of(endpoints))
            return
        annotations = {
            key: value for key, value in annotations_of(endpoints).items() if key not in _NOT_COPIED
        }
        await self._slices.publish(endpoints, mirrored(endpoints), labels_of(endpoints), annotations)


def _opts_out(endpoints: Endpoints) -> bool:
    is_a_lock = "control-plane.alpha.kubernetes.io/leader" in annotations_of(endpoints)
    return is_a_lock or labels_of(endpoints).get("endpointslice.kubernetes.io/skip-mirror") == "true"


def mirrored(endpoints: Endpoints) -> dict[Shape, list[Endpoint]]:
    wanted: dict[Shape, list[Endpoint]] = defaultdict(list)
    for subset in endpoints.get("subsets", ()):
        ports = frozenset(map(Port.of, subset.get("ports", ())))
        addresses = [(address, True) for address in subset.get("addresses", ())]
        addresses += [(address, False) for address in subset.get("notReadyAddresses", ())]
        for address, ready in addresses[:_MOST_PER_SUBSET]:
            wanted[Shape(family_of(canonical_ip(address["ip"])), ports)].append(_endpoint(address, ready))
    return wanted


def _endpoint(address: EndpointAddress, ready: bool) -> Endpoint:
    endpoint: Endpoint = {"addresses": [canonical_ip(address["ip"])], "conditions": {"ready": ready}}
    for key in "hostname", "nodeName", "targetRef":
        if key in address:
            endpoint[key] = address[key]
    return endpoint
