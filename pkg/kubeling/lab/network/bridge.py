"""The lab's network: a bridge in a gateway host, and from there an optional way out.

Nothing here touches the machine's own links, routes or firewall. The way out is slirp4netns,
which turns the lab's packets into ordinary sockets of an ordinary process.
"""

import asyncio
import ipaddress
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO
from urllib.parse import urlsplit

from kubeling.lab.errors import LabError
from kubeling.lab.hosts.namespaces import Child, Host, NamespaceHost
from kubeling.lab.network import addresses
from kubeling.lab.network.relay import Address

BRIDGE = "lab0"
_UPLINK = "uplink"
FORWARDING = {"ipv4/ip_forward": 1, "ipv4/conf/all/send_redirects": 0, "ipv4/conf/default/send_redirects": 0}
_GATEWAY_SYSCTLS = FORWARDING | {"bridge/bridge-nf-call-iptables": 0}
_FIRST_PROXY_PORT = 3128


class Network:
    def __init__(self, own_cgroups: Sequence[Path]) -> None:
        self.cgroups = own_cgroups
        self.gateway = NamespaceHost("gateway", _GATEWAY_SYSCTLS, own_cgroups)

    async def start(self) -> None:
        await self.gateway.ip(
            "link set lo up",
            f"link add {BRIDGE} address 02:00:00:00:00:01 up type bridge",
            f"address add {addresses.GATEWAY}/{addresses.HOST_PREFIX_LENGTH} dev {BRIDGE}",
            # So that a packet for the lab's own ranges never takes the way out.
            *(f"route add unreachable {own}" for own in addresses.OWN_RANGES),
        )

    async def attach(self, host: NamespaceHost, address: str) -> None:
        # A fixed hardware address keeps its neighbours' ARP entries true across a restart.
        hardware = "02:00:" + ipaddress.IPv4Address(address).packed.hex(":")
        await self.gateway.ip(
            f"link add {host.name} up master {BRIDGE} type veth peer name eth0 address {hardware} netns {host.pid}"
        )
        await host.ip(
            "link set lo up",
            "link set eth0 up",
            f"address add {address}/{addresses.HOST_PREFIX_LENGTH} dev eth0",
            f"route add default via {addresses.GATEWAY}",
        )

    async def detach(self, host: NamespaceHost) -> None:
        await self.gateway.ip(f"link delete {host.name}")

    async def set_partitioned(self, host: NamespaceHost, partitioned: bool) -> None:
        """The link stays up, so the host's packets vanish as they would in a real partition."""
        await self.gateway.ip(f"link set {host.name} " + ("nomaster" if partitioned else f"master {BRIDGE}"))

    async def open_uplink(self, log: IO[bytes]) -> Child:
        ready, signal_ready = os.pipe()
        options = [
            "--configure",
            "--disable-host-loopback",
            f"--cidr={addresses.UPLINK_RANGE}",
            f"--ready-fd={signal_ready}",
        ]
        slirp = Host(self.cgroups).spawn(
            ["slirp4netns", *options, str(self.gateway.pid), _UPLINK], log, descriptors=[signal_ready]
        )
        os.close(signal_ready)
        with os.fdopen(ready, "rb") as pipe:
            if not await asyncio.to_thread(pipe.read, 1):
                raise LabError(
                    f"slirp4netns did not start (see {log.name}); a lab with --isolated does not need it"
                )
        await self.gateway.run_on_network(
            "iptables", "-t", "nat", "-A", "POSTROUTING", "-o", _UPLINK, "-j", "MASQUERADE"
        )
        return slirp


class ProxySettings:
    """The user's HTTP proxy, as nodes must use it. One on the machine's loopback is relayed by the gateway."""

    def __init__(self) -> None:
        self.environment: dict[str, str] = {}
        self.relays: dict[Address, Address] = {}  # from the machine's address to the gateway's
        for name, url in _proxy_variables():
            self.environment[name] = self._as_seen_from_nodes(name, url)
        if self.environment:
            own = os.environ.get("NO_PROXY") or os.environ.get("no_proxy") or ""
            self.environment["NO_PROXY"] = ",".join(filter(None, [own, *addresses.OWN_RANGES]))

    def _as_seen_from_nodes(self, name: str, url: str) -> str:
        try:
            parts = urlsplit(url if "://" in url else f"http://{url}")
            host = parts.hostname or ""
            port = parts.port or 80
        except ValueError:
            raise LabError(f"{name} is not a URL; correct or unset it") from None
        if host != "localhost" and not host.startswith("127."):
            return url
        local = "127.0.0.1" if host == "localhost" else host, port
        relayed = self.relays.setdefault(local, (addresses.GATEWAY, _FIRST_PROXY_PORT + len(self.relays)))
        login, at, _ = parts.netloc.rpartition("@")
        return parts._replace(netloc=f"{login}{at}{relayed[0]}:{relayed[1]}").geturl()


def _proxy_variables() -> Iterator[tuple[str, str]]:
    for name in "HTTP_PROXY", "HTTPS_PROXY":
        if url := os.environ.get(name) or os.environ.get(name.lower()):
            yield name, url
