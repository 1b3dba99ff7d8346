"""PersistentVolumes: storage that outlives the pods that use it."""

from collections.abc import Iterator

from kubekit.api.core_v1 import PersistentVolume
from kubekit.api.resources import PERSISTENT_VOLUMES
from kubekit.apimachinery import clock
from kubekit.apimachinery.field_errors import Errors, forbidden, immutable
from kubekit.apimachinery.objects import annotations_of
from kubekit.apiserver.admission import Write
from kubekit.apiserver.endpoints.tables import AGE, NAME, text_column
from kubekit.apiserver.registry.checks import taking_over
from kubekit.apiserver.registry.strategy import Column, Strategy
from kubekit.component_helpers.pod_defaults import constants
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies
from kubeling.controlplane.kinds.common.volume_specs import SOURCE_ORDER, check_volume_spec
from kubeling.controlplane.kinds.common.volumes import (
    CLASSES,
    STATUS,
    VOLUME_MODE,
    changed_fields,
    class_annotation_warnings,
    modes_column,
)
from kubeling.validation.common import items_of
from kubeling.validation.placement import node_term_warnings
from kubeling.validation.volume_sources import removed_source_warnings

_MOUNT_OPTIONS = "volume.beta.kubernetes.io/mount-options"


def _default(volume: PersistentVolume) -> None:
    constants(persistentVolumeReclaimPolicy="Retain", volumeMode="Filesystem")(volume["spec"])


def _warn(write: Write) -> Iterator[str]:
    if write.subresource:
        return
    spec = write.new["spec"]
    yield from class_annotation_warnings(write.new)
    if _MOUNT_OPTIONS in annotations_of(write.new):
        yield f'metadata.annotations[{_MOUNT_OPTIONS}]: deprecated; use "mountOptions" instead'
    if spec["persistentVolumeReclaimPolicy"] == "Recycle":
        yield "spec.persistentVolumeReclaimPolicy: Recycle is deprecated; let a storage class provision instead"
    selector = spec.get("nodeAffinity", {}).get("required", {})
    for term, where in items_of(selector, "nodeSelectorTerms", "spec.nodeAffinity.required"):
        yield from node_term_warnings(term, where)
    yield from removed_source_warnings(spec.keys() - {"flocker", "quobyte"}, "spec")


def _stamp_phase(write: Write) -> None:
    status = write.new["status"]
    before = write.old["status"] if write.old else {}
    since = before.get("lastPhaseTransitionTime")
    if status["phase"] != before.get("phase") and status.get("lastPhaseTransitionTime") in (None, since):
        status["lastPhaseTransitionTime"] = clock.timestamp()
    elif since:
        status.setdefault("lastPhaseTransitionTime", since)


def _validate_volume_update(new: PersistentVolume, old: PersistentVolume) -> Errors:
    spec = new["spec"].copy()
    if "csi" in spec and "controllerExpandSecretRef" not in old["spec"].get("csi", {}):
        # This one may be added later, when the driver has learned to expand volumes.
        spec["csi"] = spec["csi"].copy()
        spec["csi"].pop("controllerExpandSecretRef", None)
    if changed_fields(spec, old["spec"]).intersection(SOURCE_ORDER):
        yield forbidden(
            "spec.persistentvolumesource", "spec.persistentvolumesource is immutable after creation"
        )
    for name in sorted(
        changed_fields(new["spec"], old["spec"]) & old["spec"].keys() & {"volumeMode", "nodeAffinity"}
    ):
        yield immutable(name, new["spec"].get(name))
    if "volumeAttributesClassName" in old["spec"] and "volumeAttributesClassName" not in new["spec"]:
        yield forbidden("spec.volumeAttributesClassName", "may not be removed")


def _claim(volume: PersistentVolume) -> str:
    claim = volume["spec"].get("claimRef")
    return f"{claim.get('namespace', '')}/{claim.get('name', '')}" if claim else ""


def _strategies(_: ControlPlane) -> Strategies:
    return {
        PERSISTENT_VOLUMES: Strategy(
            warn=_warn,
            prepare=_stamp_phase,
            validate_update=_validate_volume_update,
            returns_deleted_object=True,
            columns=[
                NAME,
                text_column("Capacity", "spec.capacity.storage"),
                modes_column("spec"),
                text_column("Reclaim Policy", "spec.persistentVolumeReclaimPolicy"),
                STATUS,
                Column("Claim", _claim),
                *CLASSES,
                text_column("Reason", "status.reason"),
                AGE,
                VOLUME_MODE,
            ],
        )
    }


RULES = KindRules(
    _strategies,
    defaults={
        "core.v1.PersistentVolume": _default,
        "core.v1.AzureFilePersistentVolumeSource": constants(secretNamespace=None),
        "core.v1.PersistentVolumeStatus": constants(phase="Pending"),
    },
    checks={"core.v1.PersistentVolumeSpec": taking_over(check_volume_spec)},
)
