"""The CRI calls that the kubelet makes. Each raises RuntimeFailure."""

import asyncio
import contextlib
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from cri_api.v1 import api_pb2 as cri

from kubekit.apimachinery.klog import get_logger
from kubekit.apimachinery.objects import dig
from kubeling.kubelet.runtime.connection import Connection, RuntimeFailure
from kubeling.kubelet.runtime.state import POD_UID, Instance, PodState, Sandbox

log = get_logger(__name__)

_STATES: Mapping[int, Literal["created", "running", "exited", "unknown"]] = {
    cri.CONTAINER_CREATED: "created",
    cri.CONTAINER_RUNNING: "running",
    cri.CONTAINER_EXITED: "exited",
}
_PULL_SECONDS = 3600


@dataclass(frozen=True)
class RuntimeInfo:
    name: str
    version: str
    sandbox_image: str
    cgroup_driver: str | None  # None if the runtime does not say


class Runtime:
    def __init__(self, connection: Connection, timeout: float) -> None:
        self._connection = connection
        self._timeout = timeout

    async def info(self) -> RuntimeInfo:
        version = await self._call("Version", cri.VersionRequest())
        status = await self._call("Status", cri.StatusRequest(verbose=True))
        config = json.loads(status.info.get("config", "{}"))  # containerd's own addition
        default = dig(
            config, "containerd", "runtimes", dig(config, "containerd", "defaultRuntimeName", default="")
        )
        systemd = default and bool(dig(default, "options", "SystemdCgroup"))
        with contextlib.suppress(RuntimeFailure):  # older runtimes lack this call
            answer = await self._call("RuntimeConfig", cri.RuntimeConfigRequest())
            systemd = answer.linux.cgroup_driver == cri.SYSTEMD
        driver = None if systemd is None else "systemd" if systemd else "cgroupfs"
        return RuntimeInfo(
            version.runtime_name, version.runtime_version, config.get("sandboxImage", ""), driver
        )

    async def conditions(self) -> Sequence[cri.RuntimeCondition]:
        return list((await self._call("Status", cri.StatusRequest(), 5)).status.conditions)

    async def set_pod_range(self, cidr: str) -> None:
        config = cri.RuntimeConfig(network_config=cri.NetworkConfig(pod_cidr=cidr))
        await self._call("UpdateRuntimeConfig", cri.UpdateRuntimeConfigRequest(runtime_config=config))

    async def sandboxes(self, pod_uid: str = "") -> list[cri.PodSandbox]:
        wanted = cri.PodSandboxFilter(label_selector={POD_UID: pod_uid} if pod_uid else None)
        return list((await self._call("ListPodSandbox", cri.ListPodSandboxRequest(filter=wanted))).items)

    async def containers(self, pod_uid: str = "") -> list[cri.Container]:
        """Without a UID, also those that no kubelet made."""
        wanted = cri.ContainerFilter(label_selector={POD_UID: pod_uid} if pod_uid else None)
        return list((await self._call("ListContainers", cri.ListContainersRequest(filter=wanted))).containers)

    async def pod_state(self, pod_uid: str, known: PodState) -> PodState:
        """Asks for the details of only what has changed since `known`."""
        old_sandboxes = {sandbox.id: sandbox for sandbox in known.sandboxes}
        old_instances = {instance.id: instance for instance in known.instances}
        sandboxes = []
        instances = []
        for listed in sorted(await self.sandboxes(pod_uid), key=lambda sandbox: -sandbox.metadata.attempt):
            old = old_sandboxes.get(listed.id)
            with _ignoring_absence():
                same = old is not None and old.ready == (listed.state == cri.SANDBOX_READY)
                sandboxes.append(old if old and same else await self._sandbox(listed.id))
        for container in sorted(
            await self.containers(pod_uid), key=lambda c: (-c.metadata.attempt, -c.created_at)
        ):
            before = old_instances.get(container.id)
            with _ignoring_absence():
                same = before is not None and before.state == _STATES.get(container.state)
                instances.append(
                    before if before and same else await self.instance(container.id, container.pod_sandbox_id)
                )
        return PodState(tuple(sandboxes), tuple(instances))

    async def instance(self, container_id: str, sandbox_id: str = "") -> Instance:
        status = (
            await self._call("ContainerStatus", cri.ContainerStatusRequest(container_id=container_id))
        ).status
        return Instance(
            id=status.id,
            name=status.metadata.name,
            sandbox_id=sandbox_id,
            attempt=status.metadata.attempt,
            state=_STATES.get(status.state, "unknown"),
            image=status.image.image,
            image_ref=status.image_ref,
            started_at=status.started_at / 1e9,
            finished_at=status.finished_at / 1e9,
            exit_code=status.exit_code,
            reason=status.reason,
            message=status.message,
            annotations=dict(status.annotations),
        )

    async def run_sandbox(self, config: cri.PodSandboxConfig, handler: str) -> str:
        request = cri.RunPodSandboxRequest(config=config, runtime_handler=handler)
        return str((await self._call_to_the_end("RunPodSandbox", request)).pod_sandbox_id)

    async def stop_sandbox(self, sandbox_id: str) -> None:
        with _ignoring_absence():
            await self._call_to_the_end(
                "StopPodSandbox", cri.StopPodSandboxRequest(pod_sandbox_id=sandbox_id)
            )

    async def remove_sandbox(self, sandbox_id: str) -> None:
        """Its containers go with it."""
        await self.stop_sandbox(sandbox_id)
        with _ignoring_absence():
            await self._call("RemovePodSandbox", cri.RemovePodSandboxRequest(pod_sandbox_id=sandbox_id))

    async def create_container(
        self, sandbox_id: str, config: cri.ContainerConfig, sandbox: cri.PodSandboxConfig
    ) -> str:
        request = cri.CreateContainerRequest(pod_sandbox_id=sandbox_id, config=config, sandbox_config=sandbox)
        return str((await self._call_to_the_end("CreateContainer", request)).container_id)

    async def start_container(self, container_id: str) -> None:
        await self._call_to_the_end("StartContainer", cri.StartContainerRequest(container_id=container_id))

    async def stop_container(self, container_id: str, grace_seconds: int) -> None:
        request = cri.StopContainerRequest(container_id=container_id, timeout=grace_seconds)
        with _ignoring_absence():
            await self._call("StopContainer", request, self._timeout + grace_seconds)

    async def remove_container(self, container_id: str) -> None:
        with _ignoring_absence():
            await self._call("RemoveContainer", cri.RemoveContainerRequest(container_id=container_id))

    async def set_resources(self, container_id: str, resources: cri.LinuxContainerResources) -> None:
        request = cri.UpdateContainerResourcesRequest(container_id=container_id, linux=resources)
        await self._call("UpdateContainerResources", request)

    async def reopen_log(self, container_id: str) -> None:
        await self._call("ReopenContainerLog", cri.ReopenContainerLogRequest(container_id=container_id))

    async def run_in(self, container_id: str, command: Sequence[str], seconds: int) -> tuple[int, str]:
        """The command's exit code and output."""
        request = cri.ExecSyncRequest(container_id=container_id, cmd=command, timeout=seconds)
        answer = await self._call("ExecSync", request, self._timeout + seconds)
        return answer.exit_code, (answer.stdout + answer.stderr)[:10_240].decode(errors="replace")

    async def stream_url(self, request: cri.ExecRequest | cri.AttachRequest | cri.PortForwardRequest) -> str:
        return str((await self._call(type(request).__name__.removesuffix("Request"), request)).url)

    async def container_stats(self) -> list[cri.ContainerStats]:
        return list((await self._call("ListContainerStats", cri.ListContainerStatsRequest())).stats)

    async def images(self) -> list[cri.Image]:
        return list((await self._call("ListImages", cri.ListImagesRequest())).images)

    async def image(self, name: str) -> cri.Image | None:
        answer = await self._call("ImageStatus", cri.ImageStatusRequest(image=cri.ImageSpec(image=name)))
        return answer.image if answer.HasField("image") else None

    async def pull_image(self, name: str, login: cri.AuthConfig | None) -> None:
        await self._call(
            "PullImage", cri.PullImageRequest(image=cri.ImageSpec(image=name), auth=login), _PULL_SECONDS
        )

    async def remove_image(self, image_id: str) -> None:
        await self._call("RemoveImage", cri.RemoveImageRequest(image=cri.ImageSpec(image=image_id)))

    async def image_file_system(self) -> cri.FilesystemUsage:
        usage: cri.FilesystemUsage = (
            await self._call("ImageFsInfo", cri.ImageFsInfoRequest())
        ).image_filesystems[0]
        return usage

    async def _sandbox(self, sandbox_id: str) -> Sandbox:
        status = (
            await self._call("PodSandboxStatus", cri.PodSandboxStatusRequest(pod_sandbox_id=sandbox_id))
        ).status
        addresses = filter(None, [status.network.ip, *(extra.ip for extra in status.network.additional_ips)])
        return Sandbox(
            status.id, status.metadata.attempt, status.state == cri.SANDBOX_READY, tuple(addresses)
        )

    async def _call(self, method: str, request: object, timeout: float | None = None) -> Any:
        return await self._connection.call(method, request, timeout or self._timeout)

    async def _call_to_the_end(self, method: str, request: object) -> Any:
        """Outlasts a cancellation, which could otherwise leave something half made that nobody knows of."""
        call = asyncio.ensure_future(self._call(method, request))
        try:
            return await asyncio.shield(call)
        except asyncio.CancelledError:
            try:
                await call
            except RuntimeFailure as error:
                log.error("A call that was no longer wanted failed", error, method=method)
            raise


@contextlib.contextmanager
def _ignoring_absence() -> Iterator[None]:
    try:
        yield
    except RuntimeFailure as failure:
        if not failure.not_found:
            raise
