"""Policies as nftables rules. These are pure functions.

A selector becomes a set of addresses, so a pod that comes or goes changes no rule. A connection's first
packet passes three base chains in turn, and any of them can drop it:

1. The *door* drops what comes from or goes to a link whose pod we have not *admitted* yet. A new pod has a
   new link, so it is cut off until its rules are in place, whoever had its address before.
2. `egress` looks for a rule that lets the source out, if a policy isolates it.
3. `ingress` does the same for the destination.

Each node asks both questions, also for the end that is on another node. So a node whose agent is down, and
which takes a reused address for its former owner, is covered by the other.
"""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from ipaddress import IPv4Network, collapse_addresses

from kubekit.component_helpers.network_policy import Block, Direction, Party, PodGroup, Policy, Ports, Rule
from kubekit.component_helpers.policy_table import POD_LINKS, RELAYED, as_priority
from kubeling.network_policy.parties import StandIns
from kubeling.network_policy.sandboxes import Sandbox
from kubeling.network_policy.table import Chain, Elements

ADMITTED = "admitted"
# By direction: where a packet has the address of the isolated pod, and where that of its peer.
_OWN_END: Mapping[Direction, str] = {"Ingress": "ip daddr", "Egress": "ip saddr"}
_PEERS_END: Mapping[Direction, str] = {"Ingress": "ip saddr", "Egress": "ip daddr"}
_IS_RELAYED = f"meta mark & {RELAYED} != 0"
# Takes the place of a client that kube-proxy hides from us. Only a rule for everyone lets it in.
_NOBODY = "0.0.0.0"


@dataclass
class Compiled:
    """One policy's chains, and the sets that they need."""

    policy: Policy
    chains: dict[str, Chain] = field(default_factory=dict)
    # By direction: the rule that leads its pods' packets to its chain.
    jumps: dict[Direction, str] = field(default_factory=dict)
    groups: dict[str, PodGroup] = field(default_factory=dict)
    named_ports: dict[str, Ports] = field(default_factory=dict)


def compile_policy(policy: Policy, stand_ins: StandIns) -> Compiled:
    compiled = Compiled(policy)
    selected = _set_of(policy.selected, compiled)
    for direction, rules in policy.rules.items():
        lines = []
        for rule in rules:
            verdict = _verdict_of(rule.ports, compiled)
            lines += [f"{peer}{verdict}" for peer in _peers_of(rule, direction, stand_ins, compiled)]
        chain = _name(direction.lower(), policy.name)
        compiled.chains[chain] = Chain(tuple(lines))
        # The API allows only letters, digits, dots and dashes in the names.
        note = f'comment "{policy.name[:120]}"'
        compiled.jumps[direction] = f"{_OWN_END[direction]} @{selected} jump {chain} {note}"
    return compiled


def _peers_of(rule: Rule, direction: Direction, stand_ins: StandIns, compiled: Compiled) -> Iterator[str]:
    """A condition for each, with a space at its end."""
    end = _PEERS_END[direction]
    if not rule.peers:
        yield ""
    for peer in rule.peers:
        if isinstance(peer, PodGroup):
            yield f"{end} @{_set_of(peer, compiled)} "
            yield from _stand_ins_in(peer, direction, stand_ins)
        elif peer.network.version == 4:
            yield _block_condition(peer, end)


def _stand_ins_in(group: PodGroup, direction: Direction, stand_ins: StandIns) -> Iterator[str]:
    if direction == "Ingress":
        yield from (f"ip saddr {proxy.address} " for proxy in stand_ins.ingress if group.holds(proxy))
        return
    for server in filter(group.holds, stand_ins.dns):
        # Other programs share its address.
        yield f"ip daddr {server.address} udp dport 53 "
        yield f"ip daddr {server.address} tcp dport 53 "


def _block_condition(block: Block, end: str) -> str:
    exceptions = [each for each in block.exceptions if isinstance(each, IPv4Network)]
    left_out = list(map(str, collapse_addresses(exceptions)))
    is_everyone = block.network.prefixlen == 0 and not left_out
    if is_everyone:
        return ""
    if block.holds(Party(_NOBODY)):
        left_out.append(_NOBODY)
    if not left_out:
        return f"{end} {block.network} "
    return f"{end} {block.network} {end} != {{ {', '.join(left_out)} }} "


def _verdict_of(ports: Sequence[Ports], compiled: Compiled) -> str:
    """Ports get a chain of their own, so that the rules are as many as peers plus ports, and not their product."""
    if not ports:
        return "accept"
    lines = []
    for each in ports:
        protocol = each.protocol.lower()
        if each.name:
            name = _name("port", each)
            compiled.named_ports[name] = each
            lines.append(f"ip daddr . {protocol} dport @{name} accept")
        elif each.first == each.last:
            lines.append(f"{protocol} dport {each.first} accept")
        else:
            lines.append(f"{protocol} dport {each.first}-{each.last} accept")
    chain = _name("ports", ports)
    compiled.chains[chain] = Chain(tuple(lines))
    return f"jump {chain}"


def _set_of(group: PodGroup, compiled: Compiled) -> str:
    name = _name("pods", group)
    compiled.groups[name] = group
    return name


def _name(kind: str, content: object) -> str:
    """The same content has the same name, so policies share it. And no user's text gets into a name."""
    return f"{kind}-{hashlib.sha256(repr(content).encode()).hexdigest()[:20]}"


def chains_of(policies: Sequence[Compiled], pod_range: IPv4Network) -> dict[str, Chain]:
    chains = _base_chains(pod_range)
    for direction, end in _OWN_END.items():
        name = direction.lower()
        chains[name] = Chain(
            (
                "ct state established,related accept",
                f"{end} != @isolated-{name} accept",
                f"oifname . ip saddr @{ADMITTED} accept",  # through a Service, back to itself
                *(each.jumps[direction] for each in policies if direction in each.jumps),
                "drop",
            )
        )
    for each in policies:
        chains.update(each.chains)
    return chains


def _base_chains(pod_range: IPv4Network) -> dict[str, Chain]:
    """They come after kube-proxy has chosen an endpoint, and before it hides a source."""
    from_stranger = f"iifname {POD_LINKS} ip saddr {pod_range} iifname . ip saddr != @{ADMITTED} drop"
    to_stranger = f"oifname {POD_LINKS} ip daddr {pod_range} oifname . ip daddr != @{ADMITTED} drop"
    leaves_for_isolated = f"oifname != {POD_LINKS} ip daddr @isolated-ingress"

    def at(hook: str, step: int, *rules: str) -> Chain:
        return Chain(rules, f"type filter hook {hook} priority filter + {10 + step}")

    return {
        "no-forged-sources": at("prerouting", 0, f"iifname {POD_LINKS} fib saddr . iif oif missing drop"),
        "forward-door": at("forward", 0, from_stranger, to_stranger),
        "forward-egress": at("forward", 1, "goto egress"),
        "forward-ingress": at("forward", 2, "goto ingress"),
        # To the node itself. What kube-proxy's userspace mode takes in is judged when it comes out again.
        "input-door": at("input", 0, "ct direction reply accept", from_stranger),
        "input-egress": at("input", 1, f"{_IS_RELAYED} accept", f"iifname {POD_LINKS} goto egress"),
        # The node's own packets pass, the kubelet's probes among them. Those that kube-proxy sends for
        # a client carry that client's address for the length of the two checks.
        "relay-door": at(
            "output",
            0,
            f"{_IS_RELAYED} {to_stranger}",
            f"{_IS_RELAYED} ct state new ip saddr set {_NOBODY} ip saddr set meta priority map @clients",
        ),
        "relay-egress": at("output", 1, f"{_IS_RELAYED} goto egress"),
        "relay-ingress": at("output", 2, f"{_IS_RELAYED} goto ingress"),
        "relay-done": at("output", 3, f"{_IS_RELAYED} ct state new ip saddr set ct original ip saddr"),
        # The destination's node will ask again, so it must see the pod where kube-proxy would show it this node.
        "show-clients": Chain(
            (
                f"{leaves_for_isolated} {_IS_RELAYED} snat to meta priority map @clients",
                f"{leaves_for_isolated} iifname {POD_LINKS} snat to ip saddr",
            ),
            "type nat hook postrouting priority srcnat - 10",
        ),
    }


def sets_of(
    policies: Sequence[Compiled],
    members: Callable[[PodGroup], frozenset[str]],
    destinations: Iterable[Party],
    admitted: Sequence[Sandbox],
) -> dict[str, Elements]:
    links = frozenset(f'"{each.link}" . {each.address}' for each in admitted)
    clients = frozenset(f"{as_priority(each.address)} : {each.address}" for each in admitted)
    sets = {
        ADMITTED: Elements("ifname . ipv4_addr", links),
        "clients": Elements("classid : ipv4_addr", clients),
    }
    for direction in _OWN_END:
        selected = [members(each.policy.selected) for each in policies if direction in each.jumps]
        sets[f"isolated-{direction.lower()}"] = Elements("ipv4_addr", frozenset().union(*selected))

    numbers: dict[tuple[str, str], list[str]] = {}
    for party in destinations:
        for name_and_protocol, number in party.named_ports.items():
            numbers.setdefault(name_and_protocol, []).append(f"{party.address} . {number}")
    for each in policies:
        for name, group in each.groups.items():
            sets[name] = Elements("ipv4_addr", members(group))
        for name, port in each.named_ports.items():
            if name not in sets:
                found = numbers.get((port.name, port.protocol), ())
                sets[name] = Elements("ipv4_addr . inet_service", frozenset(found))
    return sets
