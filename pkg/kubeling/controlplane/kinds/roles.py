"""Roles and ClusterRoles: lists of what may be done."""

from kubekit.api.rbac_v1 import ClusterRole
from kubekit.api.resources import CLUSTER_ROLES, ROLES
from kubekit.apimachinery import names
from kubekit.apimachinery.field_errors import Errors, invalid, required
from kubekit.apiserver.registry.strategy import Strategy
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies
from kubeling.validation.common import items_of
from kubeling.validation.placement import check_selector


def _validate_role(role: ClusterRole) -> Errors:
    for index, rule in enumerate(role.get("rules") or ()):
        path = f"rules[{index}]"
        if urls := rule.get("nonResourceURLs"):
            if role["kind"] == "Role":
                yield invalid(
                    f"{path}.nonResourceURLs", urls, "namespaced rules cannot apply to non-resource URLs"
                )
            if any(rule.get(key) for key in ("apiGroups", "resources", "resourceNames")):
                complaint = "rules cannot apply to both regular resources and non-resource URLs"
                yield invalid(f"{path}.nonResourceURLs", urls, complaint)
            continue
        for key, what in ("apiGroups", "api group"), ("resources", "resource"):
            if not rule.get(key):
                yield required(f"{path}.{key}", f"resource rules must supply at least one {what}")
    if "aggregationRule" in role and not role["aggregationRule"].get("clusterRoleSelectors"):
        yield required("aggregationRule.clusterRoleSelectors", "an aggregation rule needs at least one")
    for selector, where in items_of(
        role.get("aggregationRule", {}), "clusterRoleSelectors", "aggregationRule"
    ):
        if any(check_selector(selector, "")):
            yield invalid(where, selector, "invalid label selector")


def _strategies(_: ControlPlane) -> Strategies:
    roles = Strategy(check_name=names.path_segment, validate=_validate_role, create_on_update=True)
    return {ROLES: roles, CLUSTER_ROLES: roles}


RULES = KindRules(_strategies)
