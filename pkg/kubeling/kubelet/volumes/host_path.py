"""`hostPath`: a file or a folder of the node itself."""

from pathlib import Path

from kubekit.api.core_v1 import Pod, Volume
from kubeling.kubelet.volumes.host import check_host_path
from kubeling.kubelet.volumes.plugin import ReadyVolume, VolumePlugin


class HostPath(VolumePlugin):
    async def set_up(self, pod: Pod, volume: Volume) -> ReadyVolume:
        source = volume["hostPath"]
        path = Path(source["path"])
        check_host_path(path, source.get("type", ""))
        return ReadyVolume(path, own=False)
