"""The device-plugin API (v1beta1): a plugin registers on our socket, and we then call it on its own."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable
from functools import cache
from pathlib import Path
from typing import Any

from kubekit.apimachinery import names
from kubekit.rpc.channel import GrpcChannel
from kubekit.rpc.errors import GrpcError, Status
from kubekit.rpc.server import serving
from kubeling.kubelet.protos import message_classes

VERSION = "v1beta1"
_CALL_SECONDS = 30
_RETRY_SECONDS = 0.1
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
        self._channel = GrpcChannel([str(socket)], None, {}, _CALL_SECONDS)

    async def listings(self) -> AsyncIterator[dict[str, bool]]:
        """Whether each device is healthy, at every change, until the plugin goes away."""
        listen = self._channel.unary_stream(
            f"/{VERSION}.DevicePlugin/ListAndWatch", bytes, messages()["DeviceList"].FromString
        )
        with contextlib.suppress(GrpcError, TimeoutError):
            await self._wait_until_serving()
            async with contextlib.aclosing(listen(b"")) as listings:
                async for listing in listings:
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

    def close(self) -> None:
        self._channel.close()

    async def _wait_until_serving(self) -> None:
        """A plugin may register a moment before it serves. Raises TimeoutError."""
        async with asyncio.timeout(_CALL_SECONDS):
            while True:
                with contextlib.suppress(GrpcError):
                    await self._channel.connect()
                    return
                await asyncio.sleep(_RETRY_SECONDS)

    async def _call(self, method: str, request: Any, answer: str) -> Any:
        call = self._channel.unary_unary(
            f"/{VERSION}.DevicePlugin/{method}",
            type(request).SerializeToString,
            messages()[answer].FromString,
        )
        try:
            return await call(request)
        except GrpcError as error:
            raise ConnectionError(str(error)) from None


def registration(
    folder: Path, registered: Callable[[str, Plugin], None]
) -> contextlib.AbstractAsyncContextManager[None]:
    """Serves `Register` in the folder where plugins have their sockets. Raises OSError."""

    def register(encoded: bytes) -> bytes:
        request = messages()["RegisterRequest"].FromString(encoded)
        if complaint := _complaint_about(request):
            raise GrpcError(Status.INVALID_ARGUMENT, complaint)
        registered(request.resource_name, Plugin(folder / request.endpoint))
        return b""

    return serving(folder / "kubelet.sock", f"/{VERSION}.Registration/Register", register)


def _complaint_about(request: Any) -> str | None:
    domain, slash, _ = request.resource_name.partition("/")
    if request.version != VERSION:
        return f"the kubelet speaks version {VERSION}, not {request.version!r}"
    if not slash or f".{domain}".endswith(".kubernetes.io") or names.qualified_name(request.resource_name):
        return f"{request.resource_name!r} is not an extended resource name such as example.com/gpu"
    if not request.endpoint or names.path_segment(request.endpoint):
        return "the endpoint must be the name of a socket in the plugin folder"
    return None
