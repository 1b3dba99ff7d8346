"""Forgetting the UDP flows that lead to the wrong place.

The kernel chooses an endpoint for a flow's first packet, and keeps to it while packets keep coming. UDP
has no reset to end a flow whose endpoint has gone, or that began before the Service had one.
"""

import re
import socket
from collections.abc import Callable, Mapping

from kubekit.apimachinery.commands import CommandError, run_command
from kubeling.proxy.model import Endpoint, ServicePort
from kubeling.proxy.table import Changes

# Where a flow was sent to, and where its answers come from.
_FLOW = re.compile(r"dst=(\S+) sport=\d+ dport=(\d+) .*?src=(\S+) dst=\S+ sport=(\d+)")


class FlowCleaner:
    def __init__(
        self, ports: Mapping[str, ServicePort], may_answer: Callable[[ServicePort, Endpoint], bool]
    ) -> None:
        self._ports = ports
        self._may_answer = may_answer
        # By name: the addresses of each UDP service port. A node port has none but its number.
        self._frontends: dict[str, set[Endpoint]] = {}
        self._suspect: set[Endpoint] = set()

    def note(self, changes: Changes) -> bool:
        """Call once the rules have changed. Returns whether there is anything to clean."""
        for name, port in changes.items():
            self._suspect |= self._frontends.pop(name, set())
            if port and port.protocol == "udp":
                self._frontends[name] = {Endpoint(address, number) for _, address, number in port.frontends}
                self._suspect |= self._frontends[name]
        return bool(self._suspect)

    async def clean(self) -> None:
        suspect = self._suspect
        self._suspect = set()
        try:
            listing = await run_command("conntrack", "-L", "-f", "ipv4", "-p", "udp")
            for target, source in self.stale_flows(listing, suspect):
                await _forget(target, source)
        except CommandError:
            self._suspect |= suspect
            raise

    def stale_flows(self, listing: str, suspect: set[Endpoint]) -> list[tuple[Endpoint, Endpoint]]:
        owners = {each: self._ports.get(name) for name, own in self._frontends.items() for each in own}
        stale = []
        for address, number, source_address, source_number in set(_FLOW.findall(listing)):
            target = Endpoint(address, int(number))
            source = Endpoint(source_address, int(source_number))
            frontend = target if target in suspect or target in owners else Endpoint("", target.port)
            if frontend in suspect and (frontend.address or _is_ours(address)):
                port = owners.get(frontend)
                if not (port and self._may_answer(port, source)):
                    stale.append((target, source))
        return stale


def _is_ours(address: str) -> bool:
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        try:
            probe.bind((address, 0))
        except OSError:
            return False
    return True


async def _forget(target: Endpoint, source: Endpoint) -> None:
    sent_to = "--orig-dst", target.address, "--orig-port-dst", str(target.port)
    answered_by = "--reply-src", source.address, "--reply-port-src", str(source.port)
    try:
        await run_command("conntrack", "-D", "-p", "udp", *sent_to, *answered_by)
    except CommandError as error:
        if " 0 flow entries" not in str(error):
            raise
