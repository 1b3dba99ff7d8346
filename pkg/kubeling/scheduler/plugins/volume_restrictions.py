"""Volumes that cannot be shared, that exist in one zone only, or of which a node takes only so many."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from kubekit.api.core_v1 import PersistentVolume, PersistentVolumeClaim
from kubekit.api.resources import CSI_NODES, PERSISTENT_VOLUME_CLAIMS, PERSISTENT_VOLUMES, STORAGE_CLASSES
from kubekit.apimachinery.config_files import ConfigModel
from kubekit.apimachinery.objects import key_of, labels_of
from kubeling.scheduler.arrays import Mask
from kubeling.scheduler.attempt import Refusal
from kubeling.scheduler.cache import NodeInfo, PodQuery
from kubeling.scheduler.framework import BuiltInPlugin, Change, Handle
from kubeling.scheduler.pod_info import Disk, PodInfo

# Each label under its old name, and its present one.
_ZONE_LABELS = {
    f"{domain}/{scope}": f"topology.kubernetes.io/{scope}"
    for domain in ("failure-domain.beta.kubernetes.io", "topology.kubernetes.io")
    for scope in ("zone", "region")
}


class StoragePlugin(BuiltInPlugin):
    wakes_on = Change.NODE | Change.STORAGE

    def __init__(self, handle: Handle, args: ConfigModel) -> None:
        super().__init__(handle, args)
        self.claims = handle.informers.of(PERSISTENT_VOLUME_CLAIMS)
        self.volumes = handle.informers.of(PERSISTENT_VOLUMES)
        self.classes = handle.informers.of(STORAGE_CLASSES)

    def claims_of(self, pod: PodInfo) -> list[PersistentVolumeClaim]:
        """Those that exist."""
        return [claim for name in pod.claim_names if (claim := self.claims.get(pod.namespace, name))]

    def volume_of(self, claim: PersistentVolumeClaim) -> PersistentVolume | None:
        return self.volumes.get("", claim["spec"].get("volumeName", ""))


class VolumeRestrictions(StoragePlugin):
    wakes_on = Change.POD_REMOVED | Change.STORAGE

    def filter_all(self, pod: PodInfo, feasible: Mask) -> Iterator[Refusal]:
        if pod.disks:
            writers = {Disk(disk.identity, exclusive=True) for disk in pod.disks}
            readers = {Disk(disk.identity, exclusive=False) for disk in pod.disks if disk.exclusive}
            taken = self.arrays.count(PodQuery(any_tag=frozenset(writers | readers))) > 0
            yield Refusal(taken, "node(s) had no available disk", preemption_may_help=True)
            feasible = feasible & ~taken
        unshared = frozenset(
            ("claim", pod.namespace, claim["metadata"]["name"])
            for claim in self.claims_of(pod)
            if "ReadWriteOncePod" in claim["spec"].get("accessModes", ())
        )
        if unshared and self.cache.find(PodQuery(any_tag=unshared)):
            reason = (
                "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode"
                " already in-use by another pod"
            )
            yield Refusal(feasible, reason, preemption_may_help=True)


class VolumeZone(StoragePlugin):
    def filter_all(self, pod: PodInfo, feasible: Mask) -> Iterator[Refusal]:
        volumes = filter(None, map(self.volume_of, self.claims_of(pod)))
        zones = tuple(label for v in volumes for label in labels_of(v).items() if label[0] in _ZONE_LABELS)
        if zones:
            outside = self.arrays.column(("outside", zones), partial(_is_outside, zones), np.bool_)
            yield Refusal(outside, "node(s) had no available volume zone")


def _is_outside(zones: tuple[tuple[str, str], ...], node: NodeInfo) -> bool:
    if node.labels.keys().isdisjoint(_ZONE_LABELS):  # a cluster with one zone need not name it
        return False
    return any(
        node.labels.get(key, node.labels.get(_ZONE_LABELS[key])) not in values.split("__")
        for key, values in zones
    )


class NodeVolumeLimits(StoragePlugin):
    """A CSI driver states in the node's CSINode how many volumes it can attach."""

    wakes_on = Change.POD_REMOVED | Change.STORAGE

    def __init__(self, handle: Handle, args: ConfigModel) -> None:
        super().__init__(handle, args)
        self._csi_nodes = handle.informers.of(CSI_NODES)

    def filter_all(self, pod: PodInfo, feasible: Mask) -> Iterator[Refusal]:
        wanted = self._attachments(pod) if pod.claim_names else None
        if not wanted:
            return
        full = self.arrays.everywhere(False)
        for name, csi_node in self._csi_nodes.objects.items():
            row = self.cache.row_of(name)
            if row is not None and feasible[row]:
                attached = {
                    a for other in self.cache.nodes[row].pods.values() for a in self._attachments(other)
                }
                for driver in csi_node.get("spec", {}).get("drivers") or ():
                    limit = driver.get("allocatable", {}).get("count")
                    if limit is not None and any(by == driver["name"] for by, _ in wanted - attached):
                        full[row] |= sum(by == driver["name"] for by, _ in wanted | attached) > limit
        yield Refusal(full, "node(s) exceed max volume count", preemption_may_help=True)

    def _attachments(self, pod: PodInfo) -> set[tuple[str, str]]:
        """(driver, volume). A claim stands for the volume that it has yet to get."""
        found = set()
        for claim in self.claims_of(pod):
            if volume := self.volume_of(claim):
                if csi := volume["spec"].get("csi"):
                    found.add((csi["driver"], csi["volumeHandle"]))
            elif storage_class := self.classes.get("", claim["spec"].get("storageClassName", "")):
                found.add((storage_class["provisioner"], key_of(claim)))
        return found
