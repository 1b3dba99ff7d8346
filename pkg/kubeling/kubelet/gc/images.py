"""Collecting unused images when their file system fills up."""

import math
import os
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from kubekit.apimachinery import clock
from kubekit.apimachinery.klog import get_logger
from kubeling.kubelet.config import CollectionSettings
from kubeling.kubelet.context import KubeletContext
from kubeling.kubelet.runtime.containerd import Containerd

log = get_logger(__name__)


class Unused(NamedTuple):
    last_used: float  # 0 for never
    first_seen: float
    id: str
    size: int


def bytes_to_free(capacity: int, available: int, policy: CollectionSettings) -> int:
    used_percent = 100 - available * 100 // capacity
    if policy.image_gc_high_threshold == 100 or used_percent < policy.image_gc_high_threshold:
        return 0
    return max(0, capacity * (100 - policy.image_gc_low_threshold) // 100 - available)


def removal_order(images: Iterable[Unused], minimum_age: float, now: float) -> Iterator[Unused]:
    return (
        image for image in sorted(images) if now - image.first_seen >= minimum_age and image.last_used < now
    )


@dataclass
class ImageCollector:
    kubelet: KubeletContext
    containerd: Containerd | None

    def __post_init__(self) -> None:
        self._first_seen: dict[str, float] = {}
        # What was there before the kubelet started is of unknown age, and counts as old.
        self._new_images_date = 0.0

    async def survey(self) -> list[Unused]:
        """Notes which images exist and which are in use, and returns the others."""
        runtime = self.kubelet.runtime
        now = clock.now()
        last_used = self.kubelet.images.last_wanted
        images = await runtime.images()
        containers = await runtime.containers()
        used = {
            name for c in containers for name in (c.image_ref, c.image_id, c.image.image)
        } | await self._protected()
        date = self._new_images_date and now
        self._new_images_date = now
        self._first_seen = {image.id: self._first_seen.get(image.id, date) for image in images}
        for gone in last_used.keys() - self._first_seen.keys():
            del last_used[gone]
        unused = []
        for image in images:
            if image.pinned or used & {image.id, *image.repo_tags, *image.repo_digests}:
                last_used[image.id] = now
            else:
                unused.append(
                    Unused(last_used.get(image.id, 0), self._first_seen[image.id], image.id, image.size)
                )
        return unused

    async def collect(self) -> None:
        unused = await self.survey()
        folder = (await self.kubelet.runtime.image_file_system()).fs_id.mountpoint
        disk = os.statvfs(folder)
        wanted = bytes_to_free(
            disk.f_blocks * disk.f_frsize, disk.f_bavail * disk.f_frsize, self.kubelet.config.collection
        )
        if wanted and (freed := await self._free(unused, wanted, folder)) < wanted:
            message = f"Image garbage collection had to free {wanted} bytes, but could free only {freed}."
            self.kubelet.events.warning(self.kubelet.node.reference, "FreeDiskSpaceFailed", message)

    async def remove_all_unused(self) -> None:
        """Under disk pressure."""
        await self._free(
            await self.survey(), math.inf, (await self.kubelet.runtime.image_file_system()).fs_id.mountpoint
        )

    async def _free(self, unused: list[Unused], wanted: float, folder: str) -> int:
        """Goes by the disk, since an image's size counts shared layers, and not unpacked ones."""
        kubelet = self.kubelet
        before = os.statvfs(folder)
        freed = 0
        for image in removal_order(unused, kubelet.config.collection.minimum_image_ttl_duration, clock.now()):
            if freed >= wanted:
                break
            if (
                kubelet.images.last_wanted.get(image.id, 0) == image.last_used
            ):  # no container has come for it since
                log.info("Removing an unused image", id=image.id, bytes=image.size)
                await kubelet.runtime.remove_image(image.id)
                freed = max(0, os.statvfs(folder).f_bavail - before.f_bavail) * before.f_frsize
        return freed

    async def _protected(self) -> set[str]:
        names: Collection[str] = (
            self.kubelet.runtime_info.sandbox_image,
            self.kubelet.config.collection.pod_infra_container_image,
        )
        found = [await self.kubelet.runtime.image(name) for name in names if name]
        return {image.id for image in found if image} | (
            await self.containerd.pinned_images() if self.containerd else set()
        )
