"""The records of the Kubernetes DNS specification, worked out from the cached objects for each question."""

import contextlib
from collections.abc import Iterator, Sequence
from ipaddress import ip_address
from typing import NamedTuple

from kubekit.api.core_v1 import Service
from kubekit.api.discovery_v1 import EndpointSlice
from kubekit.apimachinery.addresses import canonical_ip
from kubekit.apimachinery.objects import AnyObject, key_of
from kubekit.client.informer import Informer
from kubekit.component_helpers.services import service_of

_SCHEMA_VERSION = "1.1.0"


class Record(NamedTuple):
    type: str
    data: str  # as in a zone file


class _Member(NamedTuple):
    """A ready endpoint."""

    hostname: str
    address: str
    part: EndpointSlice


class Zone:
    def __init__(self, domain: str, services: Informer[Service], slices: Informer[EndpointSlice]) -> None:
        self.domain = domain
        self._services = services
        self._slices_of = slices.index(service_of)
        self._services_at = services.index(_cluster_ips)
        self._slices_at = slices.index(_addresses)

    @property
    def start_of_authority(self) -> str:
        """All but the last field, which is the time for which a "no" may be kept."""
        return f"ns.dns.{self.domain}. hostmaster.{self.domain}. 1 7200 1800 86400"

    def lookup(self, labels: Sequence[str]) -> list[Record] | None:
        """For a lower-case name without the domain. None if the name does not exist, which [] does."""
        match list(labels):
            case []:
                return [Record("NS", f"ns.dns.{self.domain}.")]
            case ["dns-version"]:
                return [Record("TXT", f'"{_SCHEMA_VERSION}"')]
            case ["ns", "dns"]:
                own = self._services.get("kube-system", "kube-dns")
                return list(map(_address_record, _cluster_ips(own) if own else ()))
            case ["svc" | "pod" | "dns"] | [_, "pod"]:
                return []
            case [namespace, "svc"]:
                return [] if self._services.in_namespace(namespace) else None
            case [dashed, _, "pod"]:
                for separator in ".", ":":
                    with contextlib.suppress(ValueError):
                        return [_address_record(str(ip_address(dashed.replace("-", separator))))]
            case [*rest, name, namespace, "svc"] if service := self._services.get(namespace, name):
                return self._below_service(service, rest)
        return None

    def names_of(self, address: str) -> list[Record]:
        names = [self._name_of(service) for service in self._services_at.get(address)]
        for key in sorted({key for part in self._slices_at.get(address) for key in service_of(part)}):
            service = self._services.objects.get(key)
            if service and not _cluster_ips(service):
                members = (member for member in self._members(service) if member.address == address)
                names += (f"{member.hostname}.{self._name_of(service)}" for member in members)
        return [Record("PTR", name) for name in sorted(set(names))]

    def _below_service(self, service: Service, labels: list[str]) -> list[Record] | None:
        if service["spec"].get("type") == "ExternalName":
            return (
                None if labels else [Record("CNAME", service["spec"]["externalName"].removesuffix(".") + ".")]
            )
        match labels:
            case []:
                addresses = _cluster_ips(service) or [member.address for member in self._members(service)]
                return [*map(_address_record, addresses), *self._locations(service)] or None
            case [protocol] if protocol.startswith("_"):
                return [] if any(self._locations(service, protocol)) else None
            case [hostname]:
                members = (member for member in self._members(service) if hostname in _host_names(member))
                return [_address_record(member.address) for member in members] or None
            case [port, protocol]:
                return list(self._locations(service, protocol, port)) or None
        return None

    def _locations(self, service: Service, protocol: str = "", port_name: str = "") -> Iterator[Record]:
        """Of every port, or of those that `_tcp` and `_http` select. A headless Service's are its pods'."""
        name = self._name_of(service)
        places: list[tuple[str, Sequence[AnyObject]]]
        if _cluster_ips(service):
            places = [(name, service["spec"].get("ports") or ())]
        else:
            places = [(f"{m.hostname}.{name}", m.part.get("ports") or ()) for m in self._members(service)]
        for host, ports in places:
            for port in ports:
                selected = protocol in ("", f"_{port['protocol'].lower()}")
                if selected and port.get("port") and port_name in ("", f"_{port.get('name') or '?'}"):
                    yield Record("SRV", f"0 {max(1, 100 // len(places))} {port['port']} {host}")

    def _members(self, service: Service) -> Iterator[_Member]:
        for part in self._slices_of.get(key_of(service)):
            for endpoint in part.get("endpoints") or ():
                if (endpoint.get("conditions") or {}).get("ready") is not False:
                    for address in _valid(endpoint["addresses"][:1]):
                        yield _Member(endpoint.get("hostname") or _dashed(address), address, part)

    def _name_of(self, service: Service) -> str:
        return f"{service['metadata']['name']}.{service['metadata']['namespace']}.svc.{self.domain}."


def _host_names(member: _Member) -> tuple[str, str]:
    return member.hostname, _dashed(member.address)


def _dashed(address: str) -> str:
    return address.replace(".", "-").replace(":", "-")


def _address_record(address: str) -> Record:
    return Record("AAAA" if ":" in address else "A", address)


def _cluster_ips(service: Service) -> list[str]:
    return _valid(service["spec"].get("clusterIPs") or [service["spec"].get("clusterIP", "")])


def _addresses(part: EndpointSlice) -> list[str]:
    return _valid([address for endpoint in part.get("endpoints") or () for address in endpoint["addresses"]])


def _valid(texts: Sequence[str]) -> list[str]:
    addresses = []
    for text in texts:
        with contextlib.suppress(ValueError):
            addresses.append(str(ip_address(canonical_ip(text))))
    return addresses
