"""IPAddresses: one for each cluster IP that is in use, so that none is given twice."""

from kubekit.api.networking_v1 import IPAddress
from kubekit.api.resources import IP_ADDRESSES
from kubekit.apimachinery import names
from kubekit.apiserver.endpoints.tables import AGE, NAME, NONE
from kubekit.apiserver.registry.strategy import Column, Strategy, immutable_paths
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies
from kubeling.validation.addresses import strict_ip
from kubeling.validation.common import fields


def _parent(address: IPAddress) -> str:
    parent = address.get("spec", {}).get("parentRef", {})
    return "/".join(parent[key] for key in ("resource", "namespace", "name") if key in parent) or NONE


def _strategies(_: ControlPlane) -> Strategies:
    return {
        IP_ADDRESSES: Strategy(
            check_name=strict_ip,
            validate_update=immutable_paths("spec.parentRef"),
            columns=[NAME, Column("ParentRef", _parent), AGE],
        )
    }


_check_parent = fields(
    group=names.dns_subdomain,
    resource=names.path_segment,
    namespace=names.path_segment,
    name=names.path_segment,
)

RULES = KindRules(_strategies, checks={"networking.v1.ParentReference": _check_parent})
