"""Every volume type that the kubelet can mount, by its field in a pod's `volumes`."""

from kubeling.kubelet.volumes.claims import Claimed
from kubeling.kubelet.volumes.empty_dir import EmptyDir
from kubeling.kubelet.volumes.host_path import HostPath
from kubeling.kubelet.volumes.plugin import VolumePlugin
from kubeling.kubelet.volumes.projected import Projected

VOLUME_PLUGINS: dict[str, type[VolumePlugin]] = {
    "configMap": Projected,
    "downwardAPI": Projected,
    "emptyDir": EmptyDir,
    "ephemeral": Claimed,
    "hostPath": HostPath,
    "persistentVolumeClaim": Claimed,
    "projected": Projected,
    "secret": Projected,
}
