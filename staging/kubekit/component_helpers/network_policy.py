"""May A reach B, and by which NetworkPolicy?

A pod that no policy selects talks to everyone. Once a policy selects it for a direction, it is
*isolated* in that direction, and only what some rule of those policies allows gets through. Policies
only ever add, so their order means nothing. A connection needs two permissions: to leave its source
(egress), and to enter its destination (ingress). Replies need none.

`may_reach` says this in plain Python. kube-network-policy says the same in nftables, and a test holds
the two against each other with real packets.
"""

import contextlib
import ipaddress
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal

from kubekit.api.core_v1 import Namespace, Pod
from kubekit.api.networking_v1 import IPBlock, NetworkPolicy, NetworkPolicyPeer, NetworkPolicyPort
from kubekit.apimachinery.addresses import canonical_cidr, canonical_ip
from kubekit.apimachinery.selectors import EVERYTHING, Selector
from kubekit.component_helpers.pods import is_sidecar

Direction = Literal["Ingress", "Egress"]
Network = ipaddress.IPv4Network | ipaddress.IPv6Network

SYSTEM_NAMESPACE = "kube-system"
NAME_LABEL = "kubernetes.io/metadata.name"


@dataclass(frozen=True)
class Party:
    """One end of a connection. With only an address, it is someone outside the cluster."""

    address: str
    # Empty for all but pods. Selectors match nothing else.
    namespace: str = ""
    labels: Mapping[str, str] = field(default_factory=dict)
    namespace_labels: Mapping[str, str] = field(default_factory=dict)
    # By name and protocol.
    named_ports: Mapping[tuple[str, str], int] = field(default_factory=dict)
    # The node that it runs on, or that it is.
    node: str = ""
    # A stand-in is matched as a peer, but no policy isolates it.
    is_stand_in: bool = False


def party_of(pod: Pod, namespace: Namespace | None, address: str = "") -> Party:
    """A pod as policies see it. One on the host's network counts as its node."""
    spec = pod["spec"]
    address = address or canonical_ip(pod.get("status", {}).get("podIP", ""))
    node = spec.get("nodeName", "")
    if spec.get("hostNetwork"):
        return Party(address, node=node)
    sidecars = filter(is_sidecar, spec.get("initContainers", []))
    named_ports: dict[tuple[str, str], int] = {}
    for container in [*spec["containers"], *sidecars]:
        for port in container.get("ports", []):
            if "name" in port:
                named_ports.setdefault((port["name"], port.get("protocol", "TCP")), port["containerPort"])
    name = pod["metadata"]["namespace"]
    labels = pod["metadata"].get("labels", {})
    return Party(address, name, labels, _labels_of(name, namespace), named_ports, node)


def stand_in(program: str, address: str, system_namespace: Namespace | None) -> Party:
    """`kube-dns` or `kube-ingress`, which are pods in other clusters and processes in ours.

    Policies are written for those clusters, so each counts as a pod in kube-system with the label `k8s-app`.
    """
    named_ports = {("dns", "UDP"): 53, ("dns-tcp", "TCP"): 53} if program == "kube-dns" else {}
    namespace_labels = _labels_of(SYSTEM_NAMESPACE, system_namespace)
    return Party(
        address, SYSTEM_NAMESPACE, {"k8s-app": program}, namespace_labels, named_ports, is_stand_in=True
    )


def _labels_of(name: str, namespace: Namespace | None) -> Mapping[str, str]:
    return namespace["metadata"].get("labels", {}) if namespace else {NAME_LABEL: name}


@dataclass(frozen=True)
class PodGroup:
    """The pods that a policy selects, or that one of its peers does."""

    pods: Selector
    # One namespace by its name, or several by their labels.
    namespaces: str | Selector

    def holds(self, party: Party) -> bool:
        if not party.namespace:
            return False
        if isinstance(self.namespaces, str):
            in_namespace = party.namespace == self.namespaces
        else:
            in_namespace = self.namespaces.matches(party.namespace_labels)
        return in_namespace and self.pods.matches(party.labels)


@dataclass(frozen=True)
class Block:
    """An `ipBlock`. It matches by address alone, be that a pod's or not."""

    network: Network
    exceptions: tuple[Network, ...]

    def holds(self, party: Party) -> bool:
        if not party.address:
            return False
        address = ipaddress.ip_address(party.address)
        return address in self.network and not any(address in each for each in self.exceptions)


@dataclass(frozen=True)
class Ports:
    """A range of ports, or the one that has this name in the destination."""

    protocol: str
    first: int = 0
    last: int = 65535
    name: str = ""

    def holds(self, destination: Party, port: int, protocol: str) -> bool:
        if protocol != self.protocol:
            return False
        if self.name:
            return destination.named_ports.get((self.name, protocol)) == port
        return self.first <= port <= self.last


@dataclass(frozen=True)
class Rule:
    """No peers means everyone, and no ports every port of every protocol."""

    peers: tuple[PodGroup | Block, ...]
    ports: tuple[Ports, ...]

    def allows(self, peer: Party, destination: Party, port: int, protocol: str) -> bool:
        if self.peers and not any(each.holds(peer) for each in self.peers):
            return False
        return not self.ports or any(each.holds(destination, port, protocol) for each in self.ports)


@dataclass(frozen=True)
class Policy:
    name: str  # NAMESPACE/NAME
    selected: PodGroup
    # Has only the directions in which it isolates.
    rules: Mapping[Direction, tuple[Rule, ...]]


def read_policy(policy: NetworkPolicy) -> Policy:
    """etcd may hold one that the API server would refuse today. What cannot be read in it allows nothing."""
    namespace = policy["metadata"]["namespace"]
    spec = policy.get("spec", {})
    types = spec.get("policyTypes") or (["Ingress", "Egress"] if spec.get("egress") else ["Ingress"])
    rules: dict[Direction, tuple[Rule, ...]] = {}
    if "Ingress" in types:
        written = [(rule.get("from", []), rule.get("ports", [])) for rule in spec.get("ingress", [])]
        rules["Ingress"] = tuple(_read_rules(namespace, written))
    if "Egress" in types:
        written = [(rule.get("to", []), rule.get("ports", [])) for rule in spec.get("egress", [])]
        rules["Egress"] = tuple(_read_rules(namespace, written))
    try:
        selected = Selector.from_api(spec.get("podSelector", {}))
    except KeyError:
        selected = EVERYTHING
    return Policy(f"{namespace}/{policy['metadata']['name']}", PodGroup(selected, namespace), rules)


def _read_rules(
    namespace: str, written: list[tuple[list[NetworkPolicyPeer], list[NetworkPolicyPort]]]
) -> Iterator[Rule]:
    for peers, ports in written:
        with contextlib.suppress(KeyError, ValueError):
            yield Rule(tuple(_read_peer(namespace, peer) for peer in peers), tuple(map(_read_ports, ports)))


def _read_peer(namespace: str, peer: NetworkPolicyPeer) -> PodGroup | Block:
    if "ipBlock" in peer:
        return _read_block(peer["ipBlock"])
    if "namespaceSelector" in peer:
        pods = Selector.from_api(peer.get("podSelector", {}))
        return PodGroup(pods, Selector.from_api(peer["namespaceSelector"]))
    return PodGroup(Selector.from_api(peer["podSelector"]), namespace)


def _read_block(block: IPBlock) -> Block:
    return Block(_read_network(block["cidr"]), tuple(map(_read_network, block.get("except", []))))


def _read_network(cidr: str) -> Network:
    return ipaddress.ip_network(canonical_cidr(cidr))


def _read_ports(ports: NetworkPolicyPort) -> Ports:
    protocol = ports.get("protocol", "TCP")
    if protocol not in ("TCP", "UDP", "SCTP"):
        raise ValueError(f"{protocol!r} is no protocol")
    port = ports.get("port")
    if port is None:
        return Ports(protocol)
    if isinstance(port, str) and port:
        return Ports(protocol, name=port)
    first = int(port)
    last = ports.get("endPort", first)
    if not 0 < first <= last < 65536:
        raise ValueError(f"{first} to {last} is no range of ports")
    return Ports(protocol, first, last)


@dataclass(frozen=True)
class Permission:
    """What the policies of one end say. Each is named as NAMESPACE/NAME."""

    isolated_by: tuple[str, ...] = ()
    allowed_by: tuple[str, ...] = ()

    @property
    def granted(self) -> bool:
        return not self.isolated_by or bool(self.allowed_by)


@dataclass(frozen=True)
class Verdict:
    egress: Permission  # to leave the source
    ingress: Permission  # to enter the destination

    @property
    def allowed(self) -> bool:
        return self.egress.granted and self.ingress.granted


def may_reach(
    source: Party, destination: Party, port: int, protocol: str, policies: Iterable[NetworkPolicy]
) -> Verdict:
    """For a connection through a Service, the destination and the port are those of the endpoint."""
    to_itself = bool(source.address) and source.address == destination.address
    # This is what lets the kubelet's probes in.
    from_own_node = not source.namespace and bool(source.node) and source.node == destination.node
    if to_itself or from_own_node:
        return Verdict(Permission(), Permission())
    known = sorted(map(read_policy, policies), key=lambda policy: policy.name)

    def permission(direction: Direction, subject: Party, peer: Party) -> Permission:
        isolating = list(_isolating(known, direction, subject))
        allowing = [
            policy
            for policy in isolating
            if any(rule.allows(peer, destination, port, protocol) for rule in policy.rules[direction])
        ]
        return Permission(tuple(each.name for each in isolating), tuple(each.name for each in allowing))

    return Verdict(permission("Egress", source, destination), permission("Ingress", destination, source))


def _isolating(policies: list[Policy], direction: Direction, party: Party) -> Iterator[Policy]:
    for policy in policies:
        if direction in policy.rules and policy.selected.holds(party) and not party.is_stand_in:
            yield policy
