"""PriorityClasses: names for the priorities of pods."""

from kubekit.api.resources import PRIORITY_CLASSES
from kubekit.api.scheduling_v1 import PriorityClass
from kubekit.apimachinery.field_errors import Errors, forbidden
from kubekit.apiserver.endpoints.tables import AGE, NAME, number_column, text_column
from kubekit.apiserver.registry.strategy import Column, Strategy, immutable_paths
from kubekit.component_helpers.pod_defaults import constants
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies
from kubeling.controlplane.system_objects import SYSTEM_PRIORITIES

_HIGHEST_USER_PRIORITY = 1_000_000_000


def _check_priority_class(priority: PriorityClass, _: str) -> Errors:
    name = priority["metadata"].get("name", "")
    if name.startswith("system-"):
        if SYSTEM_PRIORITIES.get(name) != priority["value"] or priority.get("globalDefault"):
            yield forbidden(
                "metadata.name", "priority class names with 'system-' prefix are reserved for system use only"
            )
    elif priority["value"] > _HIGHEST_USER_PRIORITY:
        yield forbidden(
            "value", f"maximum allowed value of a user defined priority is {_HIGHEST_USER_PRIORITY}"
        )


def _validate_priority_update(new: PriorityClass, old: PriorityClass) -> Errors:
    if new["value"] != old["value"]:
        yield forbidden("value", "may not be changed in an update.")
    yield from immutable_paths("preemptionPolicy")(new, old)


def _strategies(_: ControlPlane) -> Strategies:
    return {
        PRIORITY_CLASSES: Strategy(
            rechecks_prefix=False,
            validate_update=_validate_priority_update,
            generation_of=lambda priority: priority["value"],
            columns=[
                NAME,
                number_column("Value", "value"),
                Column("Global-Default", lambda priority: priority.get("globalDefault", False), "boolean"),
                AGE,
                text_column("PreemptionPolicy", "preemptionPolicy"),
            ],
        )
    }


RULES = KindRules(
    _strategies,
    defaults={"scheduling.v1.PriorityClass": constants(preemptionPolicy="PreemptLowerPriority")},
    checks={"scheduling.v1.PriorityClass": _check_priority_class},
)
