"""HorizontalPodAutoscalers. They are stored as v2, and v1 shows their CPU target."""

from collections.abc import Callable

from kubekit.api.autoscaling_v2 import HorizontalPodAutoscalerSpec
from kubekit.api.resources import AUTOSCALING_V1_HORIZONTAL_POD_AUTOSCALERS as AUTOSCALERS_V1
from kubekit.api.resources import HORIZONTAL_POD_AUTOSCALERS as AUTOSCALERS
from kubekit.apimachinery.costly import compute, weight_of
from kubekit.apimachinery.field_errors import Errors
from kubekit.apimachinery.objects import Object
from kubekit.apiserver.admission import Write
from kubekit.apiserver.endpoints.tables import AGE, NAME, NONE, number_column, text_column
from kubekit.apiserver.registry.checks import taking_over
from kubekit.apiserver.registry.strategy import Column, Conversion, Strategy, status_checked_by
from kubekit.apiserver.registry.switched_off import SwitchedOff
from kubekit.apiserver.storage.mirror import collection_name
from kubekit.component_helpers.pod_defaults import constants
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies
from kubeling.controlplane.kinds.autoscalers.checks import check_spec
from kubeling.controlplane.kinds.autoscalers.v1 import ANNOTATIONS, as_v1, as_v2, cpu_metric
from kubeling.validation.common import fields, no_rules, non_negative

_SHOWN_TARGETS = 2
_USUAL_CPU_PERCENT = 80


def _default_spec(spec: HorizontalPodAutoscalerSpec) -> None:
    constants(minReplicas=1, metrics=[cpu_metric(_USUAL_CPU_PERCENT)])(spec)
    if (behavior := spec.get("behavior")) is not None:
        double = {"type": "Percent", "value": 100, "periodSeconds": 15}
        up = [{"type": "Pods", "value": 4, "periodSeconds": 15}, double]
        constants(stabilizationWindowSeconds=0, selectPolicy="Max", policies=up)(
            behavior.setdefault("scaleUp", {})
        )
        constants(selectPolicy="Max", policies=[dict(double)])(behavior.setdefault("scaleDown", {}))


def _default_v1(obj: Object) -> None:
    obj["spec"].setdefault("minReplicas", 1)
    if not as_v2(obj)["spec"]["metrics"]:
        obj["spec"]["targetCPUUtilizationPercentage"] = _USUAL_CPU_PERCENT


def _drop_annotations_of_v1(write: Write) -> None:
    """In a v2 object they would say something else than its fields do."""
    metadata = write.new["metadata"]
    annotations = metadata.pop("annotations", {})
    if kept := {key: value for key, value in annotations.items() if key not in ANNOTATIONS}:
        metadata["annotations"] = kept


def _source_of(metric: Object) -> Object:
    source: Object = metric.get(metric["type"][:1].lower() + metric["type"][1:], {})
    return source


def _target_text(metric: Object, observed: Object | None) -> str:
    source = _source_of(metric)
    target = source.get("target", {})
    current = _source_of(observed).get("current", {}) if observed else {}
    key = next((key for key in ("averageValue", "averageUtilization") if key in target), "value")
    unit = "%" if key == "averageUtilization" else ""
    text = f"{str(current[key]) + unit if key in current else '<unknown>'}/{target.get(key, '<auto>')}{unit}"
    if "name" in source:
        return f"{source['name']}: {text}"
    return f"{text} (avg)" if key == "averageValue" and metric["type"] != "Pods" else text


def _targets(obj: Object) -> str:
    metrics = obj["spec"].get("metrics", [])
    observed = dict(enumerate(obj["status"].get("currentMetrics") or ()))
    texts = [_target_text(metric, observed.get(index)) for index, metric in enumerate(metrics)]
    more = f" + {len(texts) - _SHOWN_TARGETS} more..." if len(texts) > _SHOWN_TARGETS else ""
    return ", ".join(texts[:_SHOWN_TARGETS]) + more or NONE


def _strategies(plane: ControlPlane) -> Strategies:
    def stored(v1: Object) -> Object:
        return plane.api.kind_of(AUTOSCALERS).normalized(as_v2(v1))

    def shown(v2: Object) -> Object:
        return plane.api.kind_of(AUTOSCALERS_V1).normalized(as_v1(v2))

    def check_v1(v1: Object) -> Errors:
        """Its faults are those of the v2 object that it becomes."""
        return check_spec(stored(v1)["spec"], "spec")

    async def to_storage(objects: list[Object]) -> list[Object]:
        return await compute(weight_of(objects), lambda: list(map(stored, objects)))

    async def from_storage(objects: list[Object]) -> list[Object]:
        return await compute(weight_of(objects), lambda: list(map(shown, objects)))

    def columns(as_stored: Callable[[Object], Object]) -> list[Column]:
        return [
            NAME,
            Column("Reference", lambda obj: "{kind}/{name}".format_map(obj["spec"]["scaleTargetRef"])),
            Column("Targets", lambda obj: _targets(as_stored(obj))),
            text_column("MinPods", "spec.minReplicas"),
            number_column("MaxPods", "spec.maxReplicas", "string"),
            number_column("Replicas", "status.currentReplicas", "string"),
            AGE,
        ]

    status = status_checked_by(fields(currentReplicas=non_negative, desiredReplicas=non_negative))
    conversion = Conversion(collection_name(AUTOSCALERS.group, AUTOSCALERS.plural), to_storage, from_storage)
    return {
        AUTOSCALERS: Strategy(
            rechecks_prefix=False,
            prepare=_drop_annotations_of_v1,
            switched_off=SwitchedOff("spec.behavior.scaleUp.tolerance", "spec.behavior.scaleDown.tolerance"),
            parts=status,
            columns=columns(lambda obj: obj),
        ),
        AUTOSCALERS_V1: Strategy(
            rechecks_prefix=False,
            validate=check_v1,
            parts=status,
            columns=columns(stored),
            conversion=conversion,
        ),
    }


RULES = KindRules(
    _strategies,
    defaults={
        "autoscaling.v2.HorizontalPodAutoscalerSpec": _default_spec,
        "autoscaling.v1.HorizontalPodAutoscaler": _default_v1,
    },
    checks={
        "autoscaling.v1.HorizontalPodAutoscalerSpec": taking_over(no_rules),
        "autoscaling.v2.HorizontalPodAutoscalerSpec": taking_over(check_spec),
    },
)
