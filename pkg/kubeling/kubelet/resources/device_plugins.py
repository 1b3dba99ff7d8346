"""The device-plugin API (v1beta1) on grpcio, which is heavy: this is loaded when the first plugin calls."""

import contextlib
from collections.abc import AsyncIterator, Callable
from functools import cache
from pathlib import Path
from typing import Any

import grpc

from kubekit.apimachinery import names
from kubeling.kubelet.protos import message_classes

VERSION = "v1beta1"
_CALL_SECONDS = 30
_CHANNEL_OPTIONS = [
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.default_authority", "localhost"),
]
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


class Plugin:
    def __init__(self, socket: Path) -> None:
        self._channel = grpc.aio.insecure_channel(f"unix://{socket}", _CHANNEL_OPTIONS)

    async def listings(self) -> AsyncIterator[dict[str, bool]]:
        """Whether each device is healthy, at every change, until the plugin goes away."""
        listen: Any = self._channel.unary_stream(
            f"/{VERSION}.DevicePlugin/ListAndWatch", None, messages()["DeviceList"].FromString
        )
        with contextlib.suppress(grpc.aio.AioRpcError):
            async for listing in listen(b"", wait_for_ready=True):
                yield {device.id: device.health == "Healthy" for device in listing.devices}

    async def allocate(self, ids: list[str]) -> list[Any]:
        """How a container reaches these devices. Raises ConnectionError."""
        chosen = messages()["DeviceIds"](ids=ids)
        request = messages()["AllocateRequest"](containers=[chosen])
        answer = await self._call("Allocate", request, "AllocateResponse")
        options = await self._call("GetDevicePluginOptions", messages()["Empty"](), "Options")
        if options.pre_start_required:
            await self._call("PreStartContainer", chosen, "Empty")
        return list(answer.containers)

    async def close(self) -> None:
        await self._channel.close()

    async def _call(self, method: str, request: Any, answer: str) -> Any:
        try:
            stub = self._channel.unary_unary(
                f"/{VERSION}.DevicePlugin/{method}",
                type(request).SerializeToString,
                messages()[answer].FromString,
            )
            return await stub(request, timeout=_CALL_SECONDS, wait_for_ready=True)
        except (grpc.aio.AioRpcError, grpc.aio.UsageError) as error:
            raise ConnectionError(str(error)) from None


@contextlib.asynccontextmanager
async def registration(
    socket: Path, folder: Path, registered: Callable[[str, Plugin], None]
) -> AsyncIterator[None]:
    """Serves `Register` on the socket, for plugins whose own sockets are in the folder."""

    async def register(request: Any, context: grpc.aio.ServicerContext[Any, Any]) -> Any:
        if complaint := _complaint_about(request):
            await context.abort(grpc.StatusCode.INVALID_ARGUMENT, complaint)
        registered(request.resource_name, Plugin(folder / request.endpoint))
        return messages()["Empty"]()

    handler: Any = grpc.unary_unary_rpc_method_handler(
        register, messages()["RegisterRequest"].FromString, messages()["Empty"].SerializeToString
    )
    server = grpc.aio.server(
        handlers=[grpc.method_handlers_generic_handler(f"{VERSION}.Registration", {"Register": handler})]
    )
    server.add_insecure_port(f"unix://{socket}")
    await server.start()
    try:
        yield
    finally:
        await server.stop(None)


def _complaint_about(request: Any) -> str | None:
    domain, slash, _ = request.resource_name.partition("/")
    if request.version != VERSION:
        return f"the kubelet speaks version {VERSION}, not {request.version!r}"
    if not slash or f".{domain}".endswith(".kubernetes.io") or names.qualified_name(request.resource_name):
        return f"{request.resource_name!r} is not an extended resource name such as example.com/gpu"
    if not request.endpoint or names.path_segment(request.endpoint):
        return "the endpoint must be the name of a socket in the plugin folder"
    return None
