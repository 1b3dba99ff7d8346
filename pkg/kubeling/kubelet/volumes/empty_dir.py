"""`emptyDir`: a folder that begins empty, and lives as long as its pod."""

from kubekit.api.core_v1 import Pod, Volume
from kubekit.apimachinery.quantity import Quantity
from kubeling.kubelet.volumes.plugin import ReadyVolume, VolumePlugin, make_folder


class EmptyDir(VolumePlugin):
    async def set_up(self, pod: Pod, volume: Volume) -> ReadyVolume:
        source = volume.get("emptyDir", {})
        medium = source.get("medium", "")
        path = self.host.paths.volume("empty-dir", volume["name"])
        if medium == "":
            make_folder(pod, path)
        elif medium == "Memory":
            most = self.memory_limit(pod)
            asked = Quantity.parse(source.get("sizeLimit", "0")).value
            make_folder(pod, path, min(most, asked or most))
        else:
            raise ValueError(f"this kubelet has no emptyDir medium {medium}")
        return ReadyVolume(path)
