"""A channel for gRPC stubs: one connection at a time, to whichever of several servers answers."""

import asyncio
import contextlib
import ssl
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from typing import Any

from kubekit.apiserver.storage.grpc_connection import (
    UNAVAILABLE,
    Call,
    GrpcConnection,
    GrpcError,
    encode_headers,
)

DEADLINE_EXCEEDED = 4
_CONNECT_SECONDS = 1
# After a round in which no server answered, calls fail at once for this long.
_PAUSE_SECONDS = 0.05
# etcd drops a client that pings more often than every 5 s.
_PING_SECONDS, _PONG_SECONDS = 6, 3
Serialize = Callable[[Any], bytes]
Deserialize = Callable[[bytes], Any]


class GrpcChannel:
    """Every failure is a GrpcError. After one that leaves the server in doubt, the next call tries the next server."""

    def __init__(
        self,
        servers: Sequence[tuple[str, int]],
        tls: ssl.SSLContext | None,
        metadata: dict[str, str],
        timeout: float,
    ) -> None:
        self._servers, self._tls, self._metadata, self._timeout = list(servers), tls, metadata, timeout
        self._connection: GrpcConnection | None = None
        self._connecting = asyncio.Lock()
        self._failure, self._failed_at = "", -_PAUSE_SECONDS

    def unary_unary(
        self, path: str, request_serializer: Serialize, response_deserializer: Deserialize
    ) -> Callable[[Any], Awaitable[Any]]:
        headers = self._headers(path, {"grpc-timeout": f"{self._timeout * 1000:.0f}m"})

        async def invoke(request: Any) -> Any:
            connection, call = await self._connected(), Call(headers, request_serializer(request), False)
            timer = asyncio.get_running_loop().call_later(
                self._timeout, call.fail, DEADLINE_EXCEEDED, "no answer"
            )
            connection.start(call)
            try:
                return response_deserializer((await call.messages())[0])
            except GrpcError as error:
                self._doubt(connection, error)
                raise
            finally:
                timer.cancel()
                connection.end(call)

        return invoke

    def stream_stream(
        self, path: str, request_serializer: Serialize, response_deserializer: Deserialize
    ) -> Callable[[Any], AsyncGenerator[list[Any]]]:
        """The stream takes one request, and yields the answers in the batches in which they come."""
        headers = self._headers(path, {})

        async def invoke(request: Any) -> AsyncGenerator[list[Any]]:
            connection, call = await self._connected(), Call(headers, request_serializer(request), True)
            connection.start(call)
            keeping_alive = asyncio.create_task(_keep_alive(connection))
            try:
                while True:
                    yield list(map(response_deserializer, await call.messages()))
            except GrpcError as error:
                self._doubt(connection, error)
                raise
            finally:
                keeping_alive.cancel()
                connection.end(call)

        return invoke

    # etcd has such methods too, which we never call.
    unary_stream = stream_stream

    def close(self) -> None:
        if self._connection:
            self._connection.abort("the channel was closed")

    def _headers(self, path: str, more: dict[str, str]) -> bytes:
        first = {
            ":method": "POST",
            ":scheme": "https" if self._tls else "http",
            ":path": path,
            ":authority": "etcd",
        }
        return encode_headers(
            (first | {"content-type": "application/grpc", "te": "trailers"} | self._metadata | more).items()
        )

    def _doubt(self, connection: GrpcConnection, error: GrpcError) -> None:
        if len(self._servers) > 1 and error.code in (UNAVAILABLE, DEADLINE_EXCEEDED):
            connection.abort(str(error))

    async def _connected(self) -> GrpcConnection:
        if self._connection and not self._connection.lost.is_set():
            return self._connection
        async with self._connecting:
            loop = asyncio.get_running_loop()
            if self._connection and not self._connection.lost.is_set():
                return self._connection
            if loop.time() - self._failed_at >= _PAUSE_SECONDS:
                for _ in range(len(self._servers)):
                    self._servers.append(self._servers.pop(0))  # the one in use is the last to be tried again
                    try:
                        self._connection = await self._connect(*self._servers[-1])
                        return self._connection
                    except OSError as error:
                        self._failure = "{}:{}: {}".format(*self._servers[-1], str(error) or "no answer")
                self._failed_at = loop.time()
            raise GrpcError(UNAVAILABLE, self._failure)

    async def _connect(self, host: str, port: int) -> GrpcConnection:
        async with asyncio.timeout(_CONNECT_SECONDS if len(self._servers) > 1 else self._timeout):
            _, connection = await asyncio.get_running_loop().create_connection(
                GrpcConnection, host, port, ssl=self._tls
            )
            with contextlib.ExitStack() as unless_greeted:
                unless_greeted.callback(connection.abort, "no greeting")
                await connection.greeted.wait()
                if connection.lost.is_set():
                    raise ConnectionError(connection.why_lost)
                unless_greeted.pop_all()
        return connection


async def _keep_alive(connection: GrpcConnection) -> None:
    """A stream has no deadline, so only this notices that its server has fallen silent."""
    while True:
        heard = connection.frames_heard
        await asyncio.sleep(_PING_SECONDS)
        if connection.frames_heard == heard:
            connection.ping()
            await asyncio.sleep(_PONG_SECONDS)
            if connection.frames_heard == heard:
                connection.abort("the server has fallen silent")
