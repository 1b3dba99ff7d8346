"""DaemonSets: one pod on each node."""

from kubekit.api.apps_v1 import DaemonSetSpec, RollingUpdateDaemonSet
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
    TEMPLATE_COLUMNS,
    ZERO,
    check_replicated,
    default_rolling_update,
)
from kubeling.validation.common import all_of, count_or_share, fields

_TEMPLATE_GENERATION = "deprecated.daemonset.template.generation"


def _default_daemon_set(spec: DaemonSetSpec) -> None:
    spec.setdefault("revisionHistoryLimit", 10)
    default_rolling_update(spec["updateStrategy"], maxUnavailable=1, maxSurge=0)


def _check_daemon_rollout(limits: RollingUpdateDaemonSet, path: str) -> Errors:
    surges, disrupts = (limits.get(name, 0) not in ZERO for name in ("maxSurge", "maxUnavailable"))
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
    defaults={"apps.v1.DaemonSetSpec": _default_daemon_set},
    checks={
        "apps.v1.DaemonSetSpec": check_replicated,
        "apps.v1.RollingUpdateDaemonSet": all_of(
            _check_daemon_rollout, fields(maxUnavailable=count_or_share, maxSurge=count_or_share)
        ),
    },
)
