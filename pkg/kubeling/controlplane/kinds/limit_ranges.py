"""LimitRanges: bounds and defaults for what each pod and claim of a namespace may ask for."""

import itertools

from kubekit.api.core_v1 import LimitRangeItem, LimitRangeSpec
from kubekit.api.resources import LIMIT_RANGES
from kubekit.apimachinery import names
from kubekit.apimachinery.field_errors import Errors, forbidden, invalid, required
from kubekit.apimachinery.objects import Object
from kubekit.apimachinery.quantity import Quantity
from kubekit.apiserver.registry.strategy import Strategy
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies
from kubeling.validation.common import amounts, container_resource, unique

_ASCENDING_BOUNDS = ("min", "defaultRequest", "default", "max")


def _default_limits(item: LimitRangeItem) -> None:
    if item["type"] != "Container":
        return
    if limits := item.get("max", {}) | item.get("default", {}):
        item["default"] = limits
    if requests := item.get("min", {}) | limits | item.get("defaultRequest", {}):
        item["defaultRequest"] = requests


def _check_limit_range(spec: LimitRangeSpec, path: str) -> Errors:
    yield from unique(spec["limits"], "type", f"{path}.limits")


def _check_limits(item: Object, path: str) -> Errors:
    if "/" not in item["type"] and item["type"] not in ("", "Pod", "Container", "PersistentVolumeClaim"):
        yield invalid(f"{path}.type", item["type"], "must be a standard limit type or fully qualified")
    for bound in *_ASCENDING_BOUNDS, "maxLimitRequestRatio":
        form = container_resource if item["type"] in ("Pod", "Container") else names.qualified_name
        yield from amounts(item.get(bound, {}), f"{path}.{bound}", form)
    for name in sorted(item.keys() & {"default", "defaultRequest"}) if item["type"] == "Pod" else ():
        yield forbidden(f"{path}.{name}", "may not be specified when `type` is 'Pod'")
    if item["type"] == "PersistentVolumeClaim" and "storage" not in item.get("min", {}) | item.get("max", {}):
        yield required(f"{path}.limits", "either minimum or maximum storage value is required")
    for lower, upper in itertools.combinations(_ASCENDING_BOUNDS, 2):
        for name in item.get(lower, {}).keys() & item.get(upper, {}).keys():
            if Quantity.parse(item[lower][name]) > Quantity.parse(item[upper][name]):
                blamed = upper if lower == "min" and upper != "max" else lower
                detail = (
                    f"{lower} value {item[lower][name]} is greater than {upper} value {item[upper][name]}"
                )
                yield invalid(f"{path}.{blamed}[{name}]", item[blamed][name], detail)
    for name, ratio in item.get("maxLimitRequestRatio", {}).items():
        if Quantity.parse(ratio) < Quantity.of(1):
            yield invalid(f"{path}.maxLimitRequestRatio[{name}]", ratio, f"ratio {ratio} is less than 1")


def _strategies(_: ControlPlane) -> Strategies:
    return {LIMIT_RANGES: Strategy(create_on_update=True)}


RULES = KindRules(
    _strategies,
    defaults={"core.v1.LimitRangeItem": _default_limits},
    checks={"core.v1.LimitRangeSpec": _check_limit_range, "core.v1.LimitRangeItem": _check_limits},
)
