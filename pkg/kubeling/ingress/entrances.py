"""How clients get to the proxy: a Service in kube-system for all Ingresses, and one for each Gateway.

Two Gateways may both listen on port 80, and the proxy's host has only one. So each of a Gateway's ports gets a
port of the proxy's own, and the Service leads from the one to the other. That choice is kept in the Service,
where every copy of kube-ingress finds it.
"""

import asyncio
import contextlib
import hashlib
import socket
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from kubekit.api.core_v1 import Service, ServicePort
from kubekit.api.discovery_v1 import EndpointSlice
from kubekit.api.resources import ENDPOINT_SLICES, SERVICES
from kubekit.apimachinery.objects import annotations_of, controller_reference, is_terminating, split_key
from kubekit.client.informer import Informer
from kubekit.client.rest import Client
from kubekit.component_helpers.network_policy import SYSTEM_NAMESPACE
from kubekit.component_helpers.services import TO_CONTROL_PLANES

PROGRAM = "kube-ingress"
# In the place of a Gateway's key.
ALL_INGRESSES = ""
_GATEWAY_PORTS = range(20000, 30000)
_CATCH_UP_SECONDS = 5
_GATEWAY_NOTE = "kubeling.io/gateway"


@dataclass(frozen=True)
class Exposure:
    proxy_addresses: Sequence[str]
    http_port: int
    https_port: int
    # Unless it is 0, the Services are load balancers, which ask the proxies here whether they are healthy.
    health_port: int


def service_name(owner: str) -> str:
    if owner == ALL_INGRESSES:
        return PROGRAM
    readable = split_key(owner)[1].replace(".", "-")[:40]
    return f"gateway-{readable}-{hashlib.sha256(owner.encode()).hexdigest()[:10]}"


class Entrances:
    def __init__(self, client: Client, exposure: Exposure) -> None:
        self.services = Informer(client, SERVICES, SYSTEM_NAMESPACE, labels=f"k8s-app={PROGRAM}")
        self.slices = Informer(client, ENDPOINT_SLICES, SYSTEM_NAMESPACE, labels=f"k8s-app={PROGRAM}")
        self._client = client
        self._exposure = exposure

    def choose_ports(self, wanted: Mapping[str, Sequence[int]]) -> dict[str, dict[int, int]]:
        """By owner and the clients' port: the proxy's. Of two that have the same one, the first keeps it."""
        fixed = {80: self._exposure.http_port, 443: self._exposure.https_port}
        stored = {
            port["targetPort"] for each in self.services.all() for port in each["spec"].get("ports", [])
        }
        given = set(fixed.values())
        free = (
            port for port in _GATEWAY_PORTS if port not in stored and port not in given and _is_free(port)
        )
        chosen: dict[str, dict[int, int]] = {}
        for owner, ports in wanted.items():
            if owner == ALL_INGRESSES:
                chosen[owner] = fixed
                continue
            service = self.services.get(SYSTEM_NAMESPACE, service_name(owner)) or {}
            had = {each["port"]: each["targetPort"] for each in service.get("spec", {}).get("ports", [])}
            chosen[owner] = {}
            for port in ports:
                own = had.get(port)
                if not isinstance(own, int) or own not in _GATEWAY_PORTS or own in given:
                    own = next(free, None)
                if own:
                    given.add(own)
                    chosen[owner][port] = own
        return chosen

    def addresses_of(self, owner: str) -> list[str]:
        service = self.services.get(SYSTEM_NAMESPACE, service_name(owner))
        if service is None or is_terminating(service):
            return []
        if self._exposure.health_port:
            shown = service.get("status", {}).get("loadBalancer", {}).get("ingress", [])
            return [each["ip"] for each in shown if "ip" in each]
        return (
            list(self._exposure.proxy_addresses) if owner == ALL_INGRESSES else [service["spec"]["clusterIP"]]
        )

    async def ensure(self, owner: str, ports: Mapping[int, int]) -> None:
        wanted = self._service_for(owner, ports)
        service = self.services.get(SYSTEM_NAMESPACE, service_name(owner))
        if service and is_terminating(service):
            return  # we will hear when it has gone
        if service is None or _essence_of(service) != _essence_of(wanted):
            service = await self._client.apply(SERVICES, wanted, PROGRAM)
            # Or the next sync would not find these ports, and would choose others.
            async with asyncio.timeout(_CATCH_UP_SECONDS):
                await self.services.reach(int(service["metadata"]["resourceVersion"]))
        part = self._slice_for(service, ports)
        present = self.slices.get(SYSTEM_NAMESPACE, service_name(owner))
        if present is None or _content_of(present) != _content_of(part):
            await self._client.apply(ENDPOINT_SLICES, part, PROGRAM)

    def unused(self, owners: Sequence[str]) -> Iterator[Service]:
        in_use = set(map(service_name, owners))
        for service in self.services.all():
            name = service["metadata"]["name"]
            is_ours = name == service_name(annotations_of(service).get(_GATEWAY_NOTE, ALL_INGRESSES))
            if is_ours and name not in in_use and not is_terminating(service):
                yield service

    async def remove(self, service: Service) -> None:
        """Its slice is its dependent, and goes with it."""
        metadata = service["metadata"]
        await self._client.delete(SERVICES, SYSTEM_NAMESPACE, metadata["name"], uid=metadata["uid"])

    def _service_for(self, owner: str, ports: Mapping[int, int]) -> Service:
        annotations = {_GATEWAY_NOTE: owner} if owner else {}
        listed: list[ServicePort] = [
            {"name": f"port-{port}", "port": port, "targetPort": own, "protocol": "TCP"}
            for port, own in ports.items()
        ]
        service: Service = {
            "metadata": {
                "namespace": SYSTEM_NAMESPACE,
                "name": service_name(owner),
                "labels": {"k8s-app": PROGRAM},
                "annotations": annotations,
            },
            "spec": {"type": "NodePort" if owner else "ClusterIP", "ports": listed},
        }
        if self._exposure.health_port:
            annotations[TO_CONTROL_PLANES] = str(self._exposure.health_port)
            service["spec"].update({"type": "LoadBalancer", "allocateLoadBalancerNodePorts": False})
        return service

    def _slice_for(self, service: Service, ports: Mapping[int, int]) -> EndpointSlice:
        name = service["metadata"]["name"]
        labels = {
            "k8s-app": PROGRAM,
            "kubernetes.io/service-name": name,
            "endpointslice.kubernetes.io/managed-by": PROGRAM,
        }
        owner = controller_reference(SERVICES, service)
        return {
            "metadata": {
                "namespace": SYSTEM_NAMESPACE,
                "name": name,
                "labels": labels,
                "ownerReferences": [owner],
            },
            "addressType": "IPv4",
            "ports": [
                {"name": f"port-{port}", "port": own, "protocol": "TCP"} for port, own in ports.items()
            ],
            "endpoints": [
                {"addresses": [each], "conditions": {"ready": True}}
                for each in self._exposure.proxy_addresses
            ],
        }


def _essence_of(service: Service) -> object:
    ports = {(each["port"], each["targetPort"]) for each in service["spec"].get("ports", [])}
    return service["spec"]["type"], ports, annotations_of(service).get(TO_CONTROL_PLANES)


def _content_of(part: EndpointSlice) -> object:
    return part.get("ports"), part.get("endpoints"), part["metadata"].get("ownerReferences")


def _is_free(port: int) -> bool:
    """Another program of the host may have it."""
    with contextlib.suppress(OSError), socket.socket() as probe:
        probe.bind(("0.0.0.0", port))
        return True
    return False
