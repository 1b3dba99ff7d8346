"""LimitRanges: bounds and defaults for what each pod and claim of a namespace may ask for."""

import itertools

from kubekit.api.core_v1 import LimitRangeItem, LimitRangeSpec
from kubekit.api.resources import LIMIT_RANGES
from kubekit.apimachinery import chance, names
from kubekit.apimachinery.field_errors import Errors, forbidden, invalid, required
from kubekit.apimachinery.objects import Object
from kubekit.apimachinery.quantity import Quantity
from kubekit.apiserver.admission import Write
from kubekit.apiserver.registry.strategy import Strategy
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies
from kubeling.validation.amounts import any_resource, can_overcommit, container_resource
from kubeling.validation.common import fields, holds, unique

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
    yield from fields(type=names.qualified_name)(item, path)
    for name in sorted(item.keys() & {"default", "defaultRequest"}) if item["type"] == "Pod" else ():
        yield forbidden(f"{path}.{name}", "may not be specified when `type` is 'Pod'")
        item = item | {name: {}}
    form = container_resource if item["type"] in ("Pod", "Container") else any_resource
    for bound in *_ASCENDING_BOUNDS, "maxLimitRequestRatio":
        for name in item.get(bound, ()):
            yield from holds(form, name, f"{path}.{bound}[{name}]")
    for name, request in item.get("defaultRequest", {}).items():
        if not can_overcommit(name) and Quantity.parse(
            item.get("default", {}).get(name, request)
        ) != Quantity.parse(request):
            yield invalid(f"{path}.defaultRequest[{name}]", request, "must be equal to the default limit")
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
        if name in item.get("min", ()) and name in item.get("max", ()):
            least = Quantity.parse(item["min"][name]).nanos
            if (
                least
                and Quantity.parse(ratio).nanos / 10**9 > Quantity.parse(item["max"][name]).nanos / least
            ):
                yield invalid(
                    f"{path}.maxLimitRequestRatio[{name}]", ratio, "is greater than max divided by min"
                )


def _name_if_nameless(write: Write) -> None:
    write.name = write.new["metadata"].setdefault("name", chance.uid())


def _strategies(_: ControlPlane) -> Strategies:
    return {LIMIT_RANGES: Strategy(prepare=_name_if_nameless, create_on_update=True)}


RULES = KindRules(
    _strategies,
    defaults={"core.v1.LimitRangeItem": _default_limits},
    checks={"core.v1.LimitRangeSpec": _check_limit_range, "core.v1.LimitRangeItem": _check_limits},
)
