"""DaemonSets: one pod on each node."""

from kubekit.api.apps_v1 import DaemonSet, DaemonSetSpec, RollingUpdateDaemonSet
from kubekit.api.resources import DAEMON_SETS
from kubekit.apimachinery.field_errors import Errors, invalid, required
from kubekit.apimachinery.objects import annotations_of
from kubekit.apiserver.admission import Write
from kubekit.apiserver.endpoints.tables import AGE, NAME, label_text, number_column
from kubekit.apiserver.registry.strategy import Column, Strategy, immutable_paths, spec_of
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies
from kubeling.controlplane.kinds.common.workloads import (
    COUNTING_STATUS,
    SELECTOR_COLUMN,
    SWITCHED_OFF,
    TEMPLATE_COLUMNS,
    default_rolling_update,
    is_zero,
    replicated,
    template_warnings,
)
from kubeling.validation.common import count_or_share, fields, if_present, non_negative, one_of

_TEMPLATE_GENERATION = "deprecated.daemonset.template.generation"


def _default_daemon_set(daemon_set: DaemonSet) -> None:
    daemon_set["metadata"].setdefault("annotations", {}).setdefault(_TEMPLATE_GENERATION, "0")
    spec = daemon_set["spec"]
    spec.setdefault("revisionHistoryLimit", 10)
    default_rolling_update(spec["updateStrategy"], maxUnavailable=1, maxSurge=0)


def _check_strategy(spec: DaemonSetSpec, path: str) -> Errors:
    yield from fields(revisionHistoryLimit=non_negative)(spec, path)
    strategy = spec["updateStrategy"]
    yield from one_of(strategy["type"], f"{path}.updateStrategy", "OnDelete", "RollingUpdate")
    if strategy["type"] == "RollingUpdate":
        yield from _check_rollout(strategy["rollingUpdate"], f"{path}.updateStrategy.rollingUpdate")


def _check_rollout(limits: RollingUpdateDaemonSet, path: str) -> Errors:
    yield from if_present(maxUnavailable=count_or_share, maxSurge=count_or_share)(limits, path)
    surges = not is_zero(limits["maxSurge"])
    disrupts = not is_zero(limits["maxUnavailable"])
    if surges and disrupts:
        yield invalid(
            f"{path}.maxSurge", limits["maxSurge"], "may not be set when maxUnavailable is non-zero"
        )
    elif not surges and not disrupts:
        yield required(f"{path}.maxUnavailable", "cannot be 0 when maxSurge is 0")


def _count_template_changes(write: Write) -> None:
    before = annotations_of(write.old).get(_TEMPLATE_GENERATION, "") if write.old else ""
    count = int(before) if before.isdecimal() else 0
    changed = not write.old or write.new["spec"]["template"] != write.old["spec"]["template"]
    write.new["metadata"].setdefault("annotations", {})[_TEMPLATE_GENERATION] = str(count + changed)


def _strategies(_: ControlPlane) -> Strategies:
    return {
        DAEMON_SETS: Strategy(
            rechecks_prefix=False,
            switched_off=SWITCHED_OFF,
            warn=template_warnings,
            prepare=_count_template_changes,
            parts=COUNTING_STATUS,
            validate_update=immutable_paths("spec.selector"),
            generation_of=spec_of,
            columns=[
                NAME,
                number_column("Desired", "status.desiredNumberScheduled"),
                number_column("Current", "status.currentNumberScheduled"),
                number_column("Ready", "status.numberReady"),
                number_column("Up-to-date", "status.updatedNumberScheduled"),
                number_column("Available", "status.numberAvailable"),
                Column(
                    "Node Selector",
                    lambda obj: label_text(obj["spec"]["template"]["spec"].get("nodeSelector")),
                ),
                AGE,
                *TEMPLATE_COLUMNS,
                SELECTOR_COLUMN,
            ],
        )
    }


RULES = KindRules(
    _strategies,
    defaults={"apps.v1.DaemonSet": _default_daemon_set},
    checks={"apps.v1.DaemonSetSpec": replicated(_check_strategy, blames_selector=False)},
)
