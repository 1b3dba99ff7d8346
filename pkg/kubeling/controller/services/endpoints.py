"""Endpoints, the older form: one object for each Service, without its terminating pods."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from kubekit.api.core_v1 import EndpointAddress, Endpoints, EndpointSubset, Pod, Service
from kubekit.api.resources import ENDPOINTS, PODS, SERVICES
from kubekit.apimachinery.objects import annotations_of, is_terminating, key_of, labels_of
from kubekit.component_helpers.pods import is_ready
from kubekit.controller import Context, Controller
from kubekit.controller.controller import same_content
from kubekit.controller.rules import RECORD_EVENTS
from kubeling.controller.metadata import delete, name_of, namespace_of, reference_to
from kubeling.controller.services import backends
from kubeling.controller.services.backends import Port
from kubeling.controller.services.trigger_times import TriggerTimes, stamped

OVER_CAPACITY = "endpoints.kubernetes.io/over-capacity"
_MANAGED = {"endpoints.kubernetes.io/managed-by": "endpoint-controller"}
_CAPACITY = 1000


class EndpointsController(Controller[Service]):
    rules = (
        "read on pods services",
        "read create delete update on endpoints",
        "create on endpoints/restricted",
        RECORD_EVENTS,
    )

    def __init__(self, context: Context) -> None:
        super().__init__(context, SERVICES)
        self._backends = backends.Backends(self)
        self._endpoints = self.follow(ENDPOINTS, self._service_key)
        self._trigger_times = TriggerTimes()

    async def gone(self, key: str) -> None:
        self._trigger_times.forget(key)
        if endpoints := self._endpoints.objects.get(key):
            await delete(self.client, ENDPOINTS, endpoints)

    async def reconcile(self, service: Service) -> None:
        if not backends.selects_pods(service):
            return
        old = self._endpoints.objects.get(key_of(service))
        pods = self._backends.of(service)
        trigger_time = self._trigger_times.earliest_change(service, pods)
        subsets, truncated = subsets_of(service, pods)
        annotations = (
            {key: value for key, value in annotations_of(old).items() if key != OVER_CAPACITY} if old else {}
        )
        new: Endpoints = {
            "metadata": {
                **(
                    old["metadata"] if old else {"namespace": namespace_of(service), "name": name_of(service)}
                ),
                "labels": backends.inherited_labels(service) | _MANAGED,
                "annotations": annotations | ({OVER_CAPACITY: "truncated"} if truncated else {}),
            },
            "subsets": subsets,
        }
        if old and _is_same(old, new):
            return
        new["metadata"] = stamped(new["metadata"], trigger_time)
        if old is None:
            await self.client.create(ENDPOINTS, new)
        else:
            await self.client.update(ENDPOINTS, new)

    def _service_key(self, endpoints: Endpoints) -> list[str]:
        """Hand-made Endpoints may come before their Service, and must not be taken for leftovers."""
        ours = _MANAGED.items() <= labels_of(endpoints).items() or key_of(endpoints) in self.cache.objects
        return [key_of(endpoints)] if ours else []


def _is_same(old: Endpoints, new: Endpoints) -> bool:
    return labels_of(old) == labels_of(new) and same_content(
        [annotations_of(old), old.get("subsets", [])], [annotations_of(new), new["subsets"]]
    )


class _Member(NamedTuple):
    unready: bool
    ip: str
    pod: str


def subsets_of(service: Service, pods: Iterable[Pod]) -> tuple[list[EndpointSubset], bool]:
    """Ports that have the same pods share a subset. Also tells whether pods were left out for lack of room."""
    publish_all = service["spec"].get("publishNotReadyAddresses")
    members = {
        _Member(not (publish_all or is_ready(pod)), ip, name_of(pod)): pod
        for pod in pods
        if (ip := backends.address_of(pod, backends.families_of(service)[0]))
        and (publish_all or not is_terminating(pod))
    }
    portless: list[Port | None] = (
        [None] if backends.is_headless(service) and not service["spec"].get("ports") else []
    )
    by_port: dict[Port | None, list[_Member]] = defaultdict(list)
    for member in sorted(members)[:_CAPACITY]:
        for port in portless or backends.ports_on(members[member], service):
            by_port[port].append(member)
    groups: dict[tuple[_Member, ...], list[Port]] = defaultdict(list)
    for port, group in by_port.items():
        groups[tuple(group)] += [port] if port else []
    subsets: list[EndpointSubset] = [
        {
            "addresses": [_address(service, members[each], each.ip) for each in group if not each.unready],
            "notReadyAddresses": [
                _address(service, members[each], each.ip) for each in group if each.unready
            ],
            "ports": [port.wire_form() for port in sorted(ports)],
        }
        for group, ports in sorted(groups.items())
    ]
    return subsets, len(members) > _CAPACITY


def _address(service: Service, pod: Pod, ip: str) -> EndpointAddress:
    address: EndpointAddress = {"ip": ip, "targetRef": reference_to(PODS, pod)}
    if hostname := backends.hostname_in(service, pod):
        address["hostname"] = hostname
    if node_name := pod["spec"].get("nodeName"):
        address["nodeName"] = node_name
    return address
