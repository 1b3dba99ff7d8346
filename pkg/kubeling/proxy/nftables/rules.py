"""The nftables objects for a service port.

One lookup in a verdict map takes a packet to its service port's chain, however many there are. That
chain has a rule for each endpoint, and no map of its own: the kernel finds a table's sets by walking a
list, so a set for each service would make every change slow.
"""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from kubeling.proxy.backend import digest
from kubeling.proxy.model import Endpoint, Frontend, ServicePort, Via
from kubeling.proxy.settings import RuleSettings


class Part(NamedTuple):
    """Its lines are a chain's rules, a set's or map's declaration, or an element's value if it has one."""

    kind: Literal["set", "map", "chain", "element"]
    name: str
    key: str = ""  # of an element


Parts = dict[Part, list[str]]

_DESTINATION = "ip daddr . meta l4proto . th dport"
_PORT = "meta l4proto . th dport"
_MASQUERADE = "jump mark-for-masquerade"
# A filter chain's priority puts it after the destination has been rewritten.
HOOKS = {
    "nat-prerouting": "type nat hook prerouting priority -100",
    "nat-output": "type nat hook output priority -100",
    "nat-postrouting": "type nat hook postrouting priority 100",
    "filter-input": "type filter hook input priority 0",
    "filter-forward": "type filter hook forward priority 0",
    "filter-output": "type filter hook output priority 0",
}


def base_parts(settings: RuleSettings) -> Parts:
    ranges = [f"ip daddr {network} " for network in settings.node_port_ranges] or [""]
    to_node = [f"{within}ip daddr != 127.0.0.0/8 fib daddr type local {_PORT}" for within in ranges]
    refuse = f"ct state new {_DESTINATION} @no-endpoint-services goto refuse"
    chains = {
        "nat-prerouting": ["jump services"],
        "nat-output": ["jump services"],
        "services": [
            f"{_DESTINATION} vmap @service-ips",
            *(f"{it} vmap @service-nodeports" for it in to_node),
        ],
        "mark-for-masquerade": [f"meta mark set meta mark | {settings.mark}"],
        "nat-postrouting": [
            f"meta mark & {settings.mark} != 0 meta mark set meta mark ^ {settings.mark} masquerade fully-random",
            "ct status dnat ip saddr . ip daddr @hairpins masquerade fully-random",
        ],
        "filter-input": [
            refuse,
            *(f"ct state new {it} @no-endpoint-nodeports goto refuse" for it in to_node),
        ],
        "filter-forward": [refuse],
        "filter-output": [refuse],
        # ICMP errors are rate-limited, so only a reset refuses every connection at once.
        "refuse": ["meta l4proto tcp reject with tcp reset", "reject"],
    }
    return {
        Part("map", "service-ips"): ["type ipv4_addr . inet_proto . inet_service : verdict"],
        Part("map", "service-nodeports"): ["type inet_proto . inet_service : verdict"],
        Part("set", "no-endpoint-services"): ["type ipv4_addr . inet_proto . inet_service"],
        Part("set", "no-endpoint-nodeports"): ["type inet_proto . inet_service"],
        Part("set", "hairpins"): ["type ipv4_addr . ipv4_addr"],
        **{Part("chain", name): rules for name, rules in chains.items()},
    }


def port_parts(port: ServicePort, settings: RuleSettings) -> Parts:
    builder = _Builder(port, settings)
    for frontend in port.frontends:
        builder.add_frontend(frontend)
    return builder.parts


class _Builder:
    """Each private method makes sure that a chain or set is among the parts, and returns its name."""

    def __init__(self, port: ServicePort, settings: RuleSettings) -> None:
        self.parts: Parts = {}
        self._port = port
        self._settings = settings
        self._suffix = f"{port.name.replace(':', '/')}/{port.protocol}"

    def add_frontend(self, frontend: Frontend) -> None:
        port = self._port
        key = " . ".join(filter(None, [frontend.address, port.protocol, str(frontend.port)]))
        if not port.endpoints:
            self.parts[
                Part("element", f"no-endpoint-{'services' if frontend.address else 'nodeports'}", key)
            ] = []
            return
        if frontend.via == Via.CLUSTER_IP:
            target = self._balancer(port.internal_local)
            self.parts[Part("chain", target)][:0] = self._masquerade_outsiders(frontend.address)
        else:
            target = self._firewall() if port.is_fenced(frontend) else self._external()
        lookup = "service-ips" if frontend.address else "service-nodeports"
        self.parts[Part("element", lookup, key)] = [f"goto {target}"]

    def _masquerade_outsiders(self, cluster_ip: str) -> list[str]:
        if self._settings.masquerade_all:
            return [f"ip daddr {cluster_ip} {_MASQUERADE}"]
        return (
            [f"ip daddr {cluster_ip} {self._from_pods('!= ')} {_MASQUERADE}"]
            if self._settings.knows_pods
            else []
        )

    def _from_pods(self, negation: str = "") -> str:
        pod_range = self._settings.pod_range
        interface = self._settings.pod_interface
        return f"ip saddr {negation}{pod_range}" if pod_range else f'iifname {negation}"{interface}"'

    def _firewall(self) -> str:
        external = self._external()
        allowed = [f"ip saddr {network} goto {external}" for network in self._port.source_ranges or ()]
        return self._chain("firewall", [*allowed, "drop"])

    def _external(self) -> str:
        anywhere = f"goto {self._balancer(local=False)}"
        if not self._port.external_local:
            return self._chain("external", [_MASQUERADE, anywhere])
        # The policy is about clients outside: this node and its pods may use any endpoint.
        rules = [f"{self._from_pods()} {anywhere}"] if self._settings.knows_pods else []
        rules += [f"fib saddr type local {action}" for action in (_MASQUERADE, anywhere)]
        return self._chain("external", [*rules, f"goto {self._balancer(local=True)}"])

    def _balancer(self, local: bool) -> str:
        role, endpoints = (
            ("local", self._port.local_endpoints) if local else ("service", self._port.endpoints)
        )
        name = f"{role}-{self._suffix}"
        return name if Part("chain", name) in self.parts else self._chain(role, list(self._choice(endpoints)))

    def _choice(self, endpoints: Sequence[Endpoint]) -> Iterator[str]:
        port = self._port
        actions = []
        for endpoint in endpoints:
            self.parts[Part("element", "hairpins", f"{endpoint.address} . {endpoint.address}")] = []
            actions.append(f"meta l4proto {port.protocol} dnat to {endpoint}")
        last_resort = actions[-1] if actions else "drop"
        if port.affinity_seconds:
            for index, clients in enumerate(map(self._clients_of, endpoints)):
                actions[index] = f"update @{clients} {{ ip saddr }} {actions[index]}"
                yield f"ip saddr @{clients} {actions[index]}"
        # 1 in 3, then 1 in 2 of the rest, then all that remains: an equal share for each.
        for index, action in enumerate(actions):
            left = len(actions) - index
            yield f"numgen random mod {left} == 0 {action}" if left > 1 else action
        if port.affinity_seconds or not endpoints:  # a rule does not match if its set is full
            yield last_resort

    def _clients_of(self, endpoint: Endpoint) -> str:
        """A set cannot change its timeout, so that is part of its name."""
        seconds = self._port.affinity_seconds
        name = f"affinity-{digest(self._suffix, '/', endpoint)}-{seconds}"
        self.parts[Part("set", name)] = [f"type ipv4_addr; flags dynamic, timeout; timeout {seconds}s"]
        return name

    def _chain(self, role: str, rules: list[str]) -> str:
        name = f"{role}-{self._suffix}"
        self.parts[Part("chain", name)] = rules
        return name
