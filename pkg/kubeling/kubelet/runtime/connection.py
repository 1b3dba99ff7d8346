"""gRPC to the runtime's socket."""

from typing import Any, Protocol

import grpc
from cri_api.v1 import api_pb2_grpc

_RECONNECT_QUICKLY = [
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.max_receive_message_length", 16 * 2**20),
    ("grpc.default_authority", "localhost"),
]


class RuntimeFailure(OSError):
    def __init__(self, message: str, code: grpc.StatusCode = grpc.StatusCode.UNKNOWN) -> None:
        super().__init__(message)
        self.code = code

    @property
    def not_found(self) -> bool:
        return self.code == grpc.StatusCode.NOT_FOUND


class Connection(Protocol):
    """All that the kubelet needs of a runtime: CRI's methods by name."""

    async def call(self, method: str, request: Any, timeout: float | None) -> Any:
        """Raises RuntimeFailure."""


def open_channel(endpoint: str) -> grpc.aio.Channel:
    return grpc.aio.insecure_channel(
        endpoint if "://" in endpoint else f"unix://{endpoint}", _RECONNECT_QUICKLY
    )


def failure_of(error: grpc.aio.AioRpcError) -> RuntimeFailure:
    return RuntimeFailure(error.details() or error.code().name, error.code())


class GrpcConnection:
    def __init__(self, channel: grpc.aio.Channel) -> None:
        stubs: Any = api_pb2_grpc
        self._methods = vars(stubs.RuntimeServiceStub(channel)) | vars(stubs.ImageServiceStub(channel))

    async def call(self, method: str, request: Any, timeout: float | None) -> Any:
        try:
            return await self._methods[method](request, timeout=timeout)
        except grpc.aio.AioRpcError as error:
            raise failure_of(error) from None
