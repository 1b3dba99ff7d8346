"""Persistent volumes, their claims and storage classes."""

from collections.abc import Callable
from typing import Any

from kubekit.api.core_v1 import PersistentVolume, PersistentVolumeClaim
from kubekit.api.resources import PERSISTENT_VOLUME_CLAIMS, PERSISTENT_VOLUMES, STORAGE_CLASSES
from kubekit.apimachinery import clock
from kubekit.apimachinery.field_errors import Errors, forbidden
from kubekit.apimachinery.objects import AnyObject, Object, annotations_of, dig, is_terminating
from kubekit.apimachinery.quantity import Quantity
from kubekit.apiserver.admission import Write
from kubekit.apiserver.endpoints.tables import AGE, NAME, joined, text_column
from kubekit.apiserver.registry.strategy import Column, Strategy, immutable_paths
from kubekit.component_helpers.pod_defaults import constants
from kubekit.component_helpers.volumes import is_default_class
from kubeling.controlplane.context import ControlPlane, Strategies
from kubeling.validation.volumes import VOLUME_SETTINGS

CLASS_ANNOTATION = "volume.beta.kubernetes.io/storage-class"
_MODES = {"ReadWriteOnce": "RWO", "ReadOnlyMany": "ROX", "ReadWriteMany": "RWX", "ReadWriteOncePod": "RWOP"}

DEFAULTS: dict[str, Callable[[Any], None]] = {
    "core.v1.PersistentVolumeSpec": constants(
        persistentVolumeReclaimPolicy="Retain", volumeMode="Filesystem"
    ),
    "core.v1.PersistentVolumeStatus": constants(phase="Pending"),
    "core.v1.PersistentVolumeClaimSpec": constants(volumeMode="Filesystem"),
    "core.v1.PersistentVolumeClaimStatus": constants(phase="Pending"),
    "storage.v1.StorageClass": constants(reclaimPolicy="Delete", volumeBindingMode="Immediate"),
}


def _stamp_phase(write: Write) -> None:
    status, before = write.new["status"], write.old["status"] if write.old else {}
    since = before.get("lastPhaseTransitionTime")
    if status["phase"] != before.get("phase") and status.get("lastPhaseTransitionTime") in (None, since):
        status["lastPhaseTransitionTime"] = clock.timestamp()
    elif since:
        status.setdefault("lastPhaseTransitionTime", since)


def _changed_fields(new: AnyObject, old: AnyObject) -> set[str]:
    return {name for name in new.keys() | old.keys() if new.get(name) != old.get(name)}


def _validate_volume_update(new: PersistentVolume, old: PersistentVolume) -> Errors:
    if _changed_fields(new["spec"], old["spec"]) - VOLUME_SETTINGS:
        yield forbidden(
            "spec.persistentvolumesource", "spec.persistentvolumesource is immutable after creation"
        )
    fixed = ["spec.volumeMode", *(["spec.nodeAffinity"] if "nodeAffinity" in old["spec"] else [])]
    yield from immutable_paths(*fixed)(new, old)


def requested_storage(claim: AnyObject) -> Quantity:
    return Quantity.parse(dig(claim, "spec", "resources", "requests", "storage", default="0"))


def _validate_claim_update(new: PersistentVolumeClaim, old: PersistentVolumeClaim) -> Errors:
    may_change = {name for name in ("volumeName", "storageClassName") if name not in old["spec"]}
    if old["status"]["phase"] == "Bound":
        may_change |= {"resources", "volumeAttributesClassName"}
    if _changed_fields(new["spec"], old["spec"]) - may_change:
        yield forbidden(
            "spec",
            "spec is immutable after creation except resources.requests and volumeAttributesClassName for bound claims",
        )
    capacity = Quantity.parse(dig(old, "status", "capacity", "storage", default="0"))
    if requested_storage(new) < requested_storage(old) and requested_storage(new) <= capacity:
        yield forbidden("spec.resources.requests.storage", "field can not be less than status.capacity")


def _validate_class_update(new: Object, old: Object) -> Errors:
    for name in sorted(_changed_fields(new, old) & {"parameters", "provisioner", "reclaimPolicy"}):
        yield forbidden(name, f"updates to {name} are forbidden.")
    yield from immutable_paths("volumeBindingMode")(new, old)


def _modes_column(part: str) -> Column:
    return Column(
        "Access Modes",
        lambda obj: joined(
            (short for mode, short in _MODES.items() if mode in obj[part].get("accessModes", ())), ""
        ),
    )


def _claim(volume: PersistentVolume) -> str:
    claim = volume["spec"].get("claimRef")
    return f"{claim.get('namespace', '')}/{claim.get('name', '')}" if claim else ""


def _class_name(storage_class: Object) -> str:
    return f"{storage_class['metadata']['name']}{' (default)' if is_default_class(storage_class) else ''}"


_STATUS = Column("Status", lambda obj: "Terminating" if is_terminating(obj) else obj["status"]["phase"])
_CLASSES = [
    Column(
        "StorageClass",
        lambda obj: annotations_of(obj).get(CLASS_ANNOTATION) or obj["spec"].get("storageClassName", ""),
    ),
    text_column("VolumeAttributesClass", "spec.volumeAttributesClassName", "<unset>"),
]
_VOLUME_MODE = text_column("VolumeMode", "spec.volumeMode", wide=True)


def strategies(_: ControlPlane) -> Strategies:
    return {
        PERSISTENT_VOLUMES: Strategy(
            prepare=_stamp_phase,
            validate_update=_validate_volume_update,
            returns_deleted_object=True,
            columns=[
                NAME,
                text_column("Capacity", "spec.capacity.storage"),
                _modes_column("spec"),
                text_column("Reclaim Policy", "spec.persistentVolumeReclaimPolicy"),
                _STATUS,
                Column("Claim", _claim),
                *_CLASSES,
                text_column("Reason", "status.reason"),
                AGE,
                _VOLUME_MODE,
            ],
        ),
        PERSISTENT_VOLUME_CLAIMS: Strategy(
            validate_update=_validate_claim_update,
            returns_deleted_object=True,
            columns=[
                NAME,
                _STATUS,
                text_column("Volume", "spec.volumeName"),
                text_column("Capacity", "status.capacity.storage"),
                _modes_column("status"),
                *_CLASSES,
                AGE,
                _VOLUME_MODE,
            ],
        ),
        STORAGE_CLASSES: Strategy(
            validate_update=_validate_class_update,
            returns_deleted_object=True,
            columns=[
                Column("Name", _class_name, format="name"),
                text_column("Provisioner", "provisioner"),
                text_column("ReclaimPolicy", "reclaimPolicy"),
                text_column("VolumeBindingMode", "volumeBindingMode"),
                Column("AllowVolumeExpansion", lambda obj: obj.get("allowVolumeExpansion", False)),
                AGE,
            ],
        ),
    }
