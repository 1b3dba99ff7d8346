"""PersistentVolumeClaims: requests for storage. Pods embed their spec, so its checks are in `validation`."""

from collections.abc import Iterator
from typing import Any

from kubekit.api.core_v1 import PersistentVolumeClaim, PersistentVolumeClaimSpec, PersistentVolumeClaimStatus
from kubekit.api.resources import PERSISTENT_VOLUME_CLAIMS
from kubekit.apimachinery import names
from kubekit.apimachinery.field_errors import Errors, forbidden, immutable
from kubekit.apimachinery.objects import AnyObject, annotations_of, clone
from kubekit.apimachinery.quantity import Quantity
from kubekit.apiserver.admission import Write
from kubekit.apiserver.endpoints.tables import AGE, NAME, text_column
from kubekit.apiserver.registry.strategy import Strategy, status_checked_by
from kubekit.component_helpers.pod_defaults import constants
from kubekit.component_helpers.volumes import CLASS_ANNOTATION
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies
from kubeling.controlplane.kinds.common.volumes import (
    CLASSES,
    STATUS,
    VOLUME_MODE,
    changed_fields,
    class_annotation_warnings,
    modes_column,
)
from kubeling.validation.amounts import non_negative_amount
from kubeling.validation.claims import claim_warnings
from kubeling.validation.common import holds, one_of

# What `dataSource` could name before there was a `dataSourceRef`. Anything else in it alone is dropped.
_OLD_SOURCES = (("", "PersistentVolumeClaim"), ("snapshot.storage.k8s.io", "VolumeSnapshot"))
_RESIZE_STATES = (
    "ControllerResizeInProgress",
    "ControllerResizeInfeasible",
    "NodeResizePending",
    "NodeResizeInProgress",
    "NodeResizeInfeasible",
)


def requested_storage(claim: PersistentVolumeClaim) -> Quantity:
    return Quantity.parse(
        ((claim.get("spec", {}).get("resources") or {}).get("requests") or {}).get("storage", "0")
    )


def _prepare(write: Write) -> None:
    if not write.subresource:
        _prepare_sources(write.new["spec"], write.old["spec"] if write.old else {})


def _prepare_sources(spec: Any, before: AnyObject) -> None:
    """`dataSourceRef` is the newer and wider of two fields for one thing. Each is filled in from the other."""
    if spec.get("dataSourceRef", {}).get("namespace") and "dataSourceRef" not in before:
        del spec["dataSourceRef"]  # sources in other namespaces are switched off
    source = spec.get("dataSource")
    # An older client's update leaves `dataSourceRef` out, and must not lose the source by that.
    stands_alone = source and "dataSourceRef" not in spec and "dataSource" not in before
    if stands_alone and (source.get("apiGroup") or "", source["kind"]) not in _OLD_SOURCES:
        del spec["dataSource"]
    if "dataSource" in spec:
        spec.setdefault("dataSourceRef", dict(spec["dataSource"]))
    elif "dataSourceRef" in spec:
        spec["dataSource"] = {
            key: value for key, value in spec["dataSourceRef"].items() if key != "namespace"
        }


def _validate_claim_update(new: PersistentVolumeClaim, old: PersistentVolumeClaim) -> Errors:
    spec = new["spec"]
    old = clone(old)
    _prepare_sources(old["spec"], old["spec"])  # it may have been stored with only one of the two
    may_change = set() if "volumeName" in old["spec"] else {"volumeName"}
    annotated = annotations_of(old).get(CLASS_ANNOTATION)
    # The class may be given late, or move from the annotation into its field.
    gets_class = "storageClassName" not in old["spec"] and "storageClassName" in spec
    if gets_class and annotated in (None, spec["storageClassName"]):
        may_change.add("storageClassName")
    if annotations_of(new).get(CLASS_ANNOTATION, annotated if gets_class else None) != annotated:
        yield immutable(f"metadata.annotations.{CLASS_ANNOTATION}", annotations_of(new).get(CLASS_ANNOTATION))
    if old["status"]["phase"] == "Bound":
        may_change.add("volumeAttributesClassName")
        if "requests" in spec["resources"] and _without_size(spec) == _without_size(old["spec"]):
            may_change.add("resources")
    if changed_fields(spec, old["spec"]) - may_change:
        yield forbidden(
            "spec",
            "spec is immutable after creation except resources.requests and volumeAttributesClassName for bound claims",
        )
    capacity = Quantity.parse(old.get("status", {}).get("capacity", {}).get("storage", "0"))
    if requested_storage(new) < requested_storage(old) and requested_storage(new) <= capacity:
        yield forbidden("spec.resources.requests.storage", "field can not be less than status.capacity")
    if spec["volumeMode"] != old["spec"]["volumeMode"]:
        yield immutable("volumeMode", spec["volumeMode"])
    is_applied = "currentVolumeAttributesClassName" in old["status"]
    if (
        is_applied
        and old["spec"].get("volumeAttributesClassName")
        and not spec.get("volumeAttributesClassName")
    ):
        yield forbidden("spec.volumeAttributesClassName", "may not be removed once it has been applied")


def _without_size(spec: PersistentVolumeClaimSpec) -> object:
    return spec["resources"].get("limits"), spec["resources"].get("requests", {}) | {"storage": ""}


def _claim_resource(name: str) -> str | None:
    is_known = name == "storage" or ("/" in name and "kubernetes.io/" not in name)
    return names.qualified_name(name) or (None if is_known else "must be storage, or have a domain")


def _check_status(status: PersistentVolumeClaimStatus, path: str) -> Errors:
    for name, text in status.get("capacity", {}).items():
        yield from holds(non_negative_amount, text, f"{path}.capacity[{name}]")
    for name, text in status.get("allocatedResources", {}).items():
        yield from holds(_claim_resource, name, f"{path}.allocatedResources")
        yield from holds(non_negative_amount, text, f"{path}.allocatedResources[{name}]")
    for name, state in status.get("allocatedResourceStatuses", {}).items():
        yield from holds(_claim_resource, name, f"{path}.allocatedResourceStatuses")
        yield from one_of(state, f"{path}.allocatedResourceStatuses", *_RESIZE_STATES)


def _warn(write: Write) -> Iterator[str]:
    if not write.subresource:
        yield from class_annotation_warnings(write.new)
        yield from claim_warnings(write.new["spec"], "spec")


def _strategies(_: ControlPlane) -> Strategies:
    return {
        PERSISTENT_VOLUME_CLAIMS: Strategy(
            prepare=_prepare,
            warn=_warn,
            parts=status_checked_by(_check_status),
            validate_update=_validate_claim_update,
            returns_deleted_object=True,
            columns=[
                NAME,
                STATUS,
                text_column("Volume", "spec.volumeName"),
                text_column("Capacity", "status.capacity.storage"),
                modes_column("status"),
                *CLASSES,
                AGE,
                VOLUME_MODE,
            ],
        )
    }


RULES = KindRules(
    _strategies,
    defaults={
        "core.v1.PersistentVolumeClaimSpec": constants(volumeMode="Filesystem"),
        "core.v1.PersistentVolumeClaimStatus": constants(phase="Pending"),
    },
)
