"""Services and their EndpointSlices, reduced to what forwarding needs.

Everything that a rule is made of passes through here, and is parsed and written out again on the
way. So no back end ever sees text from the API.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache
from ipaddress import IPv4Address, ip_network
from typing import NamedTuple

from kubekit.api.core_v1 import Service, ServiceSpec
from kubekit.api.discovery_v1 import EndpointSlice
from kubekit.apimachinery.addresses import canonical_cidr, canonical_ip
from kubekit.apimachinery.objects import AnyObject, key_of

_NAME = re.compile(r"[a-z0-9-]{1,63}/[a-z0-9-]{1,63}(:[a-z0-9-]{1,63})?")
_PROTOCOLS = {"TCP": "tcp", "UDP": "udp", "SCTP": "sctp"}
_LONGEST_AFFINITY = 86400


class Via(IntEnum):
    """The ways to reach a service port. Of two claims to one address, the earlier here wins."""

    CLUSTER_IP = 0
    LOAD_BALANCER = 1
    EXTERNAL_IP = 2
    NODE_PORT = 3


class Frontend(NamedTuple):
    via: Via
    address: str  # empty for a node port
    port: int


class Endpoint(NamedTuple):
    address: str
    port: int

    def __str__(self) -> str:
        return f"{self.address}:{self.port}"


class Place(NamedTuple):
    """Where this proxy runs."""

    node: str
    zone: str = ""


@dataclass(frozen=True, slots=True)
class ServicePort:
    name: str  # namespace/name:port
    protocol: str
    frontends: tuple[Frontend, ...]
    # Where new connections go, under the Cluster and under the Local policy.
    endpoints: tuple[Endpoint, ...] = ()
    local_endpoints: tuple[Endpoint, ...] = ()
    # Where a flow that has begun may stay.
    serving: tuple[Endpoint, ...] = ()
    internal_local: bool = False
    external_local: bool = False
    affinity_seconds: int = 0
    # Who may use the load balancer's addresses; None is everyone.
    source_ranges: tuple[str, ...] | None = None
    health_check_port: int = 0
    ready_here: tuple[str, ...] = ()

    @property
    def is_external(self) -> bool:
        return any(frontend.via != Via.CLUSTER_IP for frontend in self.frontends)

    def is_fenced(self, frontend: Frontend) -> bool:
        return frontend.via == Via.LOAD_BALANCER and self.source_ranges is not None


class _Candidate(NamedTuple):
    endpoint: Endpoint
    ready: bool
    draining: bool  # terminating, and still serving
    local: bool
    hints: AnyObject


def ports_of(service: Service, slices: Sequence[EndpointSlice], place: Place) -> Iterator[ServicePort]:
    """Raises ValueError for a Service that cannot be expressed in rules."""
    spec: ServiceSpec = service["spec"]
    cluster_ips = _ipv4(spec.get("clusterIPs") or [spec.get("clusterIP", "")])
    if spec.get("type") == "ExternalName" or not cluster_ips:
        return
    balanced = spec.get("type") == "LoadBalancer"
    ingress = service.get("status", {}).get("loadBalancer", {}).get("ingress", ()) if balanced else ()
    addresses = {
        Via.CLUSTER_IP: cluster_ips,
        Via.LOAD_BALANCER: _ipv4(entry.get("ip", "") for entry in ingress if entry.get("ipMode") != "Proxy"),
        Via.EXTERNAL_IP: _ipv4(spec.get("externalIPs") or ()),
    }
    external_local = spec.get("externalTrafficPolicy") == "Local"
    health_check_port = spec.get("healthCheckNodePort") if balanced and external_local else None
    for port in spec.get("ports") or ():
        name = ":".join(filter(None, [key_of(service), port.get("name")]))
        if not _NAME.fullmatch(name) or port["protocol"] not in _PROTOCOLS:
            raise ValueError(f"the port {name!r} has an invalid name or protocol")
        frontends = [Frontend(via, ip, _port(port["port"])) for via, ips in addresses.items() for ip in ips]
        if port.get("nodePort"):
            frontends.append(Frontend(Via.NODE_PORT, "", _port(port["nodePort"])))
        candidates = _candidates(slices, port, place.node)
        local = [candidate for candidate in candidates if candidate.local]
        yield ServicePort(
            name,
            _PROTOCOLS[port["protocol"]],
            tuple(frontends),
            endpoints=_usable(_preferred(candidates, place)),
            local_endpoints=_usable(local),
            serving=tuple(candidate.endpoint for candidate in candidates),
            internal_local=spec.get("internalTrafficPolicy") == "Local",
            external_local=external_local,
            affinity_seconds=_affinity_seconds(spec),
            source_ranges=_source_ranges(spec),
            health_check_port=_port(health_check_port) if health_check_port else 0,
            ready_here=tuple(candidate.endpoint.address for candidate in local if candidate.ready),
        )


def _candidates(slices: Sequence[EndpointSlice], port: AnyObject, node: str) -> list[_Candidate]:
    """Those that can take traffic at all. One that is moving between two slices counts once."""
    found: dict[Endpoint, _Candidate] = {}
    for part in slices:
        for target in part.get("ports") or ():
            number = target.get("port") or 0
            if (target.get("name") or "") != port.get("name", "") or not 0 < number < 65536:
                continue
            if target.get("protocol", "TCP") != port["protocol"]:
                continue
            for member in part.get("endpoints") or ():
                conditions = member.get("conditions") or {}
                ready = conditions.get("ready") is not False
                draining = conditions.get("serving") is not False and bool(conditions.get("terminating"))
                address = _canonical(member["addresses"][0]) if member.get("addresses") else None
                endpoint = Endpoint(address or "", int(number))
                if address and (ready or (draining and endpoint not in found)):
                    local = member.get("nodeName") == node
                    found[endpoint] = _Candidate(endpoint, ready, draining, local, member.get("hints") or {})
    return [found[endpoint] for endpoint in sorted(found)]


def _usable(candidates: list[_Candidate]) -> tuple[Endpoint, ...]:
    """The ready ones, or as a last resort those that are draining."""
    ready = [candidate for candidate in candidates if candidate.ready]
    return tuple(candidate.endpoint for candidate in ready or candidates)


def _preferred(candidates: list[_Candidate], place: Place) -> list[_Candidate]:
    """Hints count only if every ready endpoint has some, and one of them names us."""
    ready = [candidate for candidate in candidates if candidate.ready]
    for kind, name in ("forNodes", place.node), ("forZones", place.zone):
        if all(candidate.hints.get(kind) for candidate in ready) and (
            near := [candidate for candidate in ready if {"name": name} in candidate.hints[kind]]
        ):
            return near
    return candidates


def _affinity_seconds(spec: ServiceSpec) -> int:
    if spec.get("sessionAffinity") != "ClientIP":
        return 0
    seconds = spec.get("sessionAffinityConfig", {}).get("clientIP", {}).get("timeoutSeconds", 10800)
    return max(1, min(int(seconds), _LONGEST_AFFINITY))


def _source_ranges(spec: ServiceSpec) -> tuple[str, ...] | None:
    given = [ip_network(canonical_cidr(text)) for text in spec.get("loadBalancerSourceRanges") or ()]
    return tuple(str(network) for network in given if network.version == 4) if given else None


def _port(number: int) -> int:
    if not 0 < number < 65536:
        raise ValueError(f"{number!r} is not a port")
    return int(number)


def _ipv4(texts: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, map(_canonical, texts))))


@lru_cache(maxsize=65536)
def _canonical(text: str) -> str | None:
    try:
        return str(IPv4Address(canonical_ip(text)))
    except ValueError:
        return None
