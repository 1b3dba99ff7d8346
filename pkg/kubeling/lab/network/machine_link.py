"""The one link between the machine and a lab's gateway, which is made for the first load balancer.

It carries only connections that the machine opens to a load balancer. It goes with the gateway's
namespace, and takes its address and route along, however the lab ends.
"""

import contextlib
import json
from ipaddress import IPv4Address, IPv4Network

from kubekit.apimachinery.commands import CommandError, run_command
from kubeling.lab.errors import LabError
from kubeling.lab.hosts.namespaces import NamespaceHost
from kubeling.lab.network import addresses

_INNER_END = "machine"
_LAB = IPv4Network(addresses.LAB_RANGE)


class MachineLink:
    def __init__(self, gateway: NamespaceHost) -> None:
        self._gateway = gateway
        self._range: IPv4Network | None = None

    def pool(self) -> list[str]:
        """The addresses for load balancers. The first of the range is the machine's, and the last the gateway's."""
        return [str(address) for address in self._range.hosts()][1:-1] if self._range else []

    async def open(self, near: str) -> None:
        """Takes a range that no other lab or network of the machine has: the one with `near`, if it can."""
        if self._range:
            return
        failure = f"the machine has routes for all of {_LAB}"
        for candidate in await _free_ranges(near):
            # The name is the claim: of two labs that choose the same range, only one can make the link.
            name = f"kubeling{candidate.network_address.packed[2]}"
            pair = "type", "veth", "peer", "name", _INNER_END, "netns", str(self._gateway.pid)
            try:
                await run_command("ip", "link", "add", name, *pair)
            except CommandError as error:
                failure = str(error)
                continue
            try:
                await self._configure(name, candidate)
            except BaseException:
                await self._delete()
                raise
            self._range = candidate
            return
        raise LabError(f"cannot link the machine to the load balancers: {failure}")

    async def close(self) -> None:
        """The kernel would do it too, but only some time after the lab has stopped."""
        if self._range:
            await self._delete()

    async def _delete(self) -> None:
        with contextlib.suppress(CommandError):
            await self._gateway.ip(f"link delete {_INNER_END}")

    async def _configure(self, name: str, network: IPv4Network) -> None:
        machine = network[1]
        gateway = network[-2]
        rules = [
            f"-A FORWARD -o {_INNER_END} -m conntrack ! --ctstate ESTABLISHED,RELATED -j REJECT",
            f"-A FORWARD -i {_INNER_END} ! -s {machine} -j DROP",
            f"-A FORWARD -i {_INNER_END} -m conntrack --ctstate DNAT -j ACCEPT",
            f"-A FORWARD -i {_INNER_END} ! -d {network} -j DROP",
        ]
        await self._gateway.run_on_network(
            "iptables-restore", "-w", stdin="\n".join(["*filter", *rules, "COMMIT\n"])
        )
        await self._gateway.ip(
            f"link set {_INNER_END} up", f"address add {gateway} peer {machine} dev {_INNER_END}"
        )
        outer = [
            f"link set {name} up",
            f"address add {machine} peer {gateway} dev {name}",
            f"route add {network} via {gateway}",
        ]
        await run_command("ip", "-batch", "-", stdin="\n".join(outer) + "\n")


async def _free_ranges(near: str) -> list[IPv4Network]:
    """A route wider than the lab's whole range, such as a VPN's, does not count."""
    routes = json.loads(await run_command("ip", "-4", "-json", "route", "show", "table", "all") or "[]")
    routed = [IPv4Network(route["dst"]) for route in routes if route["dst"] != "default"]
    taken = [network for network in routed if network.subnet_of(_LAB)]
    taken += [IPv4Network(addresses.UPLINK_RANGE), IPv4Network(f"{addresses.GATEWAY}/24", strict=False)]
    free = [network for network in _LAB.subnets(new_prefix=24) if not any(map(network.overlaps, taken))]
    with contextlib.suppress(ValueError):
        free.sort(key=lambda network: IPv4Address(near) not in network)
    return free
