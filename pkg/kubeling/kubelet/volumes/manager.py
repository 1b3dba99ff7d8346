"""One pod's volumes: set up before its containers start, kept current, and mounted into them."""

import asyncio
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from cri_api.v1 import api_pb2 as cri

from kubekit.api.core_v1 import Container, EmptyDirVolumeSource, PersistentVolume, Pod, Volume
from kubekit.api.resources import PERSISTENT_VOLUME_CLAIMS, PERSISTENT_VOLUMES
from kubekit.apimachinery import trees
from kubekit.apimachinery.errors import ApiError
from kubekit.apimachinery.objects import controller_of, dig
from kubekit.apimachinery.quantity import Quantity
from kubekit.component_helpers import linux
from kubekit.component_helpers.node_affinity import node_selector_matches
from kubekit.component_helpers.pod_resources import pod_limits
from kubeling.kubelet.api_objects import ApiObjects
from kubeling.kubelet.node.identity import NodeIdentity
from kubeling.kubelet.paths import PodPaths
from kubeling.kubelet.pod.environment import expand
from kubeling.kubelet.pod.plan import all_containers
from kubeling.kubelet.problems import Problem, config_error
from kubeling.kubelet.volumes import atomic_writer, host
from kubeling.kubelet.volumes.projections import PROJECTED_TYPES, Files, Projector

_PROPAGATION = {
    "HostToContainer": cri.PROPAGATION_HOST_TO_CONTAINER,
    "Bidirectional": cri.PROPAGATION_BIDIRECTIONAL,
}


@dataclass(frozen=True)
class ReadyVolume:
    path: Path
    read_only: bool = False
    # Whether the folder is the pod's own, which SELinux may then relabel.
    own: bool = True


class PodVolumes:
    def __init__(self, paths: PodPaths, objects: ApiObjects, node: NodeIdentity) -> None:
        self._paths, self._objects, self._node = paths, objects, node
        self._ready: dict[str, ReadyVolume] = {}
        self._written: dict[str, Files] = {}

    async def set_up(self, pod: Pod) -> list[Problem]:
        """Brings every volume that a container mounts up to date, and returns what went wrong."""
        mounted = {
            mount["name"] for container in all_containers(pod) for mount in container.get("volumeMounts", ())
        }
        problems = []
        for volume in pod["spec"].get("volumes", ()):
            try:
                if volume["name"] in mounted:
                    await self._set_up(pod, volume)
            except (ApiError, OSError, ValueError) as error:
                problems.append(
                    Problem(
                        "FailedMount", f'MountVolume.SetUp failed for volume "{volume["name"]}" : {error}'
                    )
                )
        return problems

    def are_ready(self, pod: Pod) -> bool:
        """A volume whose update failed is still ready, with the content that it had."""
        return all(
            mount["name"] in self._ready for c in all_containers(pod) for mount in c.get("volumeMounts", ())
        )

    async def mounts_of(self, container: Container, environment: Mapping[str, str]) -> list[cri.Mount]:
        """Raises Problem."""
        mounts = []
        for index, mount in enumerate(container.get("volumeMounts", ())):
            volume = self._ready[mount["name"]]
            source = volume.path
            if sub_path := mount.get("subPath") or expand(mount.get("subPathExpr", ""), environment):
                source = self._paths.sub_path(mount["name"], container["name"], index)
                try:
                    if "subPathExpr" in mount and ("$(" in sub_path or sub_path != sub_path.strip("/")):
                        raise ValueError(f"a variable in {mount['subPathExpr']!r} has no value")
                    await asyncio.to_thread(host.bind_sub_path, volume.path, sub_path, source)
                except (OSError, ValueError) as error:
                    raise config_error(
                        f'failed to prepare subPath for volumeMount "{mount["name"]}": {error}'
                    ) from None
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
        self._written.clear()
        for folder in "volume-subpaths", "volumes":
            await host.unmount_and_remove(self._paths.home / folder)

    async def _set_up(self, pod: Pod, volume: Volume) -> None:
        name = volume["name"]
        volume_type = next((key for key in volume if key != "name"), "emptyDir")
        if volume_type in PROJECTED_TYPES:
            await self._project(pod, volume, volume_type)
        elif name in self._ready:
            pass
        elif volume_type == "emptyDir":
            self._ready[name] = ReadyVolume(self._empty_dir(pod, name, volume.get("emptyDir", {})))
        elif volume_type == "hostPath":
            path = Path(volume["hostPath"]["path"])
            host.check_host_path(path, volume["hostPath"].get("type", ""))
            self._ready[name] = ReadyVolume(path, own=False)
        elif volume_type in ("persistentVolumeClaim", "ephemeral"):
            self._ready[name] = await self._claimed(pod, volume)
        else:
            raise ValueError(f"this kubelet cannot mount volumes of type {volume_type}")

    async def _project(self, pod: Pod, volume: Volume, volume_type: str) -> None:
        name = volume["name"]
        path = self._paths.volume(PROJECTED_TYPES[volume_type], name)
        if atomic_writer.has_content(path):  # perhaps from before the kubelet restarted
            self._ready[name] = ReadyVolume(path, read_only=True)
        files = await Projector(pod, self._objects, self._node.allocatable).files_of(volume, volume_type)
        if files != self._written.get(name):
            # All but ConfigMaps may hold secrets, which must not reach the disk.
            self._folder(pod, path, "" if volume_type == "configMap" else f"size={self._memory_limit(pod)}")
            group = dig(pod, "spec", "securityContext", "fsGroup")
            await asyncio.to_thread(atomic_writer.write_files, path, files, group)
            self._written[name], self._ready[name] = files, ReadyVolume(path, read_only=True)

    def _empty_dir(self, pod: Pod, name: str, source: EmptyDirVolumeSource) -> Path:
        medium, path = source.get("medium", ""), self._paths.volume("empty-dir", name)
        if medium not in ("", "Memory"):
            raise ValueError(f"this kubelet has no emptyDir medium {medium}")
        sizes = self._memory_limit(pod), Quantity.parse(source.get("sizeLimit", "0")).value
        self._folder(pod, path, f"size={min(filter(None, sizes))}" if medium else "")
        return path

    def _memory_limit(self, pod: Pod) -> int:
        return (pod_limits(pod["spec"]).get("memory") or self._node.allocatable["memory"]).value

    @staticmethod
    def _folder(pod: Pod, path: Path, tmpfs_options: str) -> None:
        if path.is_mount() or (path.exists() and not tmpfs_options):
            return
        path.mkdir(parents=True, exist_ok=True)
        if tmpfs_options:
            linux.mount("tmpfs", path, "tmpfs", options=tmpfs_options)
        group = dig(pod, "spec", "securityContext", "fsGroup")
        if group is not None:
            os.chown(path, -1, group)
        path.chmod(0o777 if group is None else 0o2777)

    async def _bound_volume(self, pod: Pod, volume: Volume) -> PersistentVolume:
        meta, client = pod["metadata"], self._objects.client
        reference = volume.get("persistentVolumeClaim") or {"claimName": f"{meta['name']}-{volume['name']}"}
        claim = await client.get(PERSISTENT_VOLUME_CLAIMS, meta["namespace"], reference["claimName"])
        if "ephemeral" in volume and (controller_of(claim) or {}).get("uid") != meta["uid"]:
            raise ValueError(f"the claim {reference['claimName']} was not created for this pod")
        if claim["status"].get("phase") != "Bound":
            raise ValueError(f"the claim {reference['claimName']} is not bound")
        bound = await client.get(PERSISTENT_VOLUMES, "", claim["spec"]["volumeName"])
        if dig(bound, "spec", "claimRef", "uid") != claim["metadata"]["uid"]:
            raise ValueError(f"the volume {claim['spec']['volumeName']} is bound to another claim")
        return bound

    async def _claimed(self, pod: Pod, volume: Volume) -> ReadyVolume:
        bound = await self._bound_volume(pod, volume)
        spec = bound["spec"]
        source = spec.get("local") or spec.get("hostPath")
        if source is None or spec.get("volumeMode") == "Block":
            raise ValueError("this kubelet mounts only local and hostPath PersistentVolumes, as file systems")
        if (affinity := dig(spec, "nodeAffinity", "required")) and not node_selector_matches(
            affinity, self._node.node
        ):
            raise ValueError(f"the volume {bound['metadata']['name']} is on another node")
        path, read_only = (
            Path(source["path"]),
            dig(volume, "persistentVolumeClaim", "readOnly", default=False),
        )
        host.check_host_path(path, "Directory" if "local" in spec else spec["hostPath"].get("type", ""))
        context = pod["spec"].get("securityContext", {})
        if "local" in spec and "fsGroup" in context and not read_only:
            lazily = context.get("fsGroupChangePolicy") == "OnRootMismatch"
            if not (lazily and host.belongs_to_group(path, context["fsGroup"])):
                await trees.in_turns(host.giving_to_group(path, context["fsGroup"]))
        return ReadyVolume(path, read_only, own=False)
