"""ResourceQuotas: bounds on what a namespace may have in all."""

from collections.abc import Collection, Iterator

from kubekit.api.core_v1 import ResourceQuota, ResourceQuotaSpec, ResourceQuotaStatus
from kubekit.api.resources import RESOURCE_QUOTAS
from kubekit.apimachinery.field_errors import Errors, immutable, invalid, required
from kubekit.apiserver.admission import Write
from kubekit.apiserver.endpoints.tables import AGE, NAME
from kubekit.apiserver.registry.checks import taking_over
from kubekit.apiserver.registry.strategy import Column, Strategy, status_checked_by
from kubekit.component_helpers.pod_resources import amounts_of
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies
from kubeling.validation.amounts import check_amounts, quota_resource
from kubeling.validation.common import one_of

_OF_PODS = ("pods", "cpu", "memory", "requests.cpu", "requests.memory", "limits.cpu", "limits.memory")
# By scope: the standard resources that a quota with it may limit.
_SCOPES = {
    "BestEffort": ("pods",),
    "VolumeAttributesClass": ("persistentvolumeclaims", "requests.storage"),
    **dict.fromkeys(
        ("NotBestEffort", "Terminating", "NotTerminating", "PriorityClass", "CrossNamespacePodAffinity"),
        _OF_PODS,
    ),
}
_OPPOSITE_SCOPES = ({"BestEffort", "NotBestEffort"}, {"Terminating", "NotTerminating"})


def _check_quota(spec: ResourceQuotaSpec, path: str) -> Errors:
    hard = spec.get("hard", {})
    yield from check_amounts(hard, f"{path}.hard", quota_resource)
    yield from _check_scopes(spec.get("scopes", []), hard, f"{path}.scopes", f"{path}.scopes")
    terms = spec.get("scopeSelector", {}).get("matchExpressions", [])
    where = f"{path}.scopeSelector.matchExpressions"
    yield from _check_scopes([term["scopeName"] for term in terms], hard, where, f"{where}.scopeName")
    for term in terms:
        operator = term["operator"]
        has_values = (
            term["scopeName"] in ("PriorityClass", "VolumeAttributesClass")
            or term["scopeName"] not in _SCOPES
        )
        yield from one_of(
            operator, f"{where}.operator", *(["DoesNotExist", "In", "NotIn"] if has_values else []), "Exists"
        )
        if operator in ("In", "NotIn") and "values" not in term:
            yield required(f"{where}.values", "must be at least one value when `operator` is 'In' or 'NotIn'")
        elif operator in ("Exists", "DoesNotExist") and "values" in term:
            yield invalid(f"{where}.values", term["values"], f"the operator {operator} takes no values")


def _check_scopes(scopes: list[str], hard: Collection[str], path: str, name_path: str) -> Errors:
    standard = {name for name in hard if "/" not in name and not quota_resource(name)}
    for scope in dict.fromkeys(scopes):
        yield from one_of(scope, name_path, *_SCOPES)
        if standard.difference(_SCOPES.get(scope, standard)):
            yield invalid(path, scopes, "unsupported scope applied to resource")
    if any(opposites <= set(scopes) for opposites in _OPPOSITE_SCOPES):
        yield invalid(path, scopes, "conflicting scopes")


def _check_status(status: ResourceQuotaStatus, path: str) -> Errors:
    yield from check_amounts(status.get("hard", {}), f"{path}.hard", quota_resource)
    yield from check_amounts(status.get("used", {}), f"{path}.used", quota_resource)


def _validate_update(new: ResourceQuota, old: ResourceQuota) -> Errors:
    if set(new["spec"].get("scopes", ())) != set(old["spec"].get("scopes", ())):
        yield immutable("spec.scopes", new["spec"].get("scopes"))


def _warn(write: Write) -> Iterator[str]:
    hard = {} if write.old else amounts_of(write.new["spec"].get("hard"))
    for name in "cpu", "memory", "ephemeral-storage":
        request = hard.get(f"requests.{name}", hard.get(name))
        limit = hard.get(f"limits.{name}")
        if request is not None and limit is not None and request > limit:
            yield f"the quota for requests of {name} ({request}) is above that for its limits ({limit})"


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
            rechecks_prefix=False,
            validate_update=_validate_update,
            warn=_warn,
            parts=status_checked_by(_check_status),
            returns_deleted_object=True,
            columns=[NAME, _usage_column("Request", False), _usage_column("Limit", True), AGE],
        )
    }


RULES = KindRules(_strategies, checks={"core.v1.ResourceQuotaSpec": taking_over(_check_quota)})
