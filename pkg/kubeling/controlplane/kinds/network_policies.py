"""NetworkPolicies. They are only stored."""

from kubekit.api.networking_v1 import NetworkPolicySpec
from kubekit.api.resources import NETWORK_POLICIES
from kubekit.apiserver.endpoints.tables import NONE
from kubekit.apiserver.registry.strategy import Column
from kubekit.component_helpers.pod_defaults import constants
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies
from kubeling.controlplane.kinds.common.stored import only_stored
from kubeling.controlplane.kinds.common.workloads import selector_text
from kubeling.validation.common import cidr, fields


def _default_network_policy(spec: NetworkPolicySpec) -> None:
    spec.setdefault("policyTypes", ["Ingress", "Egress"] if "egress" in spec else ["Ingress"])


def _strategies(_: ControlPlane) -> Strategies:
    return {
        NETWORK_POLICIES: only_stored(
            Column("Pod-Selector", lambda policy: selector_text(policy["spec"].get("podSelector")) or NONE),
            generations=True,
        )
    }


RULES = KindRules(
    _strategies,
    defaults={
        "networking.v1.NetworkPolicySpec": _default_network_policy,
        "networking.v1.NetworkPolicyPort": constants(protocol="TCP"),
    },
    checks={"networking.v1.IPBlock": fields(**{"cidr": cidr, "except": cidr})},
)
