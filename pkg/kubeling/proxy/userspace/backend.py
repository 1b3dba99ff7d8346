"""A portal for each service port that has endpoints, and the iptables rules that lead to it."""

import asyncio

from kubekit.apimachinery.klog import get_logger
from kubekit.apimachinery.tasks import Job, unwrapped_group
from kubekit.component_helpers.policy_table import RELAYED
from kubekit.iptables.restore import comment
from kubeling.proxy.iptables.common import (
    Rules,
    base_filter_rules,
    filter_rules,
    match,
    reject,
    to_node_ports,
)
from kubeling.proxy.iptables.tables import Tables
from kubeling.proxy.model import Endpoint, ServicePort
from kubeling.proxy.settings import RuleSettings
from kubeling.proxy.table import Changes
from kubeling.proxy.userspace.balancer import RoundRobin
from kubeling.proxy.userspace.tcp import TcpPortal
from kubeling.proxy.userspace.udp import UdpPortal

log = get_logger(__name__)
Portal = TcpPortal | UdpPortal


class UserspaceBackend(Tables):
    def __init__(self, settings: RuleSettings, udp_idle_seconds: float) -> None:
        own: Rules = {
            ("nat", "KUBE-PORTALS"): to_node_ports(settings, "KUBE-PORTALS-NODEPORTS"),
            ("nat", "KUBE-PORTALS-NODEPORTS"): [],
            ("filter", "KUBE-PORTALS-GUARD"): [],
        }
        super().__init__(own | base_filter_rules(settings))
        self._settings = settings
        self._udp_idle_seconds = udp_idle_seconds
        self._portals: dict[str, Portal] = {}
        # Bounded by the limit on descriptors.
        self._accepted: asyncio.Queue[Job] = asyncio.Queue()

    def record(self, changes: Changes) -> None:
        for name, port in changes.items():
            portal = self._portals.get(name)
            if portal and not (port and port.endpoints and port.protocol == portal.balancer.port.protocol):
                self._portals.pop(name).close()
            self.set_rules(name, self._open(port) if port else {})

    def may_answer(self, port: ServicePort, source: Endpoint) -> bool:
        portal = self._portals.get(port.name)
        return portal is not None and source.port == portal.number

    async def run(self) -> None:
        async with unwrapped_group() as connections:
            while True:
                connections.create_task(await self._accepted.get())

    def _open(self, port: ServicePort) -> Rules:
        rules = filter_rules(port, self._settings, honours_policies=False)
        if not port.endpoints:
            return rules
        if portal := self._portals.get(port.name):
            portal.balancer.port = port
            portal.endpoints_changed()
        else:
            try:
                portal = self._portals[port.name] = self._new_portal(port)
            except OSError as error:
                log.error("Could not proxy a service port", error, service=port.name)
                return rules
        return rules | _redirections(port, portal.number)

    def _new_portal(self, port: ServicePort) -> Portal:
        if port.internal_local or port.external_local:
            log.warning("Traffic policies have no effect in the userspace mode", service=port.name)
        balancer = RoundRobin(port)
        if port.protocol == "sctp":
            raise OSError("the userspace mode does not carry SCTP")
        if port.protocol == "udp":
            return UdpPortal(balancer, self._udp_idle_seconds)
        return TcpPortal(balancer, self._accepted.put_nowait)


def _redirections(port: ServicePort, number: int) -> Rules:
    note = comment(port.name)
    # The portal listens on every address, and is only for those who were redirected to it.
    direct = f"-p {port.protocol} --dport {number} -m conntrack ! --ctstate DNAT"
    guard = [
        f"{direct} {note} {reject(port.protocol)}",
        # NetworkPolicies then judge the way on to the endpoint, and not this way to the node.
        f"-p {port.protocol} --dport {number} {note} -j MARK --or-mark {RELAYED:#x}",
    ]
    rules: Rules = {("filter", "KUBE-PORTALS-GUARD"): guard}
    for frontend in port.frontends:
        chain = "KUBE-PORTALS" if frontend.address else "KUBE-PORTALS-NODEPORTS"
        sources = (
            [f"-s {allowed} " for allowed in port.source_ranges or ()] if port.is_fenced(frontend) else [""]
        )
        rules.setdefault(("nat", chain), []).extend(
            f"{source}{match(port, frontend)} {note} -j REDIRECT --to-ports {number}" for source in sources
        )
    return rules
