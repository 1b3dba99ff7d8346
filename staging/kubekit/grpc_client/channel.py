"""A channel for gRPC stubs: one connection at a time, to whichever of several servers answers."""

import asyncio
import contextlib
import functools
import math
import ssl
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from typing import Any

from kubekit.grpc_client.connection import (
    DEADLINE_EXCEEDED,
    UNAVAILABLE,
    Call,
    GrpcConnection,
    GrpcError,
    encode_headers,
)

_CONNECT_SECONDS = 1
# After a round in which no server answered, calls fail at once for this long.
_PAUSE_SECONDS = 0.05
# etcd drops a client that pings more often than every 5 s.
_PING_SECONDS, _PONG_SECONDS = 6, 3
_LARGEST_TIMEOUT = 99_999_999  # in any unit
Server = tuple[str, int] | str  # a host and a port, or the path of a socket
Serialize = Callable[[Any], bytes]
Deserialize = Callable[[bytes], Any]


class GrpcChannel:
    """Every failure is a GrpcError. After one that leaves the server in doubt, the next call tries the next server."""

    def __init__(
        self,
        servers: Sequence[Server],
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
    ) -> Callable[..., Awaitable[Any]]:
        @functools.lru_cache(8)
        def headers(timeout: float) -> bytes:
            return self._headers(path, {"grpc-timeout": _written(timeout)})

        async def invoke(request: Any, timeout: float = self._timeout) -> Any:
            connection = await self._connected()
            call = Call(headers(timeout), request_serializer(request), many_answers=False)
            timer = asyncio.get_running_loop().call_later(
                timeout, call.fail, DEADLINE_EXCEEDED, f"no answer within {timeout:g} s"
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

    def unary_stream(
        self,
        path: str,
        request_serializer: Serialize,
        response_deserializer: Deserialize,
        keep_open: bool = False,
    ) -> Callable[[Any], AsyncGenerator[list[Any]]]:
        """The stream takes one request, and yields the answers in the batches in which they come."""
        headers = self._headers(path, {})

        async def invoke(request: Any) -> AsyncGenerator[list[Any]]:
            connection = await self._connected()
            call = Call(headers, request_serializer(request), many_answers=True, keep_open=keep_open)
            connection.start(call)
            # A local socket closes when its server dies, and containerd drops a client that pings.
            is_remote = isinstance(self._servers[-1], tuple)
            keeping_alive = asyncio.create_task(_keep_alive(connection)) if is_remote else asyncio.Future()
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

    stream_stream = functools.partialmethod(unary_stream, keep_open=True)

    async def fileno(self) -> int:
        """Of the connection that the next call will use."""
        return (await self._connected()).fileno()

    def close(self) -> None:
        if self._connection:
            self._connection.abort("the channel was closed")

    def _headers(self, path: str, more: dict[str, str]) -> bytes:
        first = {
            ":method": "POST",
            ":scheme": "https" if self._tls else "http",
            ":path": path,
            ":authority": "localhost",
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
                    server = self._servers[-1]
                    try:
                        self._connection = await self._connect(server)
                        return self._connection
                    except OSError as error:
                        name = server if isinstance(server, str) else "{}:{}".format(*server)
                        self._failure = f"{name}: {str(error) or 'no answer'}"
                self._failed_at = loop.time()
            raise GrpcError(UNAVAILABLE, self._failure)

    async def _connect(self, server: Server) -> GrpcConnection:
        loop = asyncio.get_running_loop()
        async with asyncio.timeout(_CONNECT_SECONDS if len(self._servers) > 1 else self._timeout):
            if isinstance(server, str):
                _, connection = await loop.create_unix_connection(GrpcConnection, server)
            else:
                _, connection = await loop.create_connection(GrpcConnection, *server, ssl=self._tls)
            with contextlib.ExitStack() as unless_greeted:
                unless_greeted.callback(connection.abort, "no greeting")
                await connection.greeted.wait()
                if connection.lost.is_set():
                    raise ConnectionError(connection.why_lost)
                unless_greeted.pop_all()
        return connection


def _written(timeout: float) -> str:
    millis = math.ceil(timeout * 1000)
    return f"{millis}m" if millis <= _LARGEST_TIMEOUT else f"{min(math.ceil(timeout), _LARGEST_TIMEOUT)}S"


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
