"""The kubelet's parts that would touch a container or a mount, as a hollow node has them."""

from collections.abc import Mapping

from cri_api.v1 import api_pb2 as cri

from kubekit.api.core_v1 import Container, Pod, Volume
from kubekit.apimachinery.objects import AnyObject, annotations_of, dig
from kubekit.component_helpers.hollow import FAILING_PROBE
from kubeling.kubelet.hollow.runtime import HollowRuntime
from kubeling.kubelet.probes.checks import CheckFailed, Subject
from kubeling.kubelet.volumes.manager import PodVolumes, ReadyVolume
from kubeling.kubelet.volumes.projections import PROJECTED_TYPES, Projector


class HollowChecker:
    def __init__(self, runtime: HollowRuntime) -> None:
        self._runtime = runtime

    async def check(
        self, action: AnyObject, subject: Subject, seconds: int, *, is_hook: bool = False
    ) -> None:
        pod = self._runtime.pod_of(subject.instance_id)
        failing = annotations_of(pod).get(FAILING_PROBE) if pod else None
        if action is dig(subject.container, f"{failing}Probe"):
            raise CheckFailed(f"the pod has the annotation {FAILING_PROBE}={failing}")


class HollowVolumes(PodVolumes):
    """A pod still waits for the ConfigMaps, Secrets and claims that it names. Nothing is written or mounted."""

    async def mounts_of(self, container: Container, environment: Mapping[str, str]) -> list[cri.Mount]:
        return []

    async def tear_down(self) -> None:
        self._ready.clear()

    async def _set_up(self, pod: Pod, volume: Volume) -> None:
        name = volume["name"]
        if name in self._ready:
            return
        # The volume that admission adds holds a token, which no process would read.
        if not name.startswith("kube-api-access-"):
            for volume_type in sorted(volume.keys() & PROJECTED_TYPES.keys()):
                await Projector(pod, self._objects, self._node.allocatable).files_of(volume, volume_type)
        if volume.keys() & {"persistentVolumeClaim", "ephemeral"}:
            await self._bound_volume(pod, volume)
        self._ready[name] = ReadyVolume(self._paths.home)
