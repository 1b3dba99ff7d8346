"""What a volume type is: a class that turns one entry of a pod's `volumes` into a path on the node."""

import os
import stat
from dataclasses import dataclass
from pathlib import Path

from kubekit.api.core_v1 import Pod, Volume
from kubekit.component_helpers import linux
from kubekit.component_helpers.pod_resources import pod_limits
from kubeling.kubelet.api_objects import ApiObjects
from kubeling.kubelet.node.identity import NodeIdentity
from kubeling.kubelet.paths import PodPaths


@dataclass(frozen=True)
class ReadyVolume:
    path: Path
    read_only: bool = False
    # Whether the folder is the pod's own, which SELinux may then relabel.
    own: bool = True


@dataclass(frozen=True)
class VolumeHost:
    """What a plugin may use of the kubelet."""

    paths: PodPaths
    objects: ApiObjects
    node: NodeIdentity


class VolumePlugin:
    """One is made for each volume of each pod. What it leaves in the pod's folder is removed with the pod."""

    # Whether `set_up` is called again at each sync, to keep the content current.
    stays_current = False

    def __init__(self, host: VolumeHost) -> None:
        self.host = host

    async def set_up(self, pod: Pod, volume: Volume) -> ReadyVolume:
        """Raises ApiError, OSError or ValueError. Then the pod waits, an event says why, and it is tried again."""
        raise NotImplementedError

    def left_from_before(self, volume: Volume) -> ReadyVolume | None:
        """What an earlier run of the kubelet has set up, if that will do while `set_up` fails."""
        return None

    async def check_sources(self, pod: Pod, volume: Volume) -> None:
        """Raises as `set_up` does while an API object is missing, but touches no disk. Hollow nodes do only this."""

    def memory_limit(self, pod: Pod) -> int:
        """The most that a volume in memory may hold, in bytes."""
        return (pod_limits(pod["spec"]).get("memory") or self.host.node.allocatable["memory"]).value


def type_of(volume: Volume) -> str:
    """A volume has a name and one more field, such as `emptyDir`."""
    return next((field for field in volume if field != "name"), "emptyDir")


def make_folder(pod: Pod, path: Path, memory_bytes: int = 0) -> None:
    """Makes a folder that the pod's containers can write to. With a size, it is in memory and not on the disk."""
    if path.is_mount() or (path.exists() and not memory_bytes):
        return
    path.mkdir(parents=True, exist_ok=True)
    if memory_bytes:
        linux.mount("tmpfs", path, "tmpfs", options=f"size={memory_bytes}")
    group = pod["spec"].get("securityContext", {}).get("fsGroup")
    # In a tmpfs, as in /tmp, only its owner can remove a file.
    mode = 0o1777 if memory_bytes else 0o777
    if group is None:
        path.chmod(mode)
    else:
        os.chown(path, -1, group)
        path.chmod(mode | stat.S_ISGID)
