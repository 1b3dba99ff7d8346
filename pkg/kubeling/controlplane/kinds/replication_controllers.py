"""ReplicationControllers: the forerunner of ReplicaSets, with a plainer selector."""

from kubekit.api.core_v1 import ReplicationController, ReplicationControllerSpec
from kubekit.api.resources import REPLICATION_CONTROLLERS
from kubekit.apimachinery.field_errors import Errors, required
from kubekit.apimachinery.selectors import Selector
from kubekit.apiserver.endpoints.tables import AGE, NAME
from kubekit.apiserver.registry.strategy import Column, ScaleFields, Strategy, selectable_paths, spec_of
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies
from kubeling.controlplane.kinds.common.workloads import (
    COUNTING_STATUS,
    REPLICA_COUNTS,
    SWITCHED_OFF,
    TEMPLATE_COLUMNS,
    check_runs_forever,
    check_selects_template,
    name_and_template_warnings,
)
from kubeling.validation.common import fields, non_negative


def _default_replication_controller(controller: ReplicationController) -> None:
    if labels := controller.get("spec", {}).get("template", {}).get("metadata", {}).get("labels"):
        controller["spec"].setdefault("selector", dict(labels))
        controller["metadata"].setdefault("labels", dict(labels))


def _check_replication_controller(spec: ReplicationControllerSpec, path: str) -> Errors:
    yield from (required(f"{path}.{name}") for name in ("selector", "template") if name not in spec)
    yield from fields(replicas=non_negative, minReadySeconds=non_negative)(spec, path)
    if "template" in spec:
        yield from check_selects_template(Selector.from_labels(spec.get("selector", {})), spec, path)
        yield from check_runs_forever(spec, path)


def _plain_selector(controller: ReplicationController) -> str:
    return str(Selector.from_labels(controller["spec"].get("selector", {})))


def _strategies(_: ControlPlane) -> Strategies:
    return {
        REPLICATION_CONTROLLERS: Strategy(
            switched_off=SWITCHED_OFF,
            warn=name_and_template_warnings,
            generation_of=spec_of,
            orphans_by_default=True,
            parts=COUNTING_STATUS,
            scale=ScaleFields(_plain_selector),
            selectable=selectable_paths("status.replicas"),
            columns=[
                NAME,
                *REPLICA_COUNTS,
                AGE,
                *TEMPLATE_COLUMNS,
                Column("Selector", _plain_selector, wide=True),
            ],
        )
    }


RULES = KindRules(
    _strategies,
    defaults={"core.v1.ReplicationController": _default_replication_controller},
    checks={"core.v1.ReplicationControllerSpec": _check_replication_controller},
)
