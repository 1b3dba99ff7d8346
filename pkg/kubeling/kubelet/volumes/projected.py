"""`configMap`, `secret`, `downwardAPI` and `projected`: data of the API as files, which are kept current."""

import asyncio
import os
from pathlib import Path

from kubekit.api.core_v1 import Pod, Volume, VolumeMount
from kubeling.kubelet.pod.plan import all_containers
from kubeling.kubelet.volumes import atomic_writer
from kubeling.kubelet.volumes.plugin import ReadyVolume, VolumeHost, VolumePlugin, make_folder, type_of
from kubeling.kubelet.volumes.projections import Files, Projector

# By volume type: the name of its folder in the pod's.
_FOLDERS = {
    "configMap": "configmap",
    "secret": "secret",
    "downwardAPI": "downward-api",
    "projected": "projected",
}


class Projected(VolumePlugin):
    stays_current = True

    def __init__(self, host: VolumeHost) -> None:
        super().__init__(host)
        self._written: Files | None = None
        self._mount_points: set[str] = set()

    async def set_up(self, pod: Pod, volume: Volume) -> ReadyVolume:
        path = self._path_of(volume)
        files = await self._files_of(pod, volume)
        mount_points = _mounts_inside(pod, volume["name"])
        if files != self._written or mount_points != self._mount_points:
            # All but ConfigMaps may hold secrets, which must not reach the disk.
            make_folder(pod, path, 0 if "configMap" in volume else self.memory_limit(pod))
            # The runtime makes mount points itself, but cannot do so in a volume that is read-only.
            if mount_points:
                await asyncio.to_thread(atomic_writer.make_mount_points, path, sorted(mount_points))
            group = pod["spec"].get("securityContext", {}).get("fsGroup")
            await asyncio.to_thread(atomic_writer.write_files, path, files, group)
            self._written = files
            self._mount_points = mount_points
        return ReadyVolume(path, read_only=True)

    def left_from_before(self, volume: Volume) -> ReadyVolume | None:
        path = self._path_of(volume)
        return ReadyVolume(path, read_only=True) if atomic_writer.has_content(path) else None

    async def check_sources(self, pod: Pod, volume: Volume) -> None:
        # The volume that admission adds holds a token, which on a hollow node no process would read.
        if not volume["name"].startswith("kube-api-access-"):
            await self._files_of(pod, volume)

    def _path_of(self, volume: Volume) -> Path:
        return self.host.paths.volume(_FOLDERS[type_of(volume)], volume["name"])

    async def _files_of(self, pod: Pod, volume: Volume) -> Files:
        projector = Projector(pod, self.host.objects, self.host.node.allocatable)
        return await projector.files_of(volume, type_of(volume))


def _mounts_inside(pod: Pod, volume_name: str) -> set[str]:
    """The paths in this volume at which some container mounts another."""
    inside = set()
    for container in all_containers(pod):
        mounts = container.get("volumeMounts", ())
        for outer in (_folder_of(mount) for mount in mounts if mount["name"] == volume_name):
            inside |= {path.removeprefix(outer) for path in map(_folder_of, mounts) if path.startswith(outer)}
    return inside - {""}


def _folder_of(mount: VolumeMount) -> str:
    """With one slash at each end, and no `..`."""
    return os.path.normpath("/" + mount["mountPath"].lstrip("/")).rstrip("/") + "/"
