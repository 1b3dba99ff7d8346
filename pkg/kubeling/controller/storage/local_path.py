"""The provisioner `kubeling.io/local-path`: a volume is a folder on the node that the scheduler chose.

One that several nodes may mount is made in a folder that they share.
"""

from pathlib import PurePosixPath

from kubekit.api.core_v1 import Node, NodeSelectorTerm, PersistentVolume, PersistentVolumeClaim
from kubekit.api.resources import NODES, PERSISTENT_VOLUME_CLAIMS, PERSISTENT_VOLUMES, STORAGE_CLASSES
from kubekit.api.storage_v1 import StorageClass
from kubekit.apimachinery.objects import annotations_of, clone, is_terminating, key_of, labels_of
from kubekit.component_helpers.volumes import LOCAL_PATH, SELECTED_NODE, SHARED_FOLDER, class_name_of
from kubekit.controller import Controller
from kubekit.controller.rules import RECORD_EVENTS
from kubeling.controller.context import ManagerContext
from kubeling.controller.metadata import name_of, reference_to, uid_of
from kubeling.controller.storage.claims import PROVISIONER, volume_name_of
from kubeling.controller.storage.helper_pods import FolderTask, HelperPods
from kubeling.controller.storage.volumes import PROVISIONED_BY

ROOT = PurePosixPath("/var/lib/kubeling/volumes")
SHARED_ROOT = PurePosixPath(SHARED_FOLDER)
# Keeps a volume that is deleted before its claim until its folder has been removed.
HAS_FOLDER = "external-provisioner.volume.kubernetes.io/finalizer"
_HOSTNAME = "kubernetes.io/hostname"


class LocalPathProvisioner(Controller[PersistentVolumeClaim]):
    rules = (
        "read create delete update on persistentvolumes",
        "read update on persistentvolumeclaims",
        "read create delete on pods",
        "read on storageclasses in storage.k8s.io",
        "list watch on nodes",
        RECORD_EVENTS,
    )

    def __init__(self, context: ManagerContext) -> None:
        super().__init__(context, PERSISTENT_VOLUME_CLAIMS)
        by_volume = self.cache.index(volume_name_of)
        self._nodes = self.follow(NODES, lambda _: map(key_of, by_volume.get("")), only=labels_of)
        self._classes = self.follow(STORAGE_CLASSES, lambda _: map(key_of, by_volume.get("")))
        self._volumes = self.informer(PERSISTENT_VOLUMES)
        self._helpers = HelperPods(self, context.options.volume_helper_image)
        self._can_share = context.options.nodes_share_volumes

    async def gone(self, key: str) -> None:
        await self._helpers.dismiss(key)

    async def reconcile(self, claim: PersistentVolumeClaim) -> None:
        storage_class = self._classes.get("", class_name_of(claim))
        name = f"pvc-{uid_of(claim)}"
        asked = annotations_of(claim).get(PROVISIONER) == LOCAL_PATH and not is_terminating(claim)
        if not asked or not storage_class or claim["spec"].get("volumeName") or name in self._volumes.objects:
            await self._helpers.dismiss(key_of(claim))
        elif objection := _objection(claim, can_share=self._can_share):
            self.events.warning(claim, "ProvisioningFailed", f"{LOCAL_PATH} {objection}")
        elif (node := self._nodes.get("", annotations_of(claim)[SELECTED_NODE])) is None:
            await self._helpers.dismiss(key_of(claim))
            undecided = clone(claim)
            del undecided["metadata"]["annotations"][SELECTED_NODE]  # the scheduler then chooses again
            await self.client.update(self.resource, undecided)
        elif await self._helpers.are_done(
            claim, [FolderTask("create", name_of(node), _root_for(claim) / name)]
        ):
            await self.client.create(PERSISTENT_VOLUMES, folder_volume(name, claim, storage_class, node))
            self.events.normal(claim, "ProvisioningSucceeded", f"Successfully provisioned volume {name}")


def _root_for(claim: PersistentVolumeClaim) -> PurePosixPath:
    is_shared = {"ReadWriteMany", "ReadOnlyMany"} & set(claim["spec"]["accessModes"])
    return SHARED_ROOT if is_shared else ROOT


def _objection(claim: PersistentVolumeClaim, *, can_share: bool) -> str | None:
    spec = claim["spec"]
    if SELECTED_NODE not in annotations_of(claim):
        return "needs a node: set the class's volumeBindingMode to WaitForFirstConsumer"
    if spec.get("volumeMode") == "Block":
        return "makes folders, not block devices"
    if _root_for(claim) == SHARED_ROOT and not can_share:
        return (
            "only supports the access modes ReadWriteOnce and ReadWriteOncePod without --nodes-share-volumes"
        )
    unsupported = [
        key
        for key in ("selector", "dataSource", "dataSourceRef", "volumeAttributesClassName")
        if spec.get(key)
    ]
    return f"does not support spec.{unsupported[0]}" if unsupported else None


def folder_volume(
    name: str, claim: PersistentVolumeClaim, storage_class: StorageClass, node: Node
) -> PersistentVolume:
    here: NodeSelectorTerm = (
        {"matchExpressions": [{"key": _HOSTNAME, "operator": "In", "values": [labels_of(node)[_HOSTNAME]]}]}
        if _HOSTNAME in labels_of(node)
        else {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [name_of(node)]}]}
    )
    volume: PersistentVolume = {
        "metadata": {"name": name, "annotations": {PROVISIONED_BY: LOCAL_PATH}, "finalizers": [HAS_FOLDER]},
        "spec": {
            "capacity": {"storage": claim["spec"]["resources"]["requests"]["storage"]},
            "accessModes": claim["spec"]["accessModes"],
            "storageClassName": name_of(storage_class),
            "persistentVolumeReclaimPolicy": storage_class.get("reclaimPolicy", "Delete"),
            "claimRef": {**reference_to(PERSISTENT_VOLUME_CLAIMS, claim), "apiVersion": "v1"},
            "hostPath": {"path": str(_root_for(claim) / name), "type": "DirectoryOrCreate"},
        },
    }
    if _root_for(claim) == ROOT:
        volume["spec"]["nodeAffinity"] = {"required": {"nodeSelectorTerms": [here]}}
    return volume
