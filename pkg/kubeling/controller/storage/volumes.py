"""A volume's phase: Available until it is claimed, and Released once its claim is gone."""

from kubekit.api.core_v1 import PersistentVolume, PersistentVolumeClaim
from kubekit.api.resources import PERSISTENT_VOLUME_CLAIMS, PERSISTENT_VOLUMES
from kubekit.apimachinery.objects import annotations_of, clone, key_of
from kubekit.component_helpers.volumes import BOUND_BY_CONTROLLER
from kubekit.controller import Context, Controller
from kubekit.controller.rules import RECORD_EVENTS
from kubeling.controller.metadata import name_of, uid_of
from kubeling.controller.storage.claims import claim_key_of

PROVISIONED_BY = "pv.kubernetes.io/provisioned-by"


def phase_of(volume: PersistentVolume) -> str:
    return volume.get("status", {}).get("phase", "Pending")


def reclaim_policy_of(volume: PersistentVolume) -> str:
    return volume["spec"].get("persistentVolumeReclaimPolicy", "Retain")


def unbound(volume: PersistentVolume) -> PersistentVolume:
    """A copy that is free again. If a user reserved it for a claim of some name, it stays reserved."""
    volume = clone(volume)
    if volume["metadata"].get("annotations", {}).pop(BOUND_BY_CONTROLLER, None):
        del volume["spec"]["claimRef"]
    else:
        volume["spec"]["claimRef"].pop("uid", None)
    return volume


class VolumePhaseController(Controller[PersistentVolume]):
    rules = (
        "read create delete update on persistentvolumes",
        "update on persistentvolumes/status",
        "read update on persistentvolumeclaims",
        RECORD_EVENTS,
    )

    def __init__(self, context: Context) -> None:
        super().__init__(context, PERSISTENT_VOLUMES)
        by_claim = self.cache.index(claim_key_of)
        self._claims = self.follow(
            PERSISTENT_VOLUME_CLAIMS, lambda claim: map(key_of, by_claim.get(key_of(claim)))
        )

    async def reconcile(self, volume: PersistentVolume) -> None:
        if not volume.get("spec", {}).get("claimRef", {}).get("uid"):
            await self._enter(volume, "Available")
            return
        claim = await self._claim_of(volume)
        if claim and claim["spec"].get("volumeName") in (None, name_of(volume)):
            return  # the claim's binder has it from here
        made_for_it = PROVISIONED_BY in annotations_of(volume) and reclaim_policy_of(volume) == "Delete"
        if claim and not made_for_it:  # the claim took another volume
            await self.client.update(self.resource, unbound(volume))
        elif phase_of(volume) != "Failed":
            await self._enter(volume, "Released")

    async def _claim_of(self, volume: PersistentVolume) -> PersistentVolumeClaim | None:
        """Releasing may destroy data, so our cache's word that the claim is gone is not enough."""
        holder = volume["spec"]["claimRef"]
        namespace = holder.get("namespace", "")
        name = holder.get("name", "")
        claim = self._claims.get(namespace, name)
        if (
            (not claim or uid_of(claim) != holder["uid"])
            and name
            and phase_of(volume) not in ("Released", "Failed")
        ):
            claim = await self.client.find(PERSISTENT_VOLUME_CLAIMS, namespace, name)
        return claim if claim and uid_of(claim) == holder["uid"] else None

    async def _enter(self, volume: PersistentVolume, phase: str) -> None:
        if phase_of(volume) != phase:
            await self.write_status(volume, {"phase": phase})
