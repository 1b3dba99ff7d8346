"""ResourceQuotas: bounds on what a namespace may have in all."""

from kubekit.api.core_v1 import ResourceQuota, ResourceQuotaSpec
from kubekit.api.resources import RESOURCE_QUOTAS
from kubekit.apimachinery import names
from kubekit.apimachinery.field_errors import Errors, invalid, required
from kubekit.apimachinery.quantity import Quantity
from kubekit.apiserver.endpoints.tables import AGE, NAME
from kubekit.apiserver.registry.strategy import Column, Strategy, immutable_paths
from kubekit.component_helpers.quota import COUNTED_BY_NAME
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies
from kubeling.validation.common import amounts, container_resource

_QUOTA_NAMES = (*COUNTED_BY_NAME, "services.nodeports", "services.loadbalancers", "requests.storage")
_OPPOSITE_SCOPES = ({"BestEffort", "NotBestEffort"}, {"Terminating", "NotTerminating"})


def _quota_resource_form(name: str) -> str | None:
    if "/" in name:
        return names.qualified_name(name)
    known = name in _QUOTA_NAMES or not container_resource(
        name.removeprefix("requests.").removeprefix("limits.")
    )
    return None if known else "must be a standard resource for quota"


def _check_quota(spec: ResourceQuotaSpec, path: str) -> Errors:
    yield from amounts(spec.get("hard", {}), f"{path}.hard", _quota_resource_form)
    for name, amount in spec.get("hard", {}).items():
        if name in _QUOTA_NAMES and name != "requests.storage" and Quantity.parse(amount).millis % 1000:
            yield invalid(f"{path}.hard[{name}]", amount, "must be an integer")
    for term in spec.get("scopeSelector", {}).get("matchExpressions", ()):
        where = f"{path}.scopeSelector.matchExpressions"
        operator = term["operator"]
        if term["scopeName"] not in ("PriorityClass", "VolumeAttributesClass") and operator != "Exists":
            yield invalid(f"{where}.operator", operator, "must be 'Exists' for this scope")
        if operator in ("In", "NotIn") and not term.get("values"):
            yield required(f"{where}.values", "must be at least one value when `operator` is 'In' or 'NotIn'")
    scopes = spec.get("scopes", [])
    if any(opposites <= set(scopes) for opposites in _OPPOSITE_SCOPES):
        yield invalid(f"{path}.scopes", scopes, "conflicting scopes")
    of_others = spec.get("hard", {}).keys() & set(_QUOTA_NAMES) - {"pods"}
    of_compute = [name for name in spec.get("hard", ()) if name != "pods" and "/" not in name]
    if (of_others and set(scopes) - {"VolumeAttributesClass"}) or (of_compute and "BestEffort" in scopes):
        yield invalid(f"{path}.scopes", scopes, "unsupported scope applied to resource")


def _usage_column(name: str, of_limits: bool) -> Column:
    def usage(quota: ResourceQuota) -> str:
        hard = quota["status"].get("hard", {})
        used = quota["status"].get("used", {})
        shown = (resource for resource in sorted(hard) if resource.startswith("limits.") == of_limits)
        return ", ".join(f"{resource}: {used.get(resource, '0')}/{hard[resource]}" for resource in shown)

    return Column(name, usage)


def _strategies(_: ControlPlane) -> Strategies:
    return {
        RESOURCE_QUOTAS: Strategy(
            validate_update=immutable_paths("spec.scopes"),
            returns_deleted_object=True,
            columns=[NAME, _usage_column("Request", False), _usage_column("Limit", True), AGE],
        )
    }


RULES = KindRules(_strategies, checks={"core.v1.ResourceQuotaSpec": _check_quota})
