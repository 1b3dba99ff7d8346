"""Serving one gRPC method on a local socket."""

import contextlib
from collections.abc import AsyncIterator, Callable
from pathlib import Path

from grpclib.const import Cardinality, Handler
from grpclib.exceptions import GRPCError
from grpclib.server import Server, Stream

from kubekit.rpc.connection import BytesCodec
from kubekit.rpc.errors import GrpcError


class _OneMethod:
    def __init__(self, path: str, answer: Callable[[bytes], bytes]) -> None:
        self._path = path
        self._answer = answer

    def __mapping__(self) -> dict[str, Handler]:
        return {self._path: Handler(self._handle, Cardinality.UNARY_UNARY, bytes, bytes)}

    async def _handle(self, stream: Stream[bytes, bytes]) -> None:
        request = await stream.recv_message()
        try:
            answer = self._answer(request or b"")
        except GrpcError as refusal:
            raise GRPCError(refusal.code, str(refusal)) from None
        await stream.send_message(answer)


@contextlib.asynccontextmanager
async def serving(socket: Path, path: str, answer: Callable[[bytes], bytes]) -> AsyncIterator[None]:
    """For as long as the block lasts. `answer` refuses by raising GrpcError. Raises OSError."""
    server = Server([_OneMethod(path, answer)], codec=BytesCodec())
    await server.start(path=str(socket))
    try:
        yield
    finally:
        server.close()
