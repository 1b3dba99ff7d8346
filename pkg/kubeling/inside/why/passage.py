"""Whether NetworkPolicies let one connection pass, and the rule that would."""

import json

from kubekit.apimachinery.objects import Object
from kubekit.apimachinery.selectors import Selector
from kubekit.component_helpers.network_policy import (
    NAME_LABEL,
    Block,
    Direction,
    Party,
    Permission,
    Rule,
    may_reach,
    read_policy,
)
from kubeling.inside.reader import Reader
from kubeling.inside.why.findings import MOST_NAMED, Finding, kubectl, note, some
from kubeling.inside.why.policies import policies_in

# A pod's labels that differ from one rollout to the next, which no policy should name.
_PASSING_LABELS = ("pod-template-hash", "controller-revision-hash", "pod-template-generation")


async def passage(
    reader: Reader, source: Party, destination: Party, port: int, protocol: str
) -> list[Finding]:
    """What the policies of both ends say."""
    policies = await policies_in(reader, source.namespace, destination.namespace)
    decided = may_reach(source, destination, port, protocol, policies)
    if not decided.egress.isolated_by and not decided.ingress.isolated_by:
        return [note("Policies: no NetworkPolicy restricts this connection.")]
    ends: list[tuple[Direction, Permission, Party, Party]] = [
        ("Egress", decided.egress, source, destination),
        ("Ingress", decided.ingress, destination, source),
    ]
    steps = []
    for direction, permission, own, peer in ends:
        end = "source" if direction == "Egress" else "destination"
        if permission.allowed_by:
            steps.append(note(f"{direction}: the NetworkPolicy {some(permission.allowed_by)} allows it."))
        elif permission.isolated_by:
            way = "to" if direction == "Egress" else "from"
            text = (
                f"{direction}: the NetworkPolicy {some(permission.isolated_by)} blocks it. It isolates the {end},"
                f" and no rule allows port {port}/{protocol} {way} the other end."
            )
            rule = _rule_for(direction, own, peer, port, protocol)
            fix = f"Add {rule} to spec.{direction.lower()} with {edit_of(permission.isolated_by[0])}."
            isolating = [each for each in map(read_policy, policies) if each.name in permission.isolated_by]
            near = [
                Finding(
                    f"Rule {number} of {policy.name} {_miss_of(each, peer, destination, port, protocol)}."
                )
                for policy in isolating
                for number, each in enumerate(policy.rules[direction], 1)
            ]
            steps.append(Finding(text, near[:MOST_NAMED], fix=fix))
    return steps


def _miss_of(rule: Rule, peer: Party, destination: Party, port: int, protocol: str) -> str:
    if Rule(rule.peers, ()).allows(peer, destination, port, protocol):
        ports = some(f"{each.name or each.first}/{each.protocol}" for each in rule.ports)
        return f"allows that peer, but only on {ports}"
    peers = []
    for each in rule.peers:
        if isinstance(each, Block):
            peers.append(str(each.network))
        else:
            where = (
                each.namespaces
                if isinstance(each.namespaces, str)
                else f"namespaces with {each.namespaces or 'any labels'}"
            )
            peers.append(f"pods with {each.pods or 'any labels'} in {where}")
    has = Selector.from_labels(_lasting_labels(peer)) or "no labels"
    other = f"has {has} in {peer.namespace}" if peer.namespace else f"is {peer.address}"
    return f"is for {some(peers)}, and the other end {other}"


def _rule_for(direction: Direction, own: Party, peer: Party, port: int, protocol: str) -> str:
    wanted: Object = {"podSelector": {"matchLabels": _lasting_labels(peer)}}
    if not peer.namespace:
        wanted = {"ipBlock": {"cidr": f"{peer.address}/32"}}
    elif peer.namespace != own.namespace:
        wanted["namespaceSelector"] = {"matchLabels": {NAME_LABEL: peer.namespace}}
    return json.dumps(
        {"to" if direction == "Egress" else "from": [wanted], "ports": [{"port": port, "protocol": protocol}]}
    )


def _lasting_labels(party: Party) -> dict[str, str]:
    return {key: value for key, value in party.labels.items() if key not in _PASSING_LABELS}


def edit_of(policy: str) -> str:
    namespace, _, name = policy.partition("/")
    return kubectl(namespace, "edit", "networkpolicy", name)
