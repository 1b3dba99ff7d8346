"""HorizontalPodAutoscalers. They are stored as v2, and v1 shows their CPU target."""

from collections.abc import Callable

import orjson

from kubekit.api.autoscaling_v2 import HorizontalPodAutoscalerSpec
from kubekit.api.resources import AUTOSCALING_V1_HORIZONTAL_POD_AUTOSCALERS as AUTOSCALERS_V1
from kubekit.api.resources import HORIZONTAL_POD_AUTOSCALERS as AUTOSCALERS
from kubekit.apimachinery.errors import BadRequest
from kubekit.apimachinery.objects import Object, annotations_of, clone, dig
from kubekit.apiserver.endpoints.tables import AGE, NAME, NONE, number_column, text_column
from kubekit.apiserver.registry.checks import taking_over
from kubekit.apiserver.registry.strategy import Column, Conversion, Strategy, status_checked_by
from kubekit.apiserver.registry.switched_off import SwitchedOff
from kubekit.apiserver.storage.mirror import collection_name
from kubekit.component_helpers.pod_defaults import constants
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies
from kubeling.controlplane.kinds.autoscalers.checks import check_spec, check_v1_spec
from kubeling.validation.common import fields, non_negative

# What v1 has no field for travels in annotations, so that a v1 client's update loses nothing.
_ANNOTATIONS = {
    ("spec", "metrics"): "autoscaling.alpha.kubernetes.io/metrics",
    ("spec", "behavior"): "autoscaling.alpha.kubernetes.io/behavior",
    ("status", "currentMetrics"): "autoscaling.alpha.kubernetes.io/current-metrics",
    ("status", "conditions"): "autoscaling.alpha.kubernetes.io/conditions",
}
_SHOWN_TARGETS = 2
_USUAL_CPU_PERCENT = 80


def _cpu_metric(percent: int) -> Object:
    target = {"type": "Utilization", "averageUtilization": percent}
    return {"type": "Resource", "resource": {"name": "cpu", "target": target}}


def _default_spec(spec: HorizontalPodAutoscalerSpec) -> None:
    constants(minReplicas=1, metrics=[_cpu_metric(_USUAL_CPU_PERCENT)])(spec)
    if (behavior := spec.get("behavior")) is not None:
        double = {"type": "Percent", "value": 100, "periodSeconds": 15}
        up = [{"type": "Pods", "value": 4, "periodSeconds": 15}, double]
        constants(stabilizationWindowSeconds=0, selectPolicy="Max", policies=up)(
            behavior.setdefault("scaleUp", {})
        )
        constants(selectPolicy="Max", policies=[dict(double)])(behavior.setdefault("scaleDown", {}))


def _default_v1(obj: Object) -> None:
    obj["spec"].setdefault("minReplicas", 1)
    if _ANNOTATIONS["spec", "metrics"] not in annotations_of(obj):
        obj["spec"].setdefault("targetCPUUtilizationPercentage", _USUAL_CPU_PERCENT)


def _cpu_percent(metric: Object, side: str) -> int | None:
    is_cpu = dig(metric, "resource", "name") == "cpu"
    return dig(metric, "resource", side, "averageUtilization") if is_cpu else None


def _as_v1(obj: Object) -> Object:
    spec = obj["spec"]
    status = obj["status"]
    if target := next((metric for metric in spec["metrics"] if _cpu_percent(metric, "target")), None):
        spec["targetCPUUtilizationPercentage"] = _cpu_percent(target, "target")
        spec["metrics"].remove(target)
    for metric in status.get("currentMetrics") or ():
        if (percent := _cpu_percent(metric, "current")) is not None:
            status["currentCPUUtilizationPercentage"] = percent
    for (part, name), annotation in _ANNOTATIONS.items():
        if value := obj[part].pop(name, None):
            obj["metadata"].setdefault("annotations", {})[annotation] = orjson.dumps(value).decode()
    return obj


def _as_v2(v1: Object) -> Object:
    """Raises ValueError."""
    obj = clone(v1)
    for (part, name), annotation in _ANNOTATIONS.items():
        if text := obj["metadata"].get("annotations", {}).pop(annotation, None):
            obj[part][name] = orjson.loads(text)
    if percent := obj["spec"].get("targetCPUUtilizationPercentage"):
        others = obj["spec"].get("metrics", [])
        obj["spec"]["metrics"] = [*others, _cpu_metric(percent)] if isinstance(others, list) else others
    return obj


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
        try:
            return plane.api.kind_of(AUTOSCALERS).normalized(_as_v2(v1))
        except ValueError as error:
            raise BadRequest(
                f"an autoscaling.alpha.kubernetes.io annotation cannot be read: {error}"
            ) from None

    async def to_storage(objects: list[Object]) -> list[Object]:
        return list(map(stored, objects))

    async def from_storage(objects: list[Object]) -> list[Object]:
        return [plane.api.kind_of(AUTOSCALERS_V1).normalized(_as_v1(obj)) for obj in objects]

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
            switched_off=SwitchedOff("spec.behavior.scaleUp.tolerance", "spec.behavior.scaleDown.tolerance"),
            parts=status,
            columns=columns(lambda obj: obj),
        ),
        AUTOSCALERS_V1: Strategy(
            rechecks_prefix=False, parts=status, columns=columns(stored), conversion=conversion
        ),
    }


RULES = KindRules(
    _strategies,
    defaults={
        "autoscaling.v2.HorizontalPodAutoscalerSpec": _default_spec,
        "autoscaling.v1.HorizontalPodAutoscaler": _default_v1,
    },
    checks={
        "autoscaling.v1.HorizontalPodAutoscalerSpec": taking_over(check_v1_spec),
        "autoscaling.v2.HorizontalPodAutoscalerSpec": taking_over(check_spec),
    },
)
