"""Nodes and their runtimes and drivers, namespaces, events, leases, and the policies of a namespace."""

import itertools

from kubekit.api.core_v1 import Event, LimitRangeSpec, NodeSpec, ResourceQuotaSpec
from kubekit.api.node_v1 import RuntimeClass
from kubekit.api.scheduling_v1 import PriorityClass
from kubekit.apimachinery import names
from kubekit.apimachinery.field_errors import Errors, duplicate, forbidden, invalid, required
from kubekit.apimachinery.objects import Object, dig
from kubekit.apimachinery.quantity import Quantity
from kubekit.apiserver.registry.checks import OWN_METADATA
from kubekit.apiserver.registry.metadata import FOREGROUND, ORPHAN, validate_labels
from kubekit.component_helpers.quota import COUNTED_BY_NAME
from kubeling.controlplane.system_objects import SYSTEM_PRIORITIES
from kubeling.validation.common import (
    Check,
    all_of,
    amounts,
    cidr,
    container_resource,
    fields,
    non_negative,
    positive,
    unique,
)

_HIGHEST_USER_PRIORITY = 1_000_000_000
_QUOTA_NAMES = (*COUNTED_BY_NAME, "services.nodeports", "services.loadbalancers", "requests.storage")
_OPPOSITE_SCOPES = ({"BestEffort", "NotBestEffort"}, {"Terminating", "NotTerminating"})
_ASCENDING_BOUNDS = ("min", "defaultRequest", "default", "max")
_LONGEST_NOTE = 1024


def _finalizer(name: str) -> str | None:
    known = "/" in name or name in ("kubernetes", ORPHAN, FOREGROUND)
    return None if known else "name is neither a standard finalizer name nor is it fully qualified"


def _node(spec: NodeSpec, path: str) -> Errors:
    seen = set()
    for index, taint in enumerate(spec.get("taints", ())):
        if (taint["key"], taint["effect"]) in seen:
            yield duplicate(f"{path}.taints[{index}]", taint)
        seen.add((taint["key"], taint["effect"]))


def _runtime_class(runtime: RuntimeClass, _: str) -> Errors:
    yield from amounts(
        dig(runtime, "overhead", "podFixed", default={}), "overhead.limits", container_resource
    )
    scheduling = runtime.get("scheduling", {})
    yield from validate_labels(scheduling.get("nodeSelector", {}), "scheduling.nodeSelector")
    seen = set()
    for index, toleration in enumerate(scheduling.get("tolerations", ())):
        identity = tuple(toleration.get(part) for part in ("key", "operator", "value", "effect"))
        if identity in seen:
            yield duplicate(f"scheduling.tolerations[{index}]", toleration)
        seen.add(identity)


def _csi_node(spec: Object, path: str) -> Errors:
    yield from unique(spec.get("drivers"), "name", f"{path}.drivers")


def _event(event: Event, _: str) -> Errors:
    about, own = event["involvedObject"].get("namespace"), event["metadata"].get("namespace")
    if not event.get("eventTime") and (about or "default") != own:
        yield invalid("involvedObject.namespace", about or "", "does not match event.namespace")


def _new_event(event: Object, _: str) -> Errors:
    if not event.get("eventTime") and not event.get("deprecatedFirstTimestamp"):
        yield required("eventTime")
    if event.get("eventTime"):
        needed = "type", "reportingController", "reportingInstance", "action", "reason"
        yield from (required(name) for name in needed if name not in event)
        if len(event.get("note", "").encode()) > _LONGEST_NOTE:
            yield invalid("note", "", f"can have at most {_LONGEST_NOTE} characters")
    if event.get("type", "Normal") not in ("Normal", "Warning"):
        yield invalid("type", event["type"], "must be Normal or Warning")


def _priority_class(priority: PriorityClass, _: str) -> Errors:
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


def _limit_range(spec: LimitRangeSpec, path: str) -> Errors:
    yield from unique(spec["limits"], "type", f"{path}.limits")


def _limits(item: Object, path: str) -> Errors:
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


def _quota_resource(name: str) -> str | None:
    if "/" in name:
        return names.qualified_name(name)
    known = name in _QUOTA_NAMES or not container_resource(
        name.removeprefix("requests.").removeprefix("limits.")
    )
    return None if known else "must be a standard resource for quota"


def _quota(spec: ResourceQuotaSpec, path: str) -> Errors:
    yield from amounts(spec.get("hard", {}), f"{path}.hard", _quota_resource)
    for name, amount in spec.get("hard", {}).items():
        if name in _QUOTA_NAMES and name != "requests.storage" and Quantity.parse(amount).millis % 1000:
            yield invalid(f"{path}.hard[{name}]", amount, "must be an integer")
    for term in dig(spec, "scopeSelector", "matchExpressions", default=()):
        where, operator = f"{path}.scopeSelector.matchExpressions", term["operator"]
        if term["scopeName"] not in ("PriorityClass", "VolumeAttributesClass") and operator != "Exists":
            yield invalid(f"{where}.operator", operator, "must be 'Exists' for this scope")
        if operator in ("In", "NotIn") and not term.get("values"):
            yield required(f"{where}.values", "must be at least one value when `operator` is 'In' or 'NotIn'")
    scopes = spec.get("scopes", [])
    if any(opposites <= set(scopes) for opposites in _OPPOSITE_SCOPES):
        yield invalid(f"{path}.scopes", scopes, "conflicting scopes")
    of_others = spec.get("hard", {}).keys() & set(_QUOTA_NAMES) - {"pods"}
    of_compute = [name for name in spec.get("hard", ()) if name != "pods" and "/" not in name]
    if (of_others and set(scopes) - {"VolumeAttributesClass"}) or (of_compute and "BestEffort" in scopes):
        yield invalid(f"{path}.scopes", scopes, "unsupported scope applied to resource")


CHECKS: dict[str, Check] = {
    OWN_METADATA: fields(finalizers=_finalizer),
    "core.v1.NodeSpec": all_of(_node, fields(podCIDRs=cidr)),
    "core.v1.NamespaceSpec": all_of(fields(finalizers=names.qualified_name), fields(finalizers=_finalizer)),
    "node.v1.RuntimeClass": all_of(_runtime_class, fields(handler=names.dns_label)),
    "storage.v1.CSINodeSpec": _csi_node,
    "storage.v1.CSINodeDriver": fields(name=lambda name: names.dns_subdomain(name.lower())),
    "storage.v1.VolumeNodeResources": fields(count=non_negative),
    "core.v1.Event": _event,
    "events.v1.Event": _new_event,
    "coordination.v1.LeaseSpec": fields(leaseDurationSeconds=positive, leaseTransitions=non_negative),
    "scheduling.v1.PriorityClass": _priority_class,
    "core.v1.LimitRangeSpec": _limit_range,
    "core.v1.LimitRangeItem": _limits,
    "core.v1.ResourceQuotaSpec": _quota,
}
