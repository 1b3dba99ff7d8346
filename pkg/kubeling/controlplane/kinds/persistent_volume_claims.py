"""PersistentVolumeClaims: requests for storage. Pods embed their spec, so its checks are in `validation`."""

from kubekit.api.core_v1 import PersistentVolumeClaim
from kubekit.api.resources import PERSISTENT_VOLUME_CLAIMS
from kubekit.apimachinery.field_errors import Errors, forbidden
from kubekit.apimachinery.quantity import Quantity
from kubekit.apiserver.endpoints.tables import AGE, NAME, text_column
from kubekit.apiserver.registry.strategy import Strategy
from kubekit.component_helpers.pod_defaults import constants
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies
from kubeling.controlplane.kinds.common.volumes import (
    CLASSES,
    STATUS,
    VOLUME_MODE,
    changed_fields,
    modes_column,
)


def requested_storage(claim: PersistentVolumeClaim) -> Quantity:
    return Quantity.parse(
        ((claim.get("spec", {}).get("resources") or {}).get("requests") or {}).get("storage", "0")
    )


def _validate_claim_update(new: PersistentVolumeClaim, old: PersistentVolumeClaim) -> Errors:
    may_change = {name for name in ("volumeName", "storageClassName") if name not in old["spec"]}
    if old["status"]["phase"] == "Bound":
        may_change |= {"resources", "volumeAttributesClassName"}
    if changed_fields(new["spec"], old["spec"]) - may_change:
        yield forbidden(
            "spec",
            "spec is immutable after creation except resources.requests and volumeAttributesClassName for bound claims",
        )
    capacity = Quantity.parse(old.get("status", {}).get("capacity", {}).get("storage", "0"))
    if requested_storage(new) < requested_storage(old) and requested_storage(new) <= capacity:
        yield forbidden("spec.resources.requests.storage", "field can not be less than status.capacity")


def _strategies(_: ControlPlane) -> Strategies:
    return {
        PERSISTENT_VOLUME_CLAIMS: Strategy(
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
