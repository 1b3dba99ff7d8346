"""The rules of an autoscaler's spec."""

from typing import cast

from kubekit.api.autoscaling_v2 import HorizontalPodAutoscalerSpec, HPAScalingRules, MetricSpec
from kubekit.apimachinery import names
from kubekit.apimachinery.field_errors import Errors, forbidden, invalid, required
from kubekit.apimachinery.objects import AnyObject
from kubeling.validation.amounts import container_resource, positive_amount
from kubeling.validation.common import between, fields, if_present, items_of, needs, one_of, positive

# By a metric's type: the field that describes it.
_SOURCES = {
    "Object": "object",
    "External": "external",
    "Pods": "pods",
    "Resource": "resource",
    "ContainerResource": "containerResource",
}
_target_numbers = fields(value=positive_amount, averageValue=positive_amount, averageUtilization=positive)


def check_spec(spec: HorizontalPodAutoscalerSpec, path: str) -> Errors:
    yield from _bounds_and_target(spec, path)
    for metric, where in items_of(spec, "metrics", path):
        yield from _metric(metric, where)
    if behavior := spec.get("behavior"):
        yield from _scaling_rules(behavior["scaleUp"], f"{path}.behavior.scaleUp")
        yield from _scaling_rules(behavior["scaleDown"], f"{path}.behavior.scaleDown")


def _bounds_and_target(spec: AnyObject, path: str) -> Errors:
    yield from fields(minReplicas=positive, maxReplicas=positive)(spec, path)
    if spec["maxReplicas"] < spec["minReplicas"]:
        yield invalid(
            f"{path}.maxReplicas", spec["maxReplicas"], "must be greater than or equal to `minReplicas`"
        )
    target = spec["scaleTargetRef"]
    yield from _reference(target, f"{path}.scaleTargetRef")
    version = target.get("apiVersion", "")
    if not version.rpartition("/")[0] and target["kind"] != "ReplicationController":
        yield invalid(f"{path}.scaleTargetRef.apiVersion", version, "must name a group, as apps/v1 does")
    if spec["minReplicas"] == 0 and not any(
        each["type"] in ("Object", "External") for each in spec.get("metrics", ())
    ):
        yield forbidden(f"{path}.metrics", "scaling to zero needs an Object or External metric")


def _reference(reference: AnyObject, path: str) -> Errors:
    yield from needs(reference, path, "kind", "name")
    yield from fields(kind=names.path_segment, name=names.path_segment)(reference, path)
    if reference.get("apiVersion", "").count("/") > 1:
        yield invalid(f"{path}.apiVersion", reference["apiVersion"], "must be a group and a version")


def _metric(metric: MetricSpec, path: str) -> Errors:
    yield from one_of(metric["type"], f"{path}.type", *_SOURCES)
    wanted = _SOURCES.get(metric["type"])
    given = [name for name in _SOURCES.values() if name in metric]
    if given:
        yield from _source(given[0], cast(AnyObject, metric)[given[0]], f"{path}.{given[0]}")
    if wanted and wanted not in given:
        yield required(f"{path}.{wanted}", "must populate information for the given metric source")
    for name in given if len(given) > 1 else ():
        if name != wanted:
            yield forbidden(f"{path}.{name}", "must populate the given metric source only")


def _source(name: str, source: AnyObject, path: str) -> Errors:
    target = source["target"]
    where = f"{path}.target"
    yield from one_of(target["type"], f"{where}.type", "Utilization", "Value", "AverageValue")
    yield from _target_numbers(target, where)
    if "metric" in source:
        yield from needs(source["metric"], f"{path}.metric", "name")
        yield from fields(name=names.path_segment)(source["metric"], f"{path}.metric")
    if name == "object":
        yield from _reference(source["describedObject"], f"{path}.describedObject")
    if name in ("resource", "containerResource"):
        yield from needs(source, path, "name")
        if "averageUtilization" not in target and "averageValue" not in target:
            yield required(
                f"{where}.averageUtilization", "must set either a target raw value or a target utilization"
            )
        elif "averageUtilization" in target and "averageValue" in target:
            yield forbidden(f"{where}.averageValue", "may not be set together with averageUtilization")
    elif "averageValue" not in target and (name == "pods" or "value" not in target):
        yield required(f"{where}.averageValue", "must set a target")
    if name == "external" and "value" in target and "averageValue" in target:
        yield forbidden(f"{where}.value", "may not be set together with averageValue")
    if name == "containerResource":
        yield from if_present(name=container_resource, container=names.dns_label)(source, path)


def _scaling_rules(rules: HPAScalingRules, path: str) -> Errors:
    yield from fields(stabilizationWindowSeconds=between(0, 3600))(rules, path)
    yield from one_of(rules["selectPolicy"], f"{path}.selectPolicy", "Max", "Min", "Disabled")
    for policy, where in items_of(rules, "policies", path):
        yield from one_of(policy["type"], f"{where}.type", "Pods", "Percent")
        yield from fields(value=positive, periodSeconds=between(1, 1800))(policy, where)
