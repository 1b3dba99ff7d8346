"""ResourceSlices: the devices that a driver offers. They are only stored."""

import re

from kubekit.api.resource_v1 import Device, ResourceSliceSpec
from kubekit.api.resources import RESOURCE_SLICES
from kubekit.apimachinery import names
from kubekit.apimachinery.field_errors import Errors, duplicate, invalid
from kubekit.apiserver.endpoints.tables import text_column
from kubekit.apiserver.registry.checks import taking_over
from kubekit.apiserver.registry.strategy import immutable_paths, selectable_paths
from kubekit.apiserver.registry.switched_off import SwitchedOff
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies
from kubeling.controlplane.kinds.common.devices import MAX_ITEMS, attribute_name, bounded_items, pool_name
from kubeling.controlplane.kinds.common.stored import only_stored
from kubeling.validation.common import (
    at_most_bytes,
    holds,
    if_present,
    keys_of,
    non_negative,
    positive,
    repeats,
)
from kubeling.validation.placement import check_node_selector
from kubeling.validation.volume_sources import csi_driver_name

_MAX_DEVICES = 128
_NUMBER = r"(?:0|[1-9][0-9]*)"
_PRERELEASE = rf"(?:{_NUMBER}|[0-9]*[a-zA-Z-][0-9a-zA-Z-]*)"
_VERSION = re.compile(
    rf"{_NUMBER}\.{_NUMBER}\.{_NUMBER}(?:-{_PRERELEASE}(?:\.{_PRERELEASE})*)?(?:\+[0-9a-zA-Z-]+(?:\.[0-9a-zA-Z-]+)*)?"
)
_OF_DEVICE = (
    *(
        "consumesCounters",
        "nodeName",
        "nodeSelector",
        "allNodes",
        "taints",
        "bindsToNode",
        "bindingConditions",
    ),
    *("bindingFailureConditions", "allowMultipleAllocations", "capacity.*.requestPolicy"),
)
_SWITCHED_OFF = SwitchedOff(
    "spec.perDeviceNodeSelection",
    "spec.sharedCounters",
    *(f"spec.devices.{name}" for name in _OF_DEVICE),
    counts_as_change=True,
)
_short = at_most_bytes(64)


def _check_spec(spec: ResourceSliceSpec, path: str) -> Errors:
    yield from if_present(driver=csi_driver_name, nodeName=names.dns_subdomain)(spec, path)
    yield from if_present(name=pool_name, generation=non_negative, resourceSliceCount=positive)(
        spec["pool"], f"{path}.pool"
    )
    if "nodeSelector" in spec:
        yield from check_node_selector(spec["nodeSelector"], f"{path}.nodeSelector")
        if len(terms := spec["nodeSelector"]["nodeSelectorTerms"] or ()) != 1:
            yield invalid(f"{path}.nodeSelector.nodeSelectorTerms", terms, "must have exactly one term")
    if spec.get("allNodes") is False:
        yield invalid(f"{path}.allNodes", False, "must be true, or left out")
    if sum(bool(spec.get(name)) for name in ("nodeName", "nodeSelector", "allNodes")) != 1:
        yield invalid(path, "", "exactly one of nodeName, nodeSelector and allNodes is required")
    yield from bounded_items(spec, "devices", path, _check_device, _MAX_DEVICES)
    for index, name in repeats(device["name"] for device in spec["devices"] or ()):
        yield duplicate(f"{path}.devices[{index}].name", name)


def _check_device(device: Device, path: str) -> Errors:
    yield from holds(names.dns_label, device["name"], f"{path}.name")
    attributes = device.get("attributes", {})
    capacity = device.get("capacity", {})
    if len(attributes) + len(capacity) > MAX_ITEMS:
        yield invalid(
            path, len(attributes) + len(capacity), f"may have {MAX_ITEMS} attributes and capacities"
        )
    yield from keys_of(attributes, f"{path}.attributes", attribute_name)
    yield from keys_of(capacity, f"{path}.capacity", attribute_name)
    for name, attribute in attributes.items():
        where = f"{path}.attributes[{name}]"
        if len(attribute) != 1:
            yield invalid(where, attribute, "exactly one value must be specified")
        yield from if_present(string=_short, version=_version)(attribute, where)


def _version(text: str) -> str | None:
    return _short(text) or (None if _VERSION.fullmatch(text) else "must be a semantic version, such as 1.2.3")


def _strategies(_: ControlPlane) -> Strategies:
    return {
        RESOURCE_SLICES: only_stored(
            text_column("Node", "spec.nodeName"),
            text_column("Driver", "spec.driver"),
            text_column("Pool", "spec.pool.name"),
            generations=True,
            rechecks_prefix=False,
            switched_off=_SWITCHED_OFF,
            validate_update=immutable_paths("spec.pool.name", "spec.driver", "spec.nodeName"),
            selectable=selectable_paths("spec.nodeName", "spec.driver"),
            selects_by_namespace=False,
            returns_deleted_object=True,
        )
    }


RULES = KindRules(_strategies, checks={"resource.v1.ResourceSliceSpec": taking_over(_check_spec)})
