"""ResourceClaims and their templates: requests for devices. They are only stored, and no device is allocated."""

from collections.abc import Iterator
from functools import partial

from kubekit.api.resource_v1 import (
    AllocatedDeviceStatus,
    AllocationResult,
    DeviceAllocationConfiguration,
    DeviceConstraint,
    DeviceRequest,
    DeviceRequestAllocationResult,
    DeviceToleration,
    ExactDeviceRequest,
    ResourceClaim,
    ResourceClaimSpec,
    ResourceClaimTemplateSpec,
)
from kubekit.api.resources import NAMESPACES, RESOURCE_CLAIM_TEMPLATES, RESOURCE_CLAIMS
from kubekit.apimachinery import names
from kubekit.apimachinery.field_errors import Errors, duplicate, forbidden, invalid
from kubekit.apimachinery.objects import AnyObject, Object, annotations_of, is_terminating, labels_of
from kubekit.apiserver.admission import Write
from kubekit.apiserver.endpoints.tables import joined
from kubekit.apiserver.registry.checks import taking_over
from kubekit.apiserver.registry.metadata import validate_annotations, validate_labels
from kubekit.apiserver.registry.strategy import Column, Part, immutable_paths, take_status_alone
from kubekit.apiserver.registry.switched_off import SwitchedOff
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies
from kubeling.controlplane.kinds.common.devices import (
    MAX_ITEMS,
    attribute_name,
    bounded_items,
    check_configuration,
    check_device_selector,
    check_free_object,
    pool_name,
)
from kubeling.controlplane.kinds.common.stored import only_stored
from kubeling.validation.addresses import address_in_range
from kubeling.validation.common import (
    all_of,
    at_most,
    at_most_bytes,
    check_conditions,
    fields,
    holds,
    if_present,
    items_of,
    needing,
    one_of,
    positive,
    repeats,
)
from kubeling.validation.placement import check_node_selector
from kubeling.validation.volume_sources import csi_driver_name

_MAX_ALTERNATIVES = 8
_MAX_CONSUMERS = 256
_ADMIN_LABEL = "resource.kubernetes.io/admin-access"
_OF_SPEC = ("devices.requests.exactly.capacity", "devices.requests.firstAvailable.capacity")
_OF_RESULT = ("bindingConditions", "bindingFailureConditions", "shareID", "consumedCapacity")
_OF_STATUS = (
    *(f"allocation.devices.results.{name}" for name in _OF_RESULT),
    *("allocation.allocationTimestamp", "devices.shareID"),
)
_device_names = if_present(driver=csi_driver_name, pool=pool_name, device=names.dns_label)


def _default_request(request: ExactDeviceRequest) -> None:
    if request.setdefault("allocationMode", "ExactCount") == "ExactCount":
        request.setdefault("count", 1)


def _request_names(spec: ResourceClaimSpec) -> set[str]:
    requests = spec["devices"]["requests"] or []
    alternatives = {
        f"{each['name']}/{sub['name']}" for each in requests for sub in each.get("firstAvailable", ())
    }
    return alternatives | {each["name"] for each in requests}


def _check_spec(spec: ResourceClaimSpec, path: str) -> Errors:
    devices = spec["devices"]
    path = f"{path}.devices"
    references = partial(_check_references, _request_names(spec))
    yield from bounded_items(devices, "requests", path, _check_request)
    yield from _distinct_names(devices, "requests", path, MAX_ITEMS)
    yield from bounded_items(devices, "constraints", path, all_of(references, _check_constraint))
    yield from bounded_items(devices, "config", path, all_of(references, check_configuration))


def _distinct_names(struct: AnyObject, name: str, path: str, most: int) -> Errors:
    if len(items := struct.get(name) or ()) <= most:
        for index, value in repeats(item["name"] for item in items):
            yield duplicate(f"{path}.{name}[{index}].name", value)


def _check_request(request: DeviceRequest, path: str) -> Errors:
    yield from holds(names.dns_label, request["name"], f"{path}.name")
    if ("exactly" in request) == ("firstAvailable" in request):
        yield invalid(path, "", "exactly one of `exactly` and `firstAvailable` is required")
    if "exactly" in request:
        yield from _check_selection(request["exactly"], f"{path}.exactly")
    if "firstAvailable" in request:
        check = all_of(if_present(name=names.dns_label), _check_selection)
        yield from bounded_items(request, "firstAvailable", path, check, _MAX_ALTERNATIVES)
        yield from _distinct_names(request, "firstAvailable", path, _MAX_ALTERNATIVES)


def _check_selection(request: AnyObject, path: str) -> Errors:
    yield from holds(names.dns_subdomain, request["deviceClassName"], f"{path}.deviceClassName")
    yield from bounded_items(request, "selectors", path, check_device_selector)
    for toleration, where in items_of(request, "tolerations", path):
        yield from _check_toleration(toleration, where)
    mode = request.get("allocationMode")
    yield from one_of(mode, f"{path}.allocationMode", "All", "ExactCount")
    if mode == "All" and "count" in request:
        yield invalid(f"{path}.count", request["count"], "may not be set when allocationMode is All")
    elif mode == "ExactCount":
        yield from holds(positive, request["count"], f"{path}.count")


def _check_toleration(toleration: DeviceToleration, path: str) -> Errors:
    yield from fields(key=names.qualified_name)(toleration, path)
    yield from one_of(toleration["operator"], f"{path}.operator", "Equal", "Exists")
    yield from one_of(toleration.get("effect"), f"{path}.effect", "NoExecute", "NoSchedule")
    if toleration["operator"] == "Equal":
        yield from fields(value=names.label_value)(toleration, path)
    elif toleration["operator"] == "Exists" and "value" in toleration:
        yield invalid(f"{path}.value", toleration["value"], "must be empty when the operator is Exists")


def _check_references(known: set[str], holder: AnyObject, path: str) -> Errors:
    def check(name: str, where: str) -> Errors:
        if name not in known:
            yield invalid(where, name, "must be the name of one of the claim's requests")

    yield from bounded_items(holder, "requests", path, check)
    for index, name in repeats(listed) if len(listed := holder.get("requests", ())) <= MAX_ITEMS else ():
        yield duplicate(f"{path}.requests[{index}]", name)


def _check_constraint(constraint: DeviceConstraint, path: str) -> Errors:
    field = (
        "distinctAttribute" if constraint.keys() - {"requests"} == {"distinctAttribute"} else "matchAttribute"
    )
    name = str(constraint.get(field, ""))
    complaint = attribute_name(name) if "/" in name else "must be an attribute's name, with its domain"
    if complaint:
        yield invalid(f"{path}.{field}", name, complaint)


def _check_template(spec: ResourceClaimTemplateSpec, path: str) -> Errors:
    yield from validate_labels(labels_of(spec), f"{path}.metadata.labels")
    yield from validate_annotations(annotations_of(spec), f"{path}.metadata.annotations")
    for name in sorted(spec["metadata"].keys() - {"labels", "annotations"}):
        yield forbidden(f"{path}.metadata.{name}", "cannot be set")


def _validate_status(new: ResourceClaim, old: ResourceClaim) -> Errors:
    status = new["status"]
    allocation = status.get("allocation")
    consumers = status.get("reservedFor", [])
    yield from bounded_items(
        status, "reservedFor", "status", needing("resource", "name", "uid"), _MAX_CONSUMERS
    )
    for index, uid in repeats(consumer["uid"] for consumer in consumers):
        yield duplicate(f"status.reservedFor[{index}].uid", uid)
    if consumers and allocation is None:
        yield forbidden("status.reservedFor", "a claim must be allocated first")
    if allocation is not None and "allocation" in old["status"]:
        yield from immutable_paths("status.allocation")(new, old)
    elif allocation is not None:
        yield from _check_allocation(allocation, "status.allocation", _request_names(new["spec"]))
    # While an allocation is being taken back, its devices may still be described.
    results = (old["status"].get("allocation") or allocation or {}).get("devices", {}).get("results", ())
    allocated = {(each["driver"], each["pool"], each["device"]) for each in results}
    for device, where in items_of(status, "devices", "status"):
        yield from _check_device_status(device, where)
        identity = (device["driver"], device["pool"], device["device"])
        if identity not in allocated:
            yield invalid(where, identity, "must be one of the allocated devices, and come once")
        allocated.discard(identity)


def _check_allocation(allocation: AllocationResult, path: str, requests: set[str]) -> Errors:
    def check_result(result: DeviceRequestAllocationResult, where: str) -> Errors:
        yield from _device_names(result, where)
        if result["request"] not in requests:
            yield invalid(
                f"{where}.request", result["request"], "must be the name of one of the claim's requests"
            )

    def check_source(configuration: DeviceAllocationConfiguration, where: str) -> Errors:
        return one_of(configuration["source"], f"{where}.source", "FromClaim", "FromClass")

    check = all_of(check_source, partial(_check_references, requests), check_configuration)
    yield from bounded_items(allocation["devices"], "results", f"{path}.devices", check_result)
    yield from bounded_items(allocation["devices"], "config", f"{path}.devices", check, 2 * MAX_ITEMS)
    if "nodeSelector" in allocation:
        yield from check_node_selector(allocation["nodeSelector"], f"{path}.nodeSelector")


def _check_device_status(device: AllocatedDeviceStatus, path: str) -> Errors:
    yield from _device_names(device, path)
    yield from at_most(8, device, "conditions", path)
    yield from check_conditions(device, path)
    if "data" in device:
        yield from check_free_object(device["data"], f"{path}.data")
    network = device.get("networkData", {})
    path = f"{path}.networkData"
    yield from fields(interfaceName=at_most_bytes(256), hardwareAddress=at_most_bytes(128))(network, path)
    yield from bounded_items(network, "ips", path, partial(holds, address_in_range), 16)
    for index, text in repeats(network.get("ips", ())):
        yield duplicate(f"{path}.ips[{index}]", text)


def _new_admin_accesses(write: Write) -> Iterator[str]:
    """The paths of the requests of a new claim or template, or of the results of a new allocation, that have it."""
    if not write.old:
        spec = write.new["spec"].get("spec", write.new["spec"])
        for request, where in items_of(spec["devices"], "requests", "spec.devices"):
            if request.get("exactly", {}).get("adminAccess"):
                yield where
    elif write.subresource == "status" and "allocation" not in write.old["status"]:
        devices = write.new["status"].get("allocation", {}).get("devices", {})
        for result, where in items_of(devices, "results", "status.allocation.devices"):
            if result.get("adminAccess"):
                yield where


def _state(claim: ResourceClaim) -> str:
    words = {
        "deleted": is_terminating(claim),
        "allocated": "allocation" in claim["status"],
        "reserved": "reservedFor" in claim["status"],
    }
    return joined((word for word, holds_now in words.items() if holds_now), "pending")


def _strategies(plane: ControlPlane) -> Strategies:
    namespaces = plane.api.mirror(NAMESPACES)

    def admin_access(write: Write) -> Errors:
        """A device that others use may be asked for, or given, only in a namespace that is labelled for it."""
        namespace = namespaces.get("", write.namespace)
        if namespace and labels_of(namespace).get(_ADMIN_LABEL) == "true":
            return
        if where := next(_new_admin_accesses(write), None):
            yield forbidden(f"{where}.adminAccess", f"needs the label {_ADMIN_LABEL}=true on the namespace")

    shared: Object = {
        "is_costly": True,
        "validate_write": admin_access,
        "validate_update": immutable_paths("spec"),
        "returns_deleted_object": True,
    }
    of_claim = SwitchedOff(*(f"spec.{path}" for path in _OF_SPEC), *(f"status.{path}" for path in _OF_STATUS))
    of_template = SwitchedOff(*(f"spec.spec.{path}" for path in _OF_SPEC))
    return {
        RESOURCE_CLAIMS: only_stored(
            Column("State", _state),
            switched_off=of_claim,
            parts={"status": Part(take_status_alone, _validate_status)},
            **shared,
        ),
        RESOURCE_CLAIM_TEMPLATES: only_stored(switched_off=of_template, **shared),
    }


RULES = KindRules(
    _strategies,
    defaults={
        "resource.v1.ExactDeviceRequest": _default_request,
        "resource.v1.DeviceSubRequest": _default_request,
    },
    checks={
        "resource.v1.ResourceClaimSpec": taking_over(_check_spec),
        "resource.v1.ResourceClaimTemplateSpec": _check_template,
    },
)
