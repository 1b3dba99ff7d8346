"""Services and their endpoints, reduced to what forwarding needs."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from ipaddress import IPv4Address

from kubekit.api.core_v1 import Service
from kubekit.api.discovery_v1 import EndpointSlice
from kubekit.apimachinery.objects import key_of, labels_of


@dataclass(frozen=True)
class ServicePort:
    name: str  # namespace/name:port
    protocol: str
    cluster_ip: IPv4Address
    port: int
    endpoints: tuple[tuple[IPv4Address, int], ...]


def service_of(endpoint_slice: EndpointSlice) -> list[str]:
    name = labels_of(endpoint_slice).get("kubernetes.io/service-name")
    return [f"{endpoint_slice['metadata']['namespace']}/{name}"] if name else []


def ports_of(service: Service, slices: Iterable[EndpointSlice]) -> Iterator[ServicePort]:
    address = service["spec"].get("clusterIP", "None")
    for port in service["spec"].get("ports", ()) if address != "None" else ():
        endpoints = {
            (IPv4Address(endpoint["addresses"][0]), target["port"])
            for part in slices
            for target in part.get("ports") or ()
            for endpoint in part.get("endpoints") or ()
            if part["addressType"] == "IPv4"
            and "port" in target
            and target.get("name", "") == port.get("name", "")
            if endpoint["conditions"].get("ready", True)
        }
        name = ":".join(filter(None, [key_of(service), port.get("name")]))
        yield ServicePort(
            name, port["protocol"].lower(), IPv4Address(address), port["port"], tuple(sorted(endpoints))
        )
