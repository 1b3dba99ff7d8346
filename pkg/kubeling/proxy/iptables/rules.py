"""The iptables rules for one port of a Service, as text. A packet passes these chains of the nat table:

    KUBE-SERVICES or KUBE-NODEPORTS   which service port is it for?
    KUBE-FW-*                         may this source use the load balancer?
    KUBE-EXT-*                        it came to an external address: masquerade, or stay on this node
    KUBE-SVC-* or KUBE-SVL-*          choose among all endpoints, or among this node's
    KUBE-SEP-*                        rewrite the destination to that pod's address

Only a connection's first packet does. The kernel's connection tracking then treats the rest alike, and rewrites the
answers back. To *masquerade* is to rewrite the source too, so that the answer returns through this node.

The chains have upstream's names, so `iptables-save -t nat` on a node reads the same in both. Its twin is
pkg/proxy/iptables.
"""

from collections.abc import Iterator, Sequence

from kubekit.iptables.restore import comment
from kubeling.proxy.backend import digest
from kubeling.proxy.iptables.common import Rules, filter_rules, match, to_node_ports
from kubeling.proxy.model import Endpoint, ServicePort, Via
from kubeling.proxy.settings import RuleSettings

_MASQUERADE = "-j KUBE-MARK-MASQ"
_PURPOSES = {
    Via.CLUSTER_IP: " cluster IP",
    Via.LOAD_BALANCER: " loadbalancer IP",
    Via.EXTERNAL_IP: " external IP",
    Via.NODE_PORT: "",
}


def base_rules(settings: RuleSettings) -> Rules:
    """The rules that every node has, whatever its Services."""
    mark = f"{settings.mark}/{settings.mark}"
    return {
        ("nat", "KUBE-SERVICES"): to_node_ports(settings, "KUBE-NODEPORTS"),
        ("nat", "KUBE-NODEPORTS"): [],
        ("nat", "KUBE-MARK-MASQ"): [f"-j MARK --or-mark {settings.mark}"],
        ("nat", "KUBE-POSTROUTING"): [
            f"-m mark ! --mark {mark} -j RETURN",
            f"-j MARK --xor-mark {settings.mark}",  # or a tunnel's outer packet would be masqueraded too
            f"{comment('kubernetes service traffic requiring SNAT')} -j MASQUERADE --random-fully",
        ],
        ("filter", "KUBE-FORWARD"): [
            "-m conntrack --ctstate INVALID -j DROP",
            f"{comment('kubernetes forwarding rules')} -m mark --mark {mark} -j ACCEPT",
            "-m conntrack --ctstate RELATED,ESTABLISHED -j ACCEPT",
        ],
    }


def port_rules(port: ServicePort, settings: RuleSettings) -> Rules:
    """All rules of one service port. Without endpoints, it has only one that refuses connections."""
    rules = filter_rules(port, settings, honours_policies=True)
    if port.endpoints:
        _Chains(port, settings, rules).add_frontends()
    return rules


class _Chains:
    """Each method makes sure that a chain is among the rules, and returns its name."""

    def __init__(self, port: ServicePort, settings: RuleSettings, rules: Rules) -> None:
        self._port = port
        self._settings = settings
        self._rules = rules
        self._suffix = digest(port.name, port.protocol)
        self._note = comment(port.name)

    def add_frontends(self) -> None:
        port = self._port
        for frontend in port.frontends:
            if frontend.via != Via.CLUSTER_IP:
                target = self._firewall() if port.is_fenced(frontend) else self._external()
            elif port.internal_local and not port.local_endpoints:
                continue
            else:
                target = self._balancer(port.internal_local)
                self._rules["nat", target][:0] = self._masquerade_outsiders(match(port, frontend))
            chain = "KUBE-NODEPORTS" if frontend.via == Via.NODE_PORT else "KUBE-SERVICES"
            note = comment(port.name + _PURPOSES[frontend.via])
            self._rules.setdefault(("nat", chain), []).append(f"{match(port, frontend)} {note} -j {target}")

    def _masquerade_outsiders(self, destination: str) -> list[str]:
        if self._settings.masquerade_all:
            return [f"{destination} {self._note} {_MASQUERADE}"]
        if self._settings.knows_pods:
            return [f"! {self._from_pods()} {destination} {self._note} {_MASQUERADE}"]
        return []

    def _from_pods(self) -> str:
        pod_range = self._settings.pod_range
        interface = self._settings.pod_interface
        return f"-s {pod_range}" if pod_range else f"-i {interface.replace('*', '+')}"

    def _firewall(self) -> str:
        """Lets only the allowed sources on. Any other packet stays as it is, and the filter table drops it."""
        external = self._external()
        rules = [f"-s {allowed} {self._note} -j {external}" for allowed in self._port.source_ranges or ()]
        return self._add(f"KUBE-FW-{self._suffix}", rules)

    def _external(self) -> str:
        anywhere = f"-j {self._balancer(local=False)}"
        if not self._port.external_local:
            rules = [_MASQUERADE, anywhere]
        else:
            # The policy is about clients outside: this node and its pods may use any endpoint.
            rules = [f"{self._from_pods()} {anywhere}"] if self._settings.knows_pods else []
            rules += [f"-m addrtype --src-type LOCAL {action}" for action in (_MASQUERADE, anywhere)]
            rules += [f"-j {self._balancer(local=True)}"] if self._port.local_endpoints else []
        return self._add(f"KUBE-EXT-{self._suffix}", [f"{self._note} {rule}" for rule in rules])

    def _balancer(self, local: bool) -> str:
        name = f"KUBE-{'SVL' if local else 'SVC'}-{self._suffix}"
        if ("nat", name) not in self._rules:
            self._add(name, list(self._choice(self._port.local_endpoints if local else self._port.endpoints)))
        return name

    def _choice(self, endpoints: Sequence[Endpoint]) -> Iterator[str]:
        """The rules that pick one endpoint by chance, or the one that this client had before."""
        chains = [(comment(f"{self._port.name} -> {each}"), self._endpoint(each)) for each in endpoints]
        if seconds := self._port.affinity_seconds:
            for note, chain in chains:
                yield f"{note} -m recent --name {chain} --rcheck --seconds {seconds} --reap -j {chain}"
        # 1/3, then 1/2 of the rest, then all that remains: an equal share for each.
        for index, (note, chain) in enumerate(chains):
            left = len(chains) - index
            chance = f" -m statistic --mode random --probability {1 / left:.10f}" if left > 1 else ""
            yield f"{note}{chance} -j {chain}"

    def _endpoint(self, endpoint: Endpoint) -> str:
        port = self._port
        name = f"KUBE-SEP-{digest(port.name, port.protocol, endpoint)}"
        remember = f" -m recent --name {name} --set" if port.affinity_seconds else ""
        rules = [
            f"-s {endpoint.address} {self._note} {_MASQUERADE}",  # hairpin: the answer must come back here
            f"-p {port.protocol} {self._note}{remember} -j DNAT --to-destination {endpoint}",
        ]
        return self._add(name, rules)

    def _add(self, chain: str, rules: list[str]) -> str:
        self._rules["nat", chain] = rules
        return chain
