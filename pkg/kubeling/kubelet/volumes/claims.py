"""`persistentVolumeClaim` and `ephemeral`: the PersistentVolume to which a claim is bound."""

from pathlib import Path

from kubekit.api.core_v1 import PersistentVolume, Pod, Volume
from kubekit.api.resources import PERSISTENT_VOLUME_CLAIMS, PERSISTENT_VOLUMES
from kubekit.apimachinery import trees
from kubekit.apimachinery.objects import controller_of
from kubekit.component_helpers.node_affinity import node_selector_matches
from kubeling.kubelet.volumes.host import belongs_to_group, check_host_path, giving_to_group
from kubeling.kubelet.volumes.plugin import ReadyVolume, VolumePlugin


class Claimed(VolumePlugin):
    async def set_up(self, pod: Pod, volume: Volume) -> ReadyVolume:
        bound = await self._bound_volume(pod, volume)
        spec = bound["spec"]
        source = spec.get("local") or spec.get("hostPath")
        if source is None or spec.get("volumeMode") == "Block":
            raise ValueError("this kubelet mounts only local and hostPath PersistentVolumes, as file systems")
        affinity = spec.get("nodeAffinity", {}).get("required")
        if affinity and not node_selector_matches(affinity, self.host.node.node):
            raise ValueError(f"the volume {bound['metadata']['name']} is on another node")
        path = Path(source["path"])
        check_host_path(path, "Directory" if "local" in spec else spec["hostPath"].get("type", ""))
        read_only = volume.get("persistentVolumeClaim", {}).get("readOnly", False)
        if "local" in spec and not read_only:
            await _give_to_fs_group(pod, path)
        return ReadyVolume(path, read_only, own=False)

    async def check_sources(self, pod: Pod, volume: Volume) -> None:
        await self._bound_volume(pod, volume)

    async def _bound_volume(self, pod: Pod, volume: Volume) -> PersistentVolume:
        meta = pod["metadata"]
        client = self.host.objects.client
        reference = volume.get("persistentVolumeClaim") or {"claimName": f"{meta['name']}-{volume['name']}"}
        claim = await client.get(PERSISTENT_VOLUME_CLAIMS, meta["namespace"], reference["claimName"])
        if "ephemeral" in volume and (controller_of(claim) or {}).get("uid") != meta["uid"]:
            raise ValueError(f"the claim {reference['claimName']} was not created for this pod")
        if claim["status"].get("phase") != "Bound":
            raise ValueError(f"the claim {reference['claimName']} is not bound")
        bound = await client.get(PERSISTENT_VOLUMES, "", claim["spec"]["volumeName"])
        if bound["spec"].get("claimRef", {}).get("uid") != claim["metadata"]["uid"]:
            raise ValueError(f"the volume {claim['spec']['volumeName']} is bound to another claim")
        return bound


async def _give_to_fs_group(pod: Pod, path: Path) -> None:
    context = pod["spec"].get("securityContext", {})
    if "fsGroup" not in context:
        return
    may_skip = context.get("fsGroupChangePolicy") == "OnRootMismatch"
    if not (may_skip and belongs_to_group(path, context["fsGroup"])):
        await trees.in_thread(giving_to_group(path, context["fsGroup"]))
