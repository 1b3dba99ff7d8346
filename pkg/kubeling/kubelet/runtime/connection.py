"""gRPC to the runtime's socket."""

import asyncio
import contextlib
import subprocess
from collections.abc import AsyncIterator
from typing import Any, Protocol

from cri_api.v1 import api_pb2 as cri
from google.protobuf.message_factory import GetMessageClass

from kubekit.rpc.channel import GrpcChannel
from kubekit.rpc.errors import GrpcError, Status

_GREETING_SECONDS = 5
_LONGEST_START_SECONDS = 60


class RuntimeFailure(OSError):
    def __init__(self, message: str, code: Status = Status.UNKNOWN) -> None:
        super().__init__(message)
        self.code = code

    @property
    def not_found(self) -> bool:
        return self.code == Status.NOT_FOUND


class Connection(Protocol):
    """All that the kubelet needs of a runtime: CRI's methods by name."""

    async def call(self, method: str, request: Any, timeout: float) -> Any:
        """Raises RuntimeFailure."""


def open_channel(endpoint: str, metadata: dict[str, str] | None = None) -> GrpcChannel:
    return GrpcChannel([endpoint.removeprefix("unix://")], None, metadata or {}, _GREETING_SECONDS)


def failure_of(error: GrpcError) -> RuntimeFailure:
    return RuntimeFailure(str(error), error.code)


class CriConnection:
    def __init__(self, channel: GrpcChannel) -> None:
        self._channel = channel
        self._methods = {
            method.name: channel.unary_unary(
                f"/{service.full_name}/{method.name}",
                GetMessageClass(method.input_type).SerializeToString,
                GetMessageClass(method.output_type).FromString,
            )
            for service in cri.DESCRIPTOR.services_by_name.values()
            for method in service.methods
        }

    async def call(self, method: str, request: Any, timeout: float) -> Any:
        try:
            if method != "StartContainer":
                return await self._methods[method](request, timeout)
            async with _outliving_us(await self._channel.fileno()):
                return await self._methods[method](request, timeout)
        except GrpcError as error:
            raise failure_of(error) from None


@contextlib.asynccontextmanager
async def _outliving_us(socket: int) -> AsyncIterator[None]:
    """If its caller hangs up, containerd kills a container that is starting, even one that already runs.

    So that a kubelet's death does not do that, another process holds the socket open meanwhile.
    """
    holder = None
    with contextlib.suppress(OSError):  # a start is worth trying without one
        holder = subprocess.Popen(  # noqa: ASYNC220 - asyncio's own forks, which takes far longer
            ["sleep", str(_LONGEST_START_SECONDS)],
            pass_fds=[socket],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
    try:
        yield
    finally:
        if holder:
            holder.kill()
            await asyncio.to_thread(holder.wait)
