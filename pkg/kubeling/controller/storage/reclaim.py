"""Carries out the Delete and Recycle policies of released volumes that are folders on nodes."""

from pathlib import PurePosixPath

from kubekit.api.core_v1 import PersistentVolume
from kubekit.api.resources import NODES, PERSISTENT_VOLUMES
from kubekit.apimachinery.objects import annotations_of, is_terminating, key_of
from kubekit.component_helpers import hollow
from kubekit.component_helpers.node_affinity import node_selector_matches
from kubekit.component_helpers.volumes import LOCAL_PATH
from kubekit.controller import Controller
from kubekit.controller.rules import RECORD_EVENTS
from kubeling.controller.context import ManagerContext
from kubeling.controller.metadata import delete, name_of
from kubeling.controller.nodes.conditions import readiness, taints_of
from kubeling.controller.storage.helper_pods import FolderTask, HelperPods
from kubeling.controller.storage.local_path import HAS_FOLDER, ROOT, SHARED_ROOT
from kubeling.controller.storage.protection import set_finalizer
from kubeling.controller.storage.volumes import PROVISIONED_BY, phase_of, reclaim_policy_of, unbound

_SCRATCH = PurePosixPath("/tmp")


def removable_folder(volume: PersistentVolume) -> PurePosixPath | None:
    """The folder that we made for it, or one below /tmp. Anything else on a node may be someone's only copy."""
    folder = PurePosixPath(volume.get("spec", {}).get("hostPath", {}).get("path", ""))
    ours = folder in (ROOT / name_of(volume), SHARED_ROOT / name_of(volume))
    return folder if ours or (_SCRATCH in folder.parents and ".." not in folder.parts) else None


class Reclaimer(Controller[PersistentVolume]):
    rules = (
        "read create delete update on persistentvolumes",
        "update on persistentvolumes/status",
        "read create delete on pods",
        "list watch on nodes",
        RECORD_EVENTS,
    )

    def __init__(self, context: ManagerContext) -> None:
        super().__init__(context, PERSISTENT_VOLUMES)
        self._helpers = HelperPods(self, context.options.volume_helper_image)
        self._nodes = self.follow(
            NODES, lambda _: [key_of(each) for each in self.cache.all() if _is_due(each)], only=readiness
        )

    async def gone(self, key: str) -> None:
        await self._helpers.dismiss(key)

    async def reconcile(self, volume: PersistentVolume) -> None:
        provisioner = annotations_of(volume).get(PROVISIONED_BY)
        policy = reclaim_policy_of(volume)
        if provisioner not in (None, LOCAL_PATH) or "csi" in volume["spec"]:
            return  # its own provisioner reclaims it
        if not _is_due(volume):
            await self._helpers.dismiss(key_of(volume))
            if is_terminating(volume) and policy != "Delete":
                await set_finalizer(self.client, self.resource, volume, HAS_FOLDER, present=False)
        elif (folder := removable_folder(volume)) is None:
            await self._give_up(volume)
        elif await self._is_cleared(volume, policy.lower(), folder):
            if policy == "Recycle":
                await self.client.update(self.resource, unbound(volume))
                self.events.normal(volume, "VolumeRecycled", "Volume recycled")
            elif not is_terminating(volume):
                await delete(self.client, self.resource, volume)
            else:
                await set_finalizer(self.client, self.resource, volume, HAS_FOLDER, present=False)

    async def _is_cleared(self, volume: PersistentVolume, verb: str, folder: PurePosixPath) -> bool:
        if folder.parent != SHARED_ROOT:
            homes = self._homes(volume)
        elif not (homes := self._any_node()):
            return False
        return await self._helpers.are_done(volume, [FolderTask(verb, node, folder) for node in homes])

    def _any_node(self) -> list[str]:
        """One that can clear a shared folder. A hollow node would only pretend to, so it must be all there is."""
        real = [node for node in self._nodes.all() if not hollow.is_hollow(node)]
        ready = [name_of(node) for node in real or self._nodes.all() if readiness(node) == "True"]
        return sorted(ready)[:1]

    def _homes(self, volume: PersistentVolume) -> list[str]:
        """Without an affinity the folder may be on any node that takes pods. A deleted node took its own along."""
        if affinity := volume.get("spec", {}).get("nodeAffinity", {}).get("required"):
            return [name_of(node) for node in self._nodes.all() if node_selector_matches(affinity, node)]
        return [
            name_of(node) for node in self._nodes.all() if readiness(node) == "True" and not taints_of(node)
        ]

    async def _give_up(self, volume: PersistentVolume) -> None:
        policy = reclaim_policy_of(volume)
        if is_terminating(volume):
            await set_finalizer(self.client, self.resource, volume, HAS_FOLDER, present=False)
        elif phase_of(volume) != "Failed":
            message = (
                f"The policy {policy} works only for provisioned folders and for a hostPath below {_SCRATCH}"
            )
            await self.write_status(volume, {"phase": "Failed", "message": message})
            self.events.warning(volume, f"VolumeFailed{policy}", message)


def _is_due(volume: PersistentVolume) -> bool:
    released = phase_of(volume) in ("Released", "Failed") and bool(
        volume.get("spec", {}).get("claimRef", {}).get("uid")
    )
    if reclaim_policy_of(volume) == "Delete":
        ours = HAS_FOLDER in volume["metadata"].get("finalizers", ())
        return released or (ours and is_terminating(volume) and phase_of(volume) != "Bound")
    return released and reclaim_policy_of(volume) == "Recycle"
