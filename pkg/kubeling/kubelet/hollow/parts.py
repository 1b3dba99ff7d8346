"""The kubelet's parts that would touch a container, a mount or a log, as a hollow node has them."""

from collections.abc import Sequence
from pathlib import Path

from cri_api.v1 import api_pb2 as cri

from kubekit.api.core_v1 import Container, Pod, Volume
from kubekit.apimachinery.objects import AnyObject
from kubekit.component_helpers.hollow import FAILING_PROBE
from kubeling.kubelet.hollow.runtime import HollowRuntime
from kubeling.kubelet.paths import PodPaths
from kubeling.kubelet.pod.files import PodFiles
from kubeling.kubelet.probes.checks import CheckFailed, Subject
from kubeling.kubelet.volumes.plugin import ReadyVolume, VolumeHost, VolumePlugin
from kubeling.kubelet.volumes.registry import VOLUME_PLUGINS


class HollowChecker:
    def __init__(self, runtime: HollowRuntime) -> None:
        self._runtime = runtime

    async def check(
        self, action: AnyObject, subject: Subject, seconds: int, *, is_hook: bool = False
    ) -> None:
        pod = self._runtime.pod_of(subject.instance_id)
        if pod is None:
            return
        failing = self._runtime.directions.for_container(pod, subject.container).get(FAILING_PROBE)
        if action is subject.container.get(f"{failing}Probe"):
            raise CheckFailed(f"the pod is scripted with {FAILING_PROBE}={failing}")


class HollowMounter:
    """A pod still waits for the ConfigMaps, Secrets and claims that it names. Nothing is written or mounted."""

    def plugin_for(self, volume_type: str, host: VolumeHost) -> VolumePlugin:
        real = VOLUME_PLUGINS.get(volume_type, VolumePlugin)
        return _OnlyChecked(host, real(host))

    async def bind_sub_path(self, volume: Path, sub_path: str, target: Path) -> None:
        pass

    async def remove(self, folder: Path) -> None:
        pass


class HollowFiles(PodFiles):
    """No process is there to read or write any.

    A pod's spec is still saved on disk, so that the pod keeps its place when the program restarts. Its status matters
    only while its containers run, so that is kept with them.
    """

    def __init__(self, cluster_domain: str, runtime: HollowRuntime) -> None:
        super().__init__(cluster_domain)
        self._runtime = runtime

    def save(self, paths: PodPaths, pod: Pod, saved: Pod | None) -> None:
        if saved is None or pod["spec"] != saved["spec"]:
            super().save(paths, pod, None)
        self._runtime.remember(pod)

    def load(self, home: Path) -> Pod | None:
        return self._runtime.recall(home.name) or super().load(home)

    def make_log_folder(self, paths: PodPaths) -> None:
        pass

    def add_to_container(
        self,
        paths: PodPaths,
        pod: Pod,
        container: Container,
        config: cri.ContainerConfig,
        addresses: Sequence[str],
    ) -> None:
        pass

    def link_log(self, paths: PodPaths, pod: Pod, name: str, attempt: int, instance_id: str) -> None:
        pass


class _OnlyChecked(VolumePlugin):
    def __init__(self, host: VolumeHost, real: VolumePlugin) -> None:
        super().__init__(host)
        self._real = real

    async def set_up(self, pod: Pod, volume: Volume) -> ReadyVolume:
        await self._real.check_sources(pod, volume)
        return ReadyVolume(self.host.paths.home)
