"""NetworkPolicies. kube-network-policy makes them hold."""

from collections.abc import Iterator

from kubekit.api.networking_v1 import IPBlock, NetworkPolicyPeer, NetworkPolicyPort, NetworkPolicySpec
from kubekit.api.resources import NETWORK_POLICIES
from kubekit.apimachinery.addresses import parse_cidr
from kubekit.apimachinery.field_errors import Errors, forbidden, invalid, required
from kubekit.apiserver.admission import Write
from kubekit.apiserver.endpoints.tables import AGE, NAME, NONE
from kubekit.apiserver.registry.checks import taking_over
from kubekit.apiserver.registry.strategy import Column, Strategy, spec_of
from kubekit.component_helpers.pod_defaults import constants
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies
from kubeling.controlplane.kinds.common.workloads import selector_text
from kubeling.validation.addresses import cidr, cidr_warnings
from kubeling.validation.common import between, fields, holds, items_of, one_of, port_or_name


def _default_network_policy(spec: NetworkPolicySpec) -> None:
    spec.setdefault("policyTypes", ["Ingress", "Egress"] if "egress" in spec else ["Ingress"])


def _check_types(spec: NetworkPolicySpec, path: str) -> Errors:
    if len(spec["policyTypes"]) > 2:
        yield invalid(f"{path}.policyTypes", spec["policyTypes"], "may not have more than two items")
        return
    for name, where in items_of(spec, "policyTypes", path):
        yield from one_of(name, where, "Ingress", "Egress")


def _check_port(port: NetworkPolicyPort, path: str) -> Errors:
    first = port.get("port")
    yield from holds(port_or_name, first, f"{path}.port")
    if "endPort" not in port:
        return
    if isinstance(first, int):
        yield from holds(between(max(first, 1), 65535), port["endPort"], f"{path}.endPort")
    else:
        yield invalid(f"{path}.endPort", port["endPort"], "needs a `port` that is a number")


def _check_peer(peer: NetworkPolicyPeer, path: str) -> Errors:
    if not peer:
        yield required(path, "must specify a peer")
    elif "ipBlock" in peer and len(peer) > 1:
        yield forbidden(path, "may not have both an ipBlock and a selector")


def _bits(text: str) -> int:
    """As it is written, even for an IPv4 range in IPv6's form."""
    return int(text.partition("/")[2])


def _check_block(block: IPBlock, path: str) -> Errors:
    yield from fields(cidr=cidr)(block, path)
    whole = parse_cidr(block["cidr"])
    if whole is None:
        return
    for text, where in items_of(block, "except", path):
        part = parse_cidr(text)
        if not part or part.network[0] not in whole.network or _bits(text) <= _bits(block["cidr"]):
            yield invalid(where, text, "must be a range that is a strict subset of `cidr`")


def _warn(write: Write) -> Iterator[str]:
    for direction, peers in ("ingress", "from"), ("egress", "to"):
        for rule, at_rule in items_of(write.new["spec"], direction, "spec"):
            for peer, at_peer in items_of(rule, peers, at_rule):
                block = peer.get("ipBlock", {})
                yield from cidr_warnings(block.get("cidr", ""), f"{at_peer}.ipBlock.cidr")
                for text, where in items_of(block, "except", f"{at_peer}.ipBlock"):
                    yield from cidr_warnings(text, where)


def _strategies(_: ControlPlane) -> Strategies:
    return {
        NETWORK_POLICIES: Strategy(
            columns=[
                NAME,
                Column(
                    "Pod-Selector", lambda policy: selector_text(policy["spec"].get("podSelector")) or NONE
                ),
                AGE,
            ],
            generation_of=spec_of,
            warn=_warn,
        )
    }


RULES = KindRules(
    _strategies,
    defaults={
        "networking.v1.NetworkPolicySpec": _default_network_policy,
        "networking.v1.NetworkPolicyPort": constants(protocol="TCP"),
    },
    checks={
        "networking.v1.NetworkPolicySpec": taking_over(_check_types, "policyTypes"),
        "networking.v1.NetworkPolicyPort": _check_port,
        "networking.v1.NetworkPolicyPeer": _check_peer,
        "networking.v1.IPBlock": _check_block,
    },
)
