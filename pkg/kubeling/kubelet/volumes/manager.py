"""One pod's volumes: set up before its containers start, kept current, and mounted into them.

A volume is no more than a path on the node, which the runtime mounts into a container. How that path comes to
hold the right files is the business of the volume type's plugin (`registry.py`). This file does what is the same
for all types. Upstream's twin is pkg/kubelet/volumemanager.
"""

import asyncio
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Protocol

from cri_api.v1 import api_pb2 as cri

from kubekit.api.core_v1 import Container, Pod, Volume, VolumeMount
from kubekit.apimachinery.errors import ApiError
from kubeling.kubelet.pod.environment import expand, references_in
from kubeling.kubelet.pod.plan import all_containers
from kubeling.kubelet.problems import Problem, config_error
from kubeling.kubelet.volumes.host import bind_sub_path, unmount_and_remove
from kubeling.kubelet.volumes.plugin import ReadyVolume, VolumeHost, VolumePlugin, type_of
from kubeling.kubelet.volumes.registry import VOLUME_PLUGINS

_PROPAGATION = {
    "HostToContainer": cri.PROPAGATION_HOST_TO_CONTAINER,
    "Bidirectional": cri.PROPAGATION_BIDIRECTIONAL,
}


class Mounter(Protocol):
    """The part of the work that is the same for all types and touches the node. A hollow node has its own."""

    def plugin_for(self, volume_type: str, host: VolumeHost) -> VolumePlugin:
        """Raises ValueError for a type that it cannot mount."""

    async def bind_sub_path(self, volume: Path, sub_path: str, target: Path) -> None: ...

    async def remove(self, folder: Path) -> None: ...


class NodeMounter:
    def plugin_for(self, volume_type: str, host: VolumeHost) -> VolumePlugin:
        if volume_type not in VOLUME_PLUGINS:
            raise ValueError(f"this kubelet cannot mount volumes of type {volume_type}")
        return VOLUME_PLUGINS[volume_type](host)

    async def bind_sub_path(self, volume: Path, sub_path: str, target: Path) -> None:
        await asyncio.to_thread(bind_sub_path, volume, sub_path, target)

    async def remove(self, folder: Path) -> None:
        await unmount_and_remove(folder)


class PodVolumes:
    def __init__(self, host: VolumeHost, mounter: Mounter) -> None:
        self._host = host
        self._mounter = mounter
        # Both by the volume's name.
        self._plugins: dict[str, VolumePlugin] = {}
        self._ready: dict[str, ReadyVolume] = {}

    async def set_up(self, pod: Pod) -> list[Problem]:
        """Brings every volume that a container mounts up to date, and returns what went wrong."""
        mounted = _mounted_names(pod)
        problems = []
        for volume in pod["spec"].get("volumes", ()):
            if volume["name"] not in mounted:
                continue
            try:
                await self._set_up(pod, volume)
            except (ApiError, OSError, ValueError) as error:
                message = f'MountVolume.SetUp failed for volume "{volume["name"]}" : {error}'
                problems.append(Problem("FailedMount", message))
        return problems

    def are_ready(self, pod: Pod) -> bool:
        """Whether containers can start. A volume whose update failed is still ready, with its old content."""
        return _mounted_names(pod) <= self._ready.keys()

    async def mounts_of(self, container: Container, environment: Mapping[str, str]) -> list[cri.Mount]:
        """What the runtime is to mount into one container. Raises Problem."""
        mounts = []
        for index, mount in enumerate(container.get("volumeMounts", ())):
            volume = self._ready[mount["name"]]
            source = volume.path
            if sub_path := _sub_path_of(mount, environment):
                source = self._host.paths.sub_path(mount["name"], container["name"], index)
                await self._bind_sub_path(mount, volume, sub_path, source)
            mounts.append(
                cri.Mount(
                    container_path=os.path.join("/", mount["mountPath"]),
                    host_path=str(source),
                    readonly=volume.read_only or mount.get("readOnly", False),
                    selinux_relabel=volume.own,
                    propagation=_PROPAGATION.get(mount.get("mountPropagation", ""), cri.PROPAGATION_PRIVATE),
                )
            )
        return mounts

    async def tear_down(self) -> None:
        self._ready.clear()
        self._plugins.clear()
        for folder in "volume-subpaths", "volumes":
            await self._mounter.remove(self._host.paths.home / folder)

    async def _set_up(self, pod: Pod, volume: Volume) -> None:
        name = volume["name"]
        if name not in self._plugins:
            self._plugins[name] = self._mounter.plugin_for(type_of(volume), self._host)
            if earlier := self._plugins[name].left_from_before(volume):
                self._ready[name] = earlier
        plugin = self._plugins[name]
        if plugin.stays_current or name not in self._ready:
            self._ready[name] = await plugin.set_up(pod, volume)

    async def _bind_sub_path(
        self, mount: VolumeMount, volume: ReadyVolume, sub_path: str, target: Path
    ) -> None:
        try:
            await self._mounter.bind_sub_path(volume.path, sub_path, target)
        except (OSError, ValueError) as error:
            raise config_error(
                f'failed to prepare subPath for volumeMount "{mount["name"]}": {error}'
            ) from None


def _sub_path_of(mount: VolumeMount, environment: Mapping[str, str]) -> str:
    """Raises Problem. Were an empty variable let through, the container would get more of the volume than is meant."""
    expression = mount.get("subPathExpr", "")
    if missing := sorted({name for name in references_in(expression) if not environment.get(name)}):
        raise config_error(f"missing value for {', '.join(missing)}")
    return mount.get("subPath") or expand(expression, environment)


def _mounted_names(pod: Pod) -> set[str]:
    return {mount["name"] for container in all_containers(pod) for mount in container.get("volumeMounts", ())}
