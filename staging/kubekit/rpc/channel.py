"""A channel for gRPC stubs: one connection at a time, to whichever of several servers answers.

Its methods have the names that generated stubs call, so etcd3's stubs run on it as they are.

Each call runs in a task of its own. grpclib ends a failed call by cancelling the task that waits for it,
and the caller's task must be able to tell that from being cancelled itself.
"""

import asyncio
import contextlib
import functools
import math
import ssl
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator, Sequence
from typing import Any

from grpclib.const import Cardinality
from grpclib.exceptions import GRPCError, StreamTerminatedError

from kubekit.rpc.connection import Connection, Server
from kubekit.rpc.errors import GrpcError, Status

_CONNECT_SECONDS = 1
# After a round in which no server answered, calls fail at once for this long.
_PAUSE_SECONDS = 0.05
_MOST_UNREAD_ANSWERS = 64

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
        self._servers = list(servers)
        self._tls = tls
        self._metadata = metadata
        self._timeout = timeout
        self._connection: Connection | None = None
        self._connecting = asyncio.Lock()
        self._last_failure = ""
        self._failed_at = -math.inf

    def unary_unary(
        self, path: str, request_serializer: Serialize, response_deserializer: Deserialize
    ) -> Callable[..., Awaitable[Any]]:
        """A method with one request and one answer."""

        async def invoke(request: Any, timeout: float = self._timeout) -> Any:
            loop = asyncio.get_running_loop()
            outcome: asyncio.Future[bytes] = loop.create_future()
            call = loop.create_task(self._call(path, request_serializer(request), timeout, outcome))
            try:
                return response_deserializer(await outcome)
            finally:
                call.cancel()

        return invoke

    def unary_stream(
        self,
        path: str,
        request_serializer: Serialize,
        response_deserializer: Deserialize,
        cardinality: Cardinality = Cardinality.UNARY_STREAM,
    ) -> Callable[[Any], AsyncGenerator[Any]]:
        """A method with one request, and answers for as long as the server lives. Their end is a GrpcError."""

        async def invoke(request: Any) -> AsyncGenerator[Any]:
            answers: asyncio.Queue[bytes | Exception] = asyncio.Queue(_MOST_UNREAD_ANSWERS)

            async def listen() -> None:
                try:
                    await self._stream(path, cardinality, request_serializer(request), answers.put)
                except Exception as error:
                    if not is_dropped:
                        await answers.put(error)

            is_dropped = False
            listening = asyncio.create_task(listen())
            try:
                while True:
                    answer = await answers.get()
                    if isinstance(answer, Exception):
                        raise answer
                    yield response_deserializer(answer)
            finally:
                is_dropped = True
                listening.cancel()

        return invoke

    # The same, but the server is not told that the one request is all. etcd would end a watch then.
    stream_stream = functools.partialmethod(unary_stream, cardinality=Cardinality.STREAM_STREAM)

    async def fileno(self) -> int:
        """The socket of the connection that the next call will use."""
        connection = await self.connect()
        return connection.fileno()

    def close(self) -> None:
        if self._connection:
            self._connection.close()

    async def connect(self) -> Connection:
        """The open connection, or a new one."""
        if self._connection and not self._connection.is_lost:
            return self._connection
        async with self._connecting:
            if self._connection is None or self._connection.is_lost:
                self.close()
                self._connection = await self._connect_to_any()
            return self._connection

    async def _call(self, path: str, request: bytes, timeout: float, outcome: asyncio.Future[bytes]) -> None:
        """Settles `outcome`, unless the caller has given up on it."""
        try:
            answer = await self._exchange(path, request, timeout)
        except Exception as error:
            if not outcome.done():
                outcome.set_exception(error)
        else:
            if not outcome.done():
                outcome.set_result(answer)
        finally:
            outcome.cancel()  # has an effect only if this task was cancelled

    async def _exchange(self, path: str, request: bytes, timeout: float) -> bytes:
        connection = await self.connect()
        stream = connection.request(path, Cardinality.UNARY_UNARY, bytes, bytes, metadata=self._metadata)
        with self._translating_failures(connection, timeout):
            # The server is not sent the deadline, a header that is dear to compress. It sees the call end.
            async with asyncio.timeout(timeout), stream:
                await stream.send_message(request, end=True)
                answer = await stream.recv_message()
            if answer is None:
                raise GrpcError(Status.UNAVAILABLE, "the server ended the call without an answer")
        return answer

    async def _stream(
        self, path: str, cardinality: Cardinality, request: bytes, deliver: Callable[[bytes], Awaitable[None]]
    ) -> None:
        connection = await self.connect()
        with self._translating_failures(connection):
            async with connection.request(path, cardinality, bytes, bytes, metadata=self._metadata) as stream:
                await stream.send_message(request)
                async for answer in stream:
                    await deliver(answer)
                # For this, grpclib raises the server's own reason, if it gave one.
                raise StreamTerminatedError("the server ended the call")

    @contextlib.contextmanager
    def _translating_failures(self, connection: Connection, timeout: float = math.inf) -> Iterator[None]:
        try:
            yield
        except GRPCError as error:
            failure = GrpcError(error.status, error.message or error.status.name)
        except TimeoutError:
            failure = GrpcError(Status.DEADLINE_EXCEEDED, f"no answer within {timeout:g} s")
        except Exception as error:  # a connection that breaks in the middle of a call does so in many ways
            failure = GrpcError(Status.UNAVAILABLE, str(error) or type(error).__name__)
        else:
            return
        if len(self._servers) > 1 and failure.code in (Status.UNAVAILABLE, Status.DEADLINE_EXCEEDED):
            connection.close()
        raise failure

    async def _connect_to_any(self) -> Connection:
        loop = asyncio.get_running_loop()
        if loop.time() - self._failed_at >= _PAUSE_SECONDS:
            for _ in range(len(self._servers)):
                server = self._servers.pop(0)
                self._servers.append(server)  # the one in use is the last to be tried again
                try:
                    return await self._connect_to(server)
                except OSError as error:
                    name = server if isinstance(server, str) else "{}:{}".format(*server)
                    self._last_failure = f"{name}: {str(error) or 'no answer'}"
            self._failed_at = loop.time()
        raise GrpcError(Status.UNAVAILABLE, self._last_failure)

    async def _connect_to(self, server: Server) -> Connection:
        connection = Connection(server, self._tls)
        patience = _CONNECT_SECONDS if len(self._servers) > 1 else self._timeout
        try:
            async with asyncio.timeout(patience):
                await connection.open()
        except BaseException:
            connection.close()
            raise
        return connection
