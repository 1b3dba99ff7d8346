"""An autoscaler as autoscaling/v1 shows it, and the way back.

v1 has a field for one thing only, a target for the CPU's use. The rest travels in annotations, so that a v1 client
that reads and writes an autoscaler loses nothing. Upstream's twin is pkg/apis/autoscaling/v1/conversion.go.
"""

import contextlib
from typing import Any

import orjson

from kubekit.api.schema import schema_of
from kubekit.apimachinery.decoding import Decoder
from kubekit.apimachinery.objects import Object, clone

_PREFIX = "autoscaling.alpha.kubernetes.io/"
_METRICS = f"{_PREFIX}metrics"
_CURRENT_METRICS = f"{_PREFIX}current-metrics"
_BEHAVIOR = f"{_PREFIX}behavior"
_CONDITIONS = f"{_PREFIX}conditions"
ANNOTATIONS = (_METRICS, _CURRENT_METRICS, _BEHAVIOR, _CONDITIONS)

# By the source of a metric: v1's fields in their order, each with its path in v2.
# A `*` stands for `target` in the spec, and for `current` in the status.
_OF_RESOURCE = {
    "name": "name",
    "*AverageUtilization": "*.averageUtilization",
    "*AverageValue": "*.averageValue",
}
_FIELDS = {
    "object": {
        "target": "describedObject",
        "metricName": "metric.name",
        "*Value": "*.value",
        "selector": "metric.selector",
        "averageValue": "*.averageValue",
    },
    "pods": {"metricName": "metric.name", "*AverageValue": "*.averageValue", "selector": "metric.selector"},
    "resource": _OF_RESOURCE,
    "containerResource": _OF_RESOURCE | {"container": "container"},
    "external": {
        "metricName": "metric.name",
        "metricSelector": "metric.selector",
        "*Value": "*.value",
        "*AverageValue": "*.averageValue",
    },
}
_V1_TYPES = {"target": "autoscaling.v1.MetricSpec", "current": "autoscaling.v1.MetricStatus"}
# The behavior's annotation has all of these, even if unset, and with capital letters.
_DIRECTIONS = ("scaleUp", "scaleDown")
_OF_RULES = ("stabilizationWindowSeconds", "selectPolicy", "policies", "tolerance")
_OF_POLICY = ("type", "value", "periodSeconds")


def cpu_metric(percent: int) -> Object:
    target = {"type": "Utilization", "averageUtilization": percent}
    return {"type": "Resource", "resource": {"name": "cpu", "target": target}}


def as_v1(obj: Object) -> Object:
    """Changes the v2 object, and returns it."""
    spec = obj["spec"]
    status = obj["status"]
    others = []
    for metric in spec.pop("metrics", ()):
        if (percent := _cpu_percent(metric, "target")) is None:
            others.append(metric)
        else:
            spec.setdefault("targetCPUUtilizationPercentage", percent)
    current = status.pop("currentMetrics", None) or []
    for metric in current:
        if (percent := _cpu_percent(metric, "current")) is not None:
            status["currentCPUUtilizationPercentage"] = percent
    carried = {
        _METRICS: [_metric_as_v1(metric, "target") for metric in others],
        _CURRENT_METRICS: [_metric_as_v1(metric, "current") for metric in current],
        _BEHAVIOR: _behavior_as_v1(spec.pop("behavior", {})),
        _CONDITIONS: status.pop("conditions", None),
    }
    for key, value in carried.items():
        if value:
            obj["metadata"].setdefault("annotations", {})[key] = orjson.dumps(value).decode()
    return obj


def as_v2(v1: Object) -> Object:
    """A copy. An annotation that cannot be read is dropped."""
    obj = clone(v1)
    spec = obj["spec"]
    status = obj.setdefault("status", {})
    annotations = obj["metadata"].get("annotations", {})
    texts = {key: annotations.pop(key, "") for key in ANNOTATIONS}
    metrics = _read(texts[_METRICS], f"[]{_V1_TYPES['target']}") or []
    spec["metrics"] = [_metric_as_v2(metric, "target") for metric in metrics]
    if (percent := spec.pop("targetCPUUtilizationPercentage", None)) is not None:
        spec["metrics"].append(cpu_metric(percent))
    if (percent := status.pop("currentCPUUtilizationPercentage", None)) is not None:
        cpu = {"name": "cpu", "current": {"averageUtilization": percent}}
        status["currentMetrics"] = [{"type": "Resource", "resource": cpu}]
    if (current := _read(texts[_CURRENT_METRICS], f"[]{_V1_TYPES['current']}")) is not None:
        status["currentMetrics"] = [_metric_as_v2(metric, "current") for metric in current]
    if behavior := _read(texts[_BEHAVIOR], "autoscaling.v2.HorizontalPodAutoscalerBehavior", any_case=True):
        spec["behavior"] = behavior
    status["conditions"] = _read(texts[_CONDITIONS], "[]autoscaling.v2.HorizontalPodAutoscalerCondition")
    return obj


def _cpu_percent(metric: Object, side: str) -> int | None:
    resource = metric.get("resource", {})
    percent: int | None = resource[side].get("averageUtilization") if resource.get("name") == "cpu" else None
    return percent


def _read(text: str, type_name: str, any_case: bool = False) -> Any:
    with contextlib.suppress(ValueError, RecursionError):
        value = orjson.loads(text)
        return Decoder().decode(schema_of(type_name), _in_small_letters(value) if any_case else value)
    return None


def _in_small_letters(value: Any) -> Any:
    if isinstance(value, dict):
        return {key[:1].lower() + key[1:]: _in_small_letters(item) for key, item in value.items()}
    return list(map(_in_small_letters, value)) if isinstance(value, list) else value


def _fields_of(source: str, side: str) -> list[tuple[str, list[str]]]:
    return [
        (name.replace("*", side), path.replace("*", side).split("."))
        for name, path in _FIELDS[source].items()
    ]


def _metric_as_v1(metric: Object, side: str) -> Object:
    flat = {"type": metric["type"]}
    for source in filter(metric.__contains__, _FIELDS):
        flat[source] = {}
        for name, (*way, last) in _fields_of(source, side):
            holder = metric[source].get(way[0], {}) if way else metric[source]
            flat[source][name] = holder.get(last)
    # This drops the nulls, and adds the zeros that v1 always shows.
    decoded: Object = Decoder().decode(schema_of(_V1_TYPES[side]), flat)
    return decoded


def _metric_as_v2(flat: Object, side: str) -> Object:
    metric = {"type": flat["type"]}
    for source in filter(flat.__contains__, _FIELDS):
        metric[source] = {side: {}}
        for name, (*way, last) in _fields_of(source, side):
            if name in flat[source]:
                holder = metric[source].setdefault(way[0], {}) if way else metric[source]
                holder[last] = flat[source][name]
        if side == "target":
            metric[source][side]["type"] = _type_of_target(source, metric[source][side])
    return metric


def _type_of_target(source: str, target: Object) -> str:
    if "averageUtilization" in target:
        return "Utilization"
    # An object's target always has a value in v1, so there the average decides.
    is_value = "averageValue" not in target if source == "object" else "value" in target
    return "Value" if is_value else "AverageValue"


def _behavior_as_v1(behavior: Object) -> Object:
    if not behavior:
        return {}
    shown = _spelled_out(behavior, _DIRECTIONS)
    for direction, rules in shown.items():
        if rules is not None:
            policies = [_spelled_out(policy, _OF_POLICY) for policy in rules.get("policies", ())]
            shown[direction] = _spelled_out(rules | {"policies": policies or None}, _OF_RULES)
    return shown


def _spelled_out(struct: Object, names: tuple[str, ...]) -> Object:
    return {name[0].upper() + name[1:]: struct.get(name) for name in names}
