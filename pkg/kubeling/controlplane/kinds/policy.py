"""What limits and ranks pods: quotas, limit ranges, disruption budgets and priority classes."""

from collections.abc import Callable
from typing import Any

from kubekit.api.core_v1 import LimitRangeItem, ResourceQuota
from kubekit.api.resources import LIMIT_RANGES, POD_DISRUPTION_BUDGETS, PRIORITY_CLASSES, RESOURCE_QUOTAS
from kubekit.apimachinery.field_errors import Errors, forbidden
from kubekit.apimachinery.objects import Object
from kubekit.apiserver.endpoints.tables import AGE, NAME, number_column, text_column
from kubekit.apiserver.registry.strategy import Column, Strategy, immutable_paths, spec_of
from kubekit.component_helpers.pod_defaults import constants
from kubeling.controlplane.context import ControlPlane, Strategies


def _default_limits(item: LimitRangeItem) -> None:
    if item["type"] != "Container":
        return
    if limits := item.get("max", {}) | item.get("default", {}):
        item["default"] = limits
    if requests := item.get("min", {}) | limits | item.get("defaultRequest", {}):
        item["defaultRequest"] = requests


DEFAULTS: dict[str, Callable[[Any], None]] = {
    "core.v1.LimitRangeItem": _default_limits,
    "scheduling.v1.PriorityClass": constants(preemptionPolicy="PreemptLowerPriority"),
}


def _validate_priority_update(new: Object, old: Object) -> Errors:
    if new["value"] != old["value"]:
        yield forbidden("value", "may not be changed in an update.")
    yield from immutable_paths("preemptionPolicy")(new, old)


def _usage_column(name: str, of_limits: bool) -> Column:
    def usage(quota: ResourceQuota) -> str:
        hard, used = quota["status"].get("hard", {}), quota["status"].get("used", {})
        shown = (resource for resource in sorted(hard) if resource.startswith("limits.") == of_limits)
        return ", ".join(f"{resource}: {used.get(resource, '0')}/{hard[resource]}" for resource in shown)

    return Column(name, usage)


def strategies(_: ControlPlane) -> Strategies:
    return {
        LIMIT_RANGES: Strategy(create_on_update=True),
        RESOURCE_QUOTAS: Strategy(
            validate_update=immutable_paths("spec.scopes"),
            returns_deleted_object=True,
            columns=[NAME, _usage_column("Request", False), _usage_column("Limit", True), AGE],
        ),
        POD_DISRUPTION_BUDGETS: Strategy(
            generation_of=spec_of,
            update_needs_version=True,
            columns=[
                NAME,
                text_column("Min Available", "spec.minAvailable", "N/A"),
                text_column("Max Unavailable", "spec.maxUnavailable", "N/A"),
                number_column("Allowed Disruptions", "status.disruptionsAllowed"),
                AGE,
            ],
        ),
        PRIORITY_CLASSES: Strategy(
            validate_update=_validate_priority_update,
            generation_of=lambda priority: priority["value"],
            columns=[
                NAME,
                number_column("Value", "value"),
                Column("Global-Default", lambda priority: priority.get("globalDefault", False), "boolean"),
                AGE,
                text_column("PreemptionPolicy", "preemptionPolicy"),
            ],
        ),
    }
