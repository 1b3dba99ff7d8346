"""Grants a claim's wish for more room, if its volume is one of our folders.

A folder has no size, so there is nothing to do on a node: the volume and the claim only have to say the new one.
"""

from kubekit.api.core_v1 import PersistentVolumeClaim
from kubekit.api.resources import PERSISTENT_VOLUME_CLAIMS, PERSISTENT_VOLUMES
from kubekit.apimachinery.objects import annotations_of, clone
from kubekit.apimachinery.quantity import Quantity
from kubekit.component_helpers.volumes import LOCAL_PATH, capacity_of, is_held_for, wanted_size
from kubekit.controller import Context, Controller
from kubekit.controller.rules import RECORD_EVENTS
from kubeling.controller.metadata import name_of
from kubeling.controller.storage.claims import claim_key_of
from kubeling.controller.storage.volumes import PROVISIONED_BY


class FolderExpander(Controller[PersistentVolumeClaim]):
    rules = (
        "read create delete update on persistentvolumes",
        "read update on persistentvolumeclaims",
        "update on persistentvolumeclaims/status",
        RECORD_EVENTS,
    )

    def __init__(self, context: Context) -> None:
        super().__init__(context, PERSISTENT_VOLUME_CLAIMS)
        self._volumes = self.follow(PERSISTENT_VOLUMES, claim_key_of)

    async def reconcile(self, claim: PersistentVolumeClaim) -> None:
        status = claim.get("status", {})
        granted = Quantity.parse(status.get("capacity", {}).get("storage", "0"))
        if status.get("phase") != "Bound" or wanted_size(claim) <= granted:
            return
        volume = self._volumes.get("", claim["spec"].get("volumeName", ""))
        if not volume or not is_held_for(volume, claim):
            return
        if annotations_of(volume).get(PROVISIONED_BY) != LOCAL_PATH:
            message = "waiting for an external controller to expand this PVC"
            self.events.normal(claim, "ExternalExpanding", message)
            return
        if capacity_of(volume) < wanted_size(claim):
            volume = clone(volume)
            volume["spec"]["capacity"]["storage"] = claim["spec"]["resources"]["requests"]["storage"]
            volume = await self.client.update(PERSISTENT_VOLUMES, volume)
        await self.write_status(claim, {**status, "capacity": volume["spec"]["capacity"]})
        self.events.normal(claim, "VolumeResizeSuccessful", f"Resized volume {name_of(volume)}")
