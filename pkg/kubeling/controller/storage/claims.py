"""Binds each claim to a volume, or asks its class's provisioner for one.

A binding is two pointers and two phases, and so four writes. The volume's pointer comes first, and
from there on a sync that was cut short is simply continued.
"""

from collections.abc import Iterable

from kubekit.api.core_v1 import PersistentVolume, PersistentVolumeClaim, PersistentVolumeClaimStatus
from kubekit.api.resources import PERSISTENT_VOLUME_CLAIMS, PERSISTENT_VOLUMES, STORAGE_CLASSES
from kubekit.api.storage_v1 import StorageClass
from kubekit.apimachinery.objects import annotations_of, clone, is_terminating, join_key, key_of
from kubekit.component_helpers import volumes
from kubekit.component_helpers.volumes import BIND_COMPLETED, BOUND_BY_CONTROLLER, SELECTED_NODE
from kubekit.controller import Context, Controller
from kubekit.controller.rules import RECORD_EVENTS
from kubeling.controller.metadata import name_of, reference_to

PROVISIONER = "volume.kubernetes.io/storage-provisioner"
_BETA_PROVISIONER = "volume.beta.kubernetes.io/storage-provisioner"


def claim_key_of(volume: PersistentVolume) -> list[str]:
    holder = volume["spec"].get("claimRef")
    return [join_key(holder.get("namespace", ""), holder.get("name", ""))] if holder else []


def volume_name_of(claim: PersistentVolumeClaim) -> list[str]:
    """An informer index: claims by their volume, and those without one under the empty name."""
    return [claim["spec"].get("volumeName", "")]


def best_volume(
    claim: PersistentVolumeClaim, offered: Iterable[PersistentVolume], *, only_reserved: bool
) -> PersistentVolume | None:
    """One that is reserved for the claim, or else the free one with the fewest modes and the least room."""
    suitable = [volume for volume in offered if volumes.suits(volume, claim)]
    reserved = [volume for volume in suitable if volumes.is_held_for(volume, claim)]
    free = [] if only_reserved else [volume for volume in suitable if volumes.is_on_offer(volume, claim)]
    return min(
        reserved or free,
        key=lambda volume: (
            len(volume["spec"].get("accessModes", ())),
            volumes.capacity_of(volume),
            name_of(volume),
        ),
        default=None,
    )


class ClaimBinder(Controller[PersistentVolumeClaim]):
    workers = 1  # so that two claims do not reach for the same volume

    rules = (
        "read create delete update on persistentvolumes",
        "update on persistentvolumes/status",
        "read update on persistentvolumeclaims",
        "update on persistentvolumeclaims/status",
        "read create delete on pods",
        "read on storageclasses in storage.k8s.io",
        "list watch on nodes",
        RECORD_EVENTS,
        "watch on events",
        "get on services",
    )

    def __init__(self, context: Context) -> None:
        super().__init__(context, PERSISTENT_VOLUME_CLAIMS)
        self._by_volume = self.cache.index(volume_name_of)
        self._volumes = self.follow(PERSISTENT_VOLUMES, self._interested_in)
        self._classes = self.follow(STORAGE_CLASSES, lambda _: map(key_of, self._by_volume.get("")))

    async def reconcile(self, claim: PersistentVolumeClaim) -> None:
        name = claim["spec"].get("volumeName")
        was_bound = BIND_COMPLETED in annotations_of(claim)
        if not name and not was_bound:
            await self._find_volume(claim)
        elif (volume := self._volumes.get("", name or "")) is None:
            if was_bound:
                await self._lose(
                    claim,
                    "ClaimLost",
                    "Bound claim has lost its PersistentVolume. Data on the volume is lost!",
                )
        elif volumes.is_held_for(volume, claim):
            await self._bind(claim, volume)
        elif "claimRef" not in volume["spec"]:
            if was_bound or volumes.suits(volume, claim):
                await self._bind(claim, volume)
            else:
                message = f'Cannot bind to requested volume "{name}": its size, class or modes do not suit the claim'
                self.events.warning(claim, "VolumeMismatch", message)
        elif was_bound:
            await self._lose(
                claim,
                "ClaimMisbound",
                "Two claims are bound to the same volume, this one is bound incorrectly",
            )
        else:
            self.events.warning(
                claim, "FailedBinding", f'volume "{name}" already bound to a different claim.'
            )

    def _interested_in(self, volume: PersistentVolume) -> list[str]:
        unserved = [] if "claimRef" in volume["spec"] else self._by_volume.get("")
        return [*claim_key_of(volume), *map(key_of, self._by_volume.get(name_of(volume)) + unserved)]

    async def _find_volume(self, claim: PersistentVolumeClaim) -> None:
        if is_terminating(claim):
            return
        class_name = volumes.class_name_of(claim)
        storage_class = self._classes.get("", class_name)
        waits_for_pod = (storage_class or {}).get("volumeBindingMode") == "WaitForFirstConsumer"
        default = volumes.default_class_name(self._classes.all())
        if volume := best_volume(claim, self._volumes.all(), only_reserved=waits_for_pod):
            await self._bind(claim, volume)
        elif not class_name and "storageClassName" not in claim["spec"] and default:
            classed: PersistentVolumeClaim = {**claim, "spec": {**claim["spec"], "storageClassName": default}}
            await self.client.update(self.resource, classed)
        elif waits_for_pod and SELECTED_NODE not in annotations_of(claim):
            self.events.normal(
                claim, "WaitForFirstConsumer", "waiting for first consumer to be created before binding"
            )
        elif storage_class:
            await self._ask_provisioner(claim, storage_class)
        elif class_name:
            self.events.warning(
                claim, "ProvisioningFailed", f'storageclass.storage.k8s.io "{class_name}" not found'
            )
        else:
            message = "no persistent volumes available for this claim and no storage class is set"
            self.events.normal(claim, "FailedBinding", message)

    async def _ask_provisioner(self, claim: PersistentVolumeClaim, storage_class: StorageClass) -> None:
        provisioner = storage_class["provisioner"]
        if provisioner.startswith("kubernetes.io/"):
            self.events.warning(claim, "ProvisioningFailed", f"no volume plugin matched name: {provisioner}")
        elif annotations_of(claim).get(PROVISIONER) != provisioner:
            asking = clone(claim)
            asking["metadata"].setdefault("annotations", {}).update(
                {PROVISIONER: provisioner, _BETA_PROVISIONER: provisioner}
            )
            await self.client.update(self.resource, asking)
            message = f"Waiting for a volume to be created by the provisioner '{provisioner}', or by hand"
            self.events.normal(claim, "ExternalProvisioning", message)

    async def _bind(self, claim: PersistentVolumeClaim, volume: PersistentVolume) -> None:
        if not volume.get("spec", {}).get("claimRef", {}).get("uid"):
            volume = clone(volume)
            if "claimRef" not in volume["spec"]:
                volume["metadata"].setdefault("annotations", {})[BOUND_BY_CONTROLLER] = "yes"
            volume["spec"]["claimRef"] = {**reference_to(self.resource, claim), "apiVersion": "v1"}
            volume = await self.client.update(PERSISTENT_VOLUMES, volume)
        if volume.get("status", {}).get("phase") != "Bound":
            taken: PersistentVolume = {**volume, "status": {"phase": "Bound"}}
            await self.client.update(PERSISTENT_VOLUMES, taken, "status")
        if not volumes.is_bound(claim):
            claim = clone(claim)
            marks = (
                [BIND_COMPLETED] if claim["spec"].get("volumeName") else [BIND_COMPLETED, BOUND_BY_CONTROLLER]
            )
            claim["metadata"].setdefault("annotations", {}).update(dict.fromkeys(marks, "yes"))
            claim["spec"]["volumeName"] = name_of(volume)
            claim = await self.client.update(self.resource, claim)
        status: PersistentVolumeClaimStatus = {
            **claim["status"],
            "accessModes": volume["spec"].get("accessModes", []),
        }
        if status.get("phase") != "Bound":  # afterwards the capacity is a resizer's to change
            status["phase"] = "Bound"
            status["capacity"] = volume["spec"].get("capacity", {})
        await self.write_status(claim, status)

    async def _lose(self, claim: PersistentVolumeClaim, reason: str, message: str) -> None:
        if claim.get("status", {}).get("phase") != "Lost":
            await self.write_status(claim, {"phase": "Lost"})
            self.events.warning(claim, reason, message)
