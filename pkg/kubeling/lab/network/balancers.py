"""The gateway's load balancers.

The gateway marks each new connection to a balancer's address with the number of a healthy node, and routes
by that mark. It rewrites nothing, so a connection stays with its node, and the node sees the real client.
kube-ingress's balancers differ. No kube-proxy runs on the control planes, so there the gateway itself rewrites
the destination.
"""

import asyncio
import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from ipaddress import IPv4Address

from kubekit.apimachinery import clock
from kubekit.apimachinery.commands import CommandError
from kubekit.apimachinery.klog import get_logger
from kubekit.apimachinery.tasks import gather_all
from kubeling.lab.errors import LabError
from kubeling.lab.hosts.namespaces import NamespaceHost
from kubeling.lab.network import addresses
from kubeling.lab.network.machine_link import MachineLink
from kubeling.lab.network.relay import connect_from

log = get_logger(__name__)

_CHECK_SECONDS = 1
# A node's mark, which is also its routing table, is the last byte of its address plus this.
_FIRST_MARK = 1000
# A client on the hosts' own network is hidden, or the answer would go to it directly, past the gateway.
_REWRITES = f"""
add table ip balancers
flush table ip balancers
table ip balancers {{
    chain prerouting {{
        type nat hook prerouting priority dstnat
        %s
    }}
    chain postrouting {{
        type nat hook postrouting priority srcnat
        ct status dnat ip saddr {addresses.HOST_RANGE} masquerade
    }}
}}
"""


def _mark_of(host: str) -> int:
    return _FIRST_MARK + IPv4Address(host).packed[-1]


@dataclass
class Balancer:
    hosts: list[str]  # by address
    health_check_port: int
    sticky: bool
    # For one that leads to the control planes: by its own port, theirs.
    ports: dict[int, int] = field(default_factory=dict)
    address: str = ""
    healthy: list[str] = field(default_factory=list)

    @property
    def targets(self) -> list[str]:
        """With no healthy host any will do: it may at least refuse the connection."""
        return (self.healthy or self.hosts)[: 1 if self.sticky else None]

    @property
    def marks(self) -> list[int]:
        return [] if self.ports else list(map(_mark_of, self.targets))

    def rewrites(self) -> Iterator[str]:
        """For nft."""
        for port, target_port in self.ports.items():
            for index, host in enumerate(self.targets):
                its_turn = f"numgen random mod {len(self.targets) - index} 0"
                yield f"ip daddr {self.address} tcp dport {port} {its_turn} dnat to {host}:{target_port}"

    def rules(self) -> Iterator[str]:
        unmarked = f"-A PREROUTING -d {self.address} -m connmark --mark 0"
        for index, mark in enumerate(self.marks):
            share = 1 / (len(self.marks) - index)
            yield f"{unmarked} -m statistic --mode random --probability {share:.10f} -j CONNMARK --set-mark {mark}"
        yield f"-A PREROUTING -d {self.address} -j CONNMARK --restore-mark"


class Balancers:
    def __init__(self, gateway: NamespaceHost) -> None:
        self.link = MachineLink(gateway)
        self._gateway = gateway
        self._balancers: dict[str, Balancer] = {}
        # What the gateway has now: the marks for each address, and the marks that have a routing table.
        self._written: dict[str, list[int]] = {}
        self._routed: set[int] = set()
        self._rewrites: list[str] = []
        self._lock = asyncio.Lock()
        self._wake = asyncio.Event()

    def names(self) -> list[str]:
        return list(self._balancers)

    async def ensure(self, name: str, balancer: Balancer, required_address: str, last_address: str) -> str:
        await self._check([balancer])
        async with self._lock:
            await self.link.open(near=required_address or last_address)
            balancer.address = self._address_for(name, required_address, last_address)
            self._balancers[name] = balancer
            await self._write()
        self._wake.set()
        return balancer.address

    async def delete(self, name: str) -> None:
        async with self._lock:
            self._balancers.pop(name, None)
            await self._write()

    async def run(self) -> None:
        while True:
            await clock.wait(self._wake, _CHECK_SECONDS if self._balancers else None)
            await self._check(list(self._balancers.values()))
            try:
                async with self._lock:
                    await self._write()
            except CommandError as error:
                log.error("Could not update the load balancers", error)

    def _address_for(self, name: str, required: str, last: str) -> str:
        taken = {other.address for key, other in self._balancers.items() if key != name}
        pool = self.link.pool()
        free = [address for address in pool if address not in taken]
        if required and required not in free:
            raise LabError(f"loadBalancerIP {required} is not a free address from {pool[0]} to {pool[-1]}")
        if not free:
            raise LabError(f"all {len(pool)} addresses for load balancers are in use")
        own = self._balancers[name].address if name in self._balancers else ""
        return next(address for address in (required, own, last, free[0]) if address in free)

    async def _check(self, balancers: list[Balancer]) -> None:
        targets = list({(host, each.health_check_port) for each in balancers for host in each.hosts})
        verdicts = dict(zip(targets, await gather_all(map(self._is_healthy, targets)), strict=True))
        for each in balancers:
            each.healthy = [host for host in each.hosts if verdicts[host, each.health_check_port]]

    async def _is_healthy(self, target: tuple[str, int]) -> bool:
        loop = asyncio.get_running_loop()
        with contextlib.suppress(OSError), await connect_from(self._gateway, target) as connection:
            async with asyncio.timeout(_CHECK_SECONDS):
                await loop.sock_sendall(connection, b"GET /healthz HTTP/1.0\r\n\r\n")
                return (await loop.sock_recv(connection, 4096)).split()[1:2] == [b"200"]
        return False

    async def _write(self) -> None:
        await self._write_marks([each for each in self._balancers.values() if not each.ports])
        rewrites = [rule for each in self._balancers.values() for rule in each.rewrites()]
        if rewrites != self._rewrites:
            await self._gateway.run_on_network("nft", "-f", "-", stdin=_REWRITES % "\n".join(rewrites))
            self._rewrites = rewrites

    async def _write_marks(self, balancers: list[Balancer]) -> None:
        wanted = {balancer.address: balancer.marks for balancer in balancers}
        if wanted == self._written:
            return
        for host in (host for balancer in balancers for host in balancer.hosts):
            if (mark := _mark_of(host)) not in self._routed:
                await self._gateway.ip(
                    f"route replace default via {host} table {mark}",
                    f"rule add fwmark {mark} table {mark}",
                )
                self._routed.add(mark)
        rules = [rule for balancer in balancers for rule in balancer.rules()]
        await self._gateway.run_on_network(
            "iptables-restore", "-w", stdin="\n".join(["*mangle", *rules, "COMMIT\n"])
        )
        before = self._written
        self._written = wanted
        # A TCP client notices that its node has gone; a UDP flow would go there for ever.
        for address, marks in before.items():
            for mark in set(marks) - set(wanted.get(address, ())):
                with contextlib.suppress(CommandError):  # there was none
                    selection = "-p", "udp", "-d", str(IPv4Address(address)), "--mark", str(mark)
                    await self._gateway.run_on_network("conntrack", "-D", *selection)
