"""PersistentVolumes: storage that outlives the pods that use it."""

from kubekit.api.core_v1 import PersistentVolume
from kubekit.api.resources import PERSISTENT_VOLUMES
from kubekit.apimachinery import clock
from kubekit.apimachinery.field_errors import Errors, forbidden, required, unsupported
from kubekit.apiserver.admission import Write
from kubekit.apiserver.endpoints.tables import AGE, NAME, text_column
from kubekit.apiserver.registry.strategy import Column, Strategy, immutable_paths
from kubekit.component_helpers.pod_defaults import constants
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies
from kubeling.controlplane.kinds.common.volumes import (
    CLASSES,
    STATUS,
    VOLUME_MODE,
    changed_fields,
    modes_column,
)
from kubeling.validation.common import exactly_one
from kubeling.validation.volumes import VOLUME_SETTINGS, check_size_and_modes


def _check_persistent_volume(volume: PersistentVolume, _: str) -> Errors:
    spec = volume["spec"]
    capacity = spec.get("capacity", {})
    yield from check_size_and_modes(
        spec, "spec", capacity.get("storage"), "spec.capacity[storage]" if capacity else "spec.capacity"
    )
    if capacity.keys() - {"storage"}:
        yield unsupported("spec.capacity", capacity, ["storage"])
    yield from exactly_one("volume type", *sorted(spec.keys() - VOLUME_SETTINGS))(spec, "spec")
    if "local" in spec and "nodeAffinity" not in spec:
        yield required("spec.nodeAffinity", "Local volume requires node affinity")
    if "nodeAffinity" in spec and "required" not in spec["nodeAffinity"]:
        yield required("spec.nodeAffinity.required", "must specify required node constraints")
    if spec["persistentVolumeReclaimPolicy"] == "Recycle" and not spec.get("hostPath", {}).get(
        "path", "x"
    ).strip("/."):
        yield forbidden(
            "spec.persistentVolumeReclaimPolicy", "may not be 'recycle' for a hostPath mount of '/'"
        )


def _stamp_phase(write: Write) -> None:
    status = write.new["status"]
    before = write.old["status"] if write.old else {}
    since = before.get("lastPhaseTransitionTime")
    if status["phase"] != before.get("phase") and status.get("lastPhaseTransitionTime") in (None, since):
        status["lastPhaseTransitionTime"] = clock.timestamp()
    elif since:
        status.setdefault("lastPhaseTransitionTime", since)


def _validate_volume_update(new: PersistentVolume, old: PersistentVolume) -> Errors:
    if changed_fields(new["spec"], old["spec"]) - VOLUME_SETTINGS:
        yield forbidden(
            "spec.persistentvolumesource", "spec.persistentvolumesource is immutable after creation"
        )
    fixed = ["spec.volumeMode", *(["spec.nodeAffinity"] if "nodeAffinity" in old["spec"] else [])]
    yield from immutable_paths(*fixed)(new, old)


def _claim(volume: PersistentVolume) -> str:
    claim = volume["spec"].get("claimRef")
    return f"{claim.get('namespace', '')}/{claim.get('name', '')}" if claim else ""


def _strategies(_: ControlPlane) -> Strategies:
    return {
        PERSISTENT_VOLUMES: Strategy(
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
        "core.v1.PersistentVolumeSpec": constants(
            persistentVolumeReclaimPolicy="Retain", volumeMode="Filesystem"
        ),
        "core.v1.PersistentVolumeStatus": constants(phase="Pending"),
    },
    checks={"core.v1.PersistentVolume": _check_persistent_volume},
)
