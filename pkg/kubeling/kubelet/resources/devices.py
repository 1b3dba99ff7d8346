"""The device-plugin API (v1beta1): plugins register GPUs and the like, and say how a container gets one."""

import asyncio
import contextlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import grpc
from cri_api.v1 import api_pb2 as cri

from kubekit.api.core_v1 import Container, Pod
from kubekit.apimachinery import names
from kubekit.apimachinery.klog import get_logger
from kubekit.apimachinery.quantity import Quantity
from kubekit.apimachinery.tasks import unwrapped_group
from kubekit.component_helpers.pod_resources import Amounts
from kubeling.kubelet.problems import Problem
from kubeling.kubelet.protos import message_classes
from kubeling.kubelet.resources.assignments import Assignments
from kubeling.kubelet.runtime.connection import open_channel

log = get_logger(__name__)

VERSION = "v1beta1"
_CALL_SECONDS = 30
_MESSAGES = {
    "Empty": "",
    "Options": "1:pre_start_required:bool",
    "RegisterRequest": "1:version:string 2:endpoint:string 3:resource_name:string",
    "Device": "1:id:string 2:health:string",
    "DeviceList": "1:devices:[]Device",
    "DeviceIds": "1:ids:[]string",
    "AllocateRequest": "1:containers:[]DeviceIds",
    "Pair": "1:key:string 2:value:string",
    "Mount": "1:container_path:string 2:host_path:string 3:read_only:bool",
    "DeviceSpec": "1:container_path:string 2:host_path:string 3:permissions:string",
    "CdiDevice": "1:name:string",
    "Access": "1:envs:[]Pair 2:mounts:[]Mount 3:devices:[]DeviceSpec 4:annotations:[]Pair 5:cdi_devices:[]CdiDevice",
    "AllocateResponse": "1:containers:[]Access",
}


@cache
def messages() -> dict[str, Any]:
    return message_classes(_MESSAGES)


class _Plugin:
    def __init__(self, socket: Path) -> None:
        self.channel = open_channel(str(socket))
        self.devices: dict[str, bool] = {}  # whether each is healthy
        self.task: asyncio.Task[None] | None = None

    async def call(self, method: str, request: Any, answer: str) -> Any:
        stub = self.channel.unary_unary(
            f"/{VERSION}.DevicePlugin/{method}",
            type(request).SerializeToString,
            messages()[answer].FromString,
        )
        return await stub(request, timeout=_CALL_SECONDS, wait_for_ready=True)


class DeviceManager:
    def __init__(self, root_dir: Path, changed: Callable[[], None]) -> None:
        self._folder, self._changed = root_dir / "device-plugins", changed
        self._plugins: dict[str, _Plugin] = {}
        self.assignments = Assignments(root_dir / "device_assignments.json")

    async def run(self) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        for stale in filter(Path.is_socket, self._folder.iterdir()):
            stale.unlink()  # which tells its plugin to register again
        async with unwrapped_group() as tasks:

            async def register(request: Any, context: grpc.aio.ServicerContext[Any, Any]) -> Any:
                if complaint := _complaint_about(request):
                    await context.abort(grpc.StatusCode.INVALID_ARGUMENT, complaint)
                if (old := self._plugins.get(request.resource_name)) and old.task:
                    old.task.cancel()
                plugin = self._plugins[request.resource_name] = _Plugin(self._folder / request.endpoint)
                plugin.task = tasks.create_task(self._follow(request.resource_name, plugin))
                return messages()["Empty"]()

            handler: Any = grpc.unary_unary_rpc_method_handler(
                register, messages()["RegisterRequest"].FromString, messages()["Empty"].SerializeToString
            )
            server = grpc.aio.server(
                handlers=[
                    grpc.method_handlers_generic_handler(f"{VERSION}.Registration", {"Register": handler})
                ]
            )
            try:
                server.add_insecure_port(f"unix://{self._folder}/kubelet.sock")
            except RuntimeError:
                log.warning(
                    "Device plugins cannot register: no socket can be made in the folder", folder=self._folder
                )
                return
            await server.start()
            try:
                await asyncio.Future()
            finally:
                await server.stop(None)

    def counts(self) -> tuple[Amounts, Amounts]:
        """By resource: the devices that there are, and the healthy ones."""
        present = {name: Quantity.of(len(plugin.devices)) for name, plugin in self._plugins.items()}
        return present, {
            name: Quantity.of(sum(plugin.devices.values())) for name, plugin in self._plugins.items()
        }

    def admit(self, pod: Pod) -> None:
        """Raises Shortage."""

        def wanted(container: Container) -> dict[str, int]:
            limits = container["resources"].get("limits", {})
            return {name: Quantity.parse(limits[name]).value for name in limits.keys() & self._plugins.keys()}

        self.assignments.assign(
            pod, wanted, lambda name: [key for key, healthy in self._plugins[name].devices.items() if healthy]
        )

    async def grant(self, pod: Pod, container: Container, config: cri.ContainerConfig) -> None:
        """Adds the container's devices to its config. Raises Problem."""
        for resource, ids in self.assignments.of(pod, container["name"]).items():
            plugin, chosen = self._plugins.get(resource), messages()["DeviceIds"](ids=ids)
            if plugin is None:
                raise Problem("CreateContainerError", f"the device plugin for {resource} has not registered")
            try:
                answer = await plugin.call(
                    "Allocate", messages()["AllocateRequest"](containers=[chosen]), "AllocateResponse"
                )
                if (
                    await plugin.call("GetDevicePluginOptions", messages()["Empty"](), "Options")
                ).pre_start_required:
                    await plugin.call("PreStartContainer", chosen, "Empty")
            except (grpc.aio.AioRpcError, grpc.aio.UsageError) as error:
                raise Problem(
                    "CreateContainerError", f"the device plugin for {resource} failed: {error}"
                ) from None
            for access in answer.containers:
                _add_access(access, config)

    async def _follow(self, resource: str, plugin: _Plugin) -> None:
        log.info("A device plugin registered", resource=resource)
        listings: Any = plugin.channel.unary_stream(
            f"/{VERSION}.DevicePlugin/ListAndWatch", None, messages()["DeviceList"].FromString
        )
        try:
            with contextlib.suppress(grpc.aio.AioRpcError):
                async for listing in listings(b"", wait_for_ready=True):
                    plugin.devices = {device.id: device.health == "Healthy" for device in listing.devices}
                    self._changed()
            log.warning("A device plugin went away", resource=resource)
            plugin.devices = dict.fromkeys(plugin.devices, False)
            self._changed()
        finally:
            await plugin.channel.close()


def _complaint_about(request: Any) -> str | None:
    domain, slash, _ = request.resource_name.partition("/")
    if request.version != VERSION:
        return f"the kubelet speaks version {VERSION}, not {request.version!r}"
    if not slash or f".{domain}".endswith(".kubernetes.io") or names.qualified_name(request.resource_name):
        return f"{request.resource_name!r} is not an extended resource name such as example.com/gpu"
    if not request.endpoint or names.path_segment(request.endpoint):
        return "the endpoint must be the name of a socket in the plugin folder"
    return None


def _add_access(access: Any, config: cri.ContainerConfig) -> None:
    own = {variable.key for variable in config.envs}
    config.envs.extend(
        cri.KeyValue(key=pair.key, value=pair.value) for pair in access.envs if pair.key not in own
    )
    config.mounts.extend(
        cri.Mount(container_path=m.container_path, host_path=m.host_path, readonly=m.read_only)
        for m in access.mounts
    )
    config.devices.extend(
        cri.Device(container_path=d.container_path, host_path=d.host_path, permissions=d.permissions)
        for d in access.devices
    )
    config.CDI_devices.extend(cri.CDIDevice(name=device.name) for device in access.cdi_devices)
    for pair in access.annotations:
        config.annotations.setdefault(pair.key, pair.value)
