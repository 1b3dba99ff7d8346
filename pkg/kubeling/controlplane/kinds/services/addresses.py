"""Gives each Service the cluster IP and the node ports that its type calls for."""

import contextlib
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass, field
from ipaddress import IPv4Address, ip_address

from kubekit.api.core_v1 import Service, ServiceSpec
from kubekit.api.resources import IP_ADDRESSES, SERVICES
from kubekit.apimachinery.addresses import canonical_ip
from kubekit.apimachinery.errors import InternalError, Invalid, StatusError
from kubekit.apimachinery.field_errors import invalid
from kubekit.apimachinery.objects import AnyObject, join_key, key_of
from kubekit.apiserver.admission import Write
from kubekit.apiserver.storage.filter import Filter
from kubekit.apiserver.storage.mirror import collection_name
from kubekit.apiserver.storage.store import Stale
from kubeling.controlplane.allocation import Pool
from kubeling.controlplane.context import ControlPlane

_LAST_PORT = 65535


def needs_node_ports(spec: ServiceSpec) -> bool:
    return spec["type"] in ("NodePort", "LoadBalancer")


def needs_health_check_port(spec: ServiceSpec) -> bool:
    return spec["type"] == "LoadBalancer" and spec.get("externalTrafficPolicy") == "Local"


@dataclass
class _Attempt:
    write: Write
    owner: str
    claimed: list[tuple[Pool, str]] = field(default_factory=list)

    async def claim(self, pool: Pool, value: str) -> bool:
        won = await pool.claim(value, self.owner, self.write.dry_run)
        self.claimed += [(pool, value)] if won else []
        return won

    async def claim_any(self, pool: Pool, what: str) -> str:
        value = await pool.claim_any(self.owner, self.write.dry_run)
        if value is None:
            raise InternalError(f"Internal error occurred: failed to allocate a {what}: range is full")
        self.claimed.append((pool, value))
        return value

    def refusal(self, path: str, value: object, detail: str) -> Invalid:
        return Invalid.of("", "Service", self.write.name, [invalid(path, value, detail)])


class ServiceAddresses:
    def __init__(self, plane: ControlPlane) -> None:
        self._cache = plane.api.cache
        self._network = plane.settings.service_range
        # The first address is kept for the `kubernetes` Service.
        hosts = range(int(self._network[2]), int(self._network[-1]))
        ports = plane.settings.node_port_range
        self._ips = Pool(
            self._cache,
            collection_name(IP_ADDRESSES.group, IP_ADDRESSES.plural),
            IP_ADDRESSES.kind,
            IP_ADDRESSES.api_version,
            hosts,
            lambda number: str(IPv4Address(number)),
            reserved=min(max(16, len(hosts) // 16), 256),
        )
        self._ports = Pool(
            self._cache,
            "kubeling/nodeports",
            "NodePort",
            "kubeling/v1",
            ports,
            str,
            reserved=min(max(16, len(ports) // 32), 128),
        )

    @contextlib.asynccontextmanager
    async def claims(self, write: Write) -> AsyncIterator[None]:
        attempt = _Attempt(write, join_key(write.namespace, write.name))
        try:
            if write.new:
                await self._assign_ip(attempt)
                await self._assign_ports(attempt)
            yield
        except (StatusError, Stale) as error:
            # When etcd gave no answer the Service may exist, so its claims stay for `repair` to judge.
            if isinstance(error, Stale) or error.code <= 500:
                await self._release(attempt, attempt.claimed)
            raise
        kept = list(self._held_by(write.new))
        await self._release(attempt, [held for held in self._held_by(write.old) if held not in kept])

    async def repair(self) -> None:
        collection = collection_name("", SERVICES.plural)
        services = [entry.decode() for entry in self._cache.collection(collection).select(Filter())]
        # We cannot tell what these hold, and they may be mended: their claims stay.
        store = self._cache.store
        unknown = {
            join_key(key.namespace, key.name)
            for key in (*store.damaged, *store.unreadable)
            if key.collection == collection
        }
        for pool in self._ips, self._ports:
            held = ((service, *claim) for service in services for claim in self._held_by(service))
            await pool.repair(
                {value: key_of(service) for service, its, value in held if its is pool}, unknown
            )

    def _held_by(self, service: AnyObject | None) -> Iterator[tuple[Pool, str]]:
        spec = service.get("spec", {}) if service else {}
        if spec.get("clusterIP", "None") != "None":
            yield self._ips, canonical_ip(spec["clusterIP"])
        numbers = {port.get("nodePort") for port in spec.get("ports", ())} | {spec.get("healthCheckNodePort")}
        yield from ((self._ports, str(number)) for number in sorted(filter(None, numbers)))

    @staticmethod
    async def _release(attempt: _Attempt, claims: list[tuple[Pool, str]]) -> None:
        for pool, value in () if attempt.write.dry_run else claims:
            with contextlib.suppress(StatusError):  # left for `repair`
                await pool.release(value, attempt.owner)

    async def _assign_ip(self, attempt: _Attempt) -> None:
        spec: ServiceSpec = attempt.write.new["spec"]
        asked = spec.get("clusterIP")
        if spec["type"] == "ExternalName" or asked == "None":
            return
        if asked is None:
            spec["clusterIP"] = await attempt.claim_any(self._ips, "serviceIP")
            spec["clusterIPs"] = [spec["clusterIP"]]
        elif (self._ips, asked := canonical_ip(asked)) not in self._held_by(attempt.write.old):
            address = ip_address(asked)
            network = self._network
            if address not in network or address in (network[0], network[-1]):
                problem = f"the provided IP ({asked}) is not in the valid range. The range of valid IPs is {network}"
            elif not attempt.write.dry_run and not await attempt.claim(
                self._ips, asked
            ):  # a dry run does not look
                problem = "provided IP is already allocated"
            else:
                return
            raise attempt.refusal("spec.clusterIPs", [asked], f"failed to allocate IP {asked}: {problem}")

    async def _assign_ports(self, attempt: _Attempt) -> None:
        service: Service = attempt.write.new
        spec = service["spec"]
        if not needs_node_ports(spec):
            return
        ports = spec.get("ports", [])
        for index, port in enumerate(ports):
            if "nodePort" in port:
                await self._claim_port(attempt, f"spec.ports[{index}].nodePort", port["nodePort"])
        if "healthCheckNodePort" in spec:
            await self._claim_port(attempt, "spec.healthCheckNodePort", spec["healthCheckNodePort"])
        elif needs_health_check_port(spec):
            spec["healthCheckNodePort"] = int(await attempt.claim_any(self._ports, "nodePort"))
        if spec.get("allocateLoadBalancerNodePorts", True):
            # The TCP and the UDP side of one port share their node port.
            shared = {port["port"]: port["nodePort"] for port in ports if "nodePort" in port}
            for port in ports:
                if port["port"] not in shared:
                    shared[port["port"]] = int(await attempt.claim_any(self._ports, "nodePort"))
                port.setdefault("nodePort", shared[port["port"]])

    async def _claim_port(self, attempt: _Attempt, path: str, number: int) -> None:
        if (self._ports, str(number)) in (*self._held_by(attempt.write.old), *attempt.claimed):
            return
        allowed = self._ports.numbers
        # As upstream, a dry run does not look at the range. But it needs the next port for a health check.
        spec = attempt.write.new["spec"]
        needs_next = needs_health_check_port(spec) and "healthCheckNodePort" not in spec
        if number not in allowed and ((needs_next and number >= _LAST_PORT) or not attempt.write.dry_run):
            detail = f"provided port is not in the valid range. The range of valid ports is {allowed[0]}-{allowed[-1]}"
            raise attempt.refusal(path, number, detail)
        if not await attempt.claim(self._ports, str(number)):
            raise attempt.refusal(path, number, "provided port is already allocated")
