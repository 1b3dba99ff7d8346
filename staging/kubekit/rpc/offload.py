"""Using a second core for a flood of gRPC calls.

A Python program uses one core, and gRPC's framing is Python too: it is nearly half of what a write costs the API
server. So while calls keep crowding, they are handed to a second process (`call_process.py`), which has a connection
of its own. It is started by the first flood, and ends after a quiet while. A lone call never goes there, since the
detour would only delay it.
"""

import asyncio
import contextlib
import itertools
import math
import os
import socket
import subprocess
import sys
from collections.abc import AsyncIterator, Callable

from kubekit.apimachinery import clock
from kubekit.apimachinery.klog import get_logger
from kubekit.apimachinery.tasks import run_until_first_ends
from kubekit.rpc import call_process
from kubekit.rpc.call_process import Line
from kubekit.rpc.channel import GrpcChannel
from kubekit.rpc.errors import GrpcError, Status

log = get_logger(__name__)

# A call is crowded if this many are open, and so are those that follow it within a moment.
_CROWD = 8
_MOMENT_SECONDS = 0.1
# A flood is this many with no lull between them: more than a server makes at its start.
_FLOOD = 400
_LULL_SECONDS = 1
_QUIET_SECONDS = 30
_START_SECONDS = 30


class Offloader:
    """Calls one method, whose requests and answers are bytes."""

    def __init__(
        self, channel: GrpcChannel, open_channel: Callable[[], GrpcChannel], path: str, timeout: float
    ) -> None:
        """`open_channel` is pickled, and called in the second process. `timeout` is that of its channel."""
        self._call_here = channel.unary_unary(path, bytes, bytes)
        self._orders = open_channel, path
        self._timeout = timeout
        self._open_calls = 0
        self._crowded_at = -math.inf
        self._crowded_in_a_row = 0
        self._process: asyncio.Task[None] | None = None
        # While that process takes calls.
        self._line: Line | None = None
        self._numbers = itertools.count()
        self._unanswered: dict[int, asyncio.Future[bytes]] = {}

    async def call(self, request: bytes) -> bytes:
        """Raises GrpcError."""
        self._open_calls += 1
        try:
            if self._is_crowded() and self._line:
                return await self._call_there(self._line, request)
            answer: bytes = await self._call_here(request)
            return answer
        finally:
            self._open_calls -= 1

    def close(self) -> None:
        if self._process:
            self._process.cancel()

    def _is_crowded(self) -> bool:
        """Notes one more call, and starts the second process if that makes a flood."""
        now = clock.monotonic()
        if now - self._crowded_at > _LULL_SECONDS:
            self._crowded_in_a_row = 0
        if self._open_calls >= _CROWD:
            self._crowded_at = now
            self._crowded_in_a_row += 1
        if self._crowded_in_a_row >= _FLOOD and not self._process and (os.cpu_count() or 1) > 1:
            self._process = asyncio.create_task(self._run_process())
        return now - self._crowded_at < _MOMENT_SECONDS

    def _call_there(self, line: Line, request: bytes) -> asyncio.Future[bytes]:
        number = next(self._numbers)
        self._unanswered[number] = asyncio.get_running_loop().create_future()
        line.send((number, request))
        return self._unanswered[number]

    async def _run_process(self) -> None:
        try:
            async with _started(self._orders) as line:
                log.v(2).info("Making crowded calls from a second process")
                self._line = line
                try:
                    await run_until_first_ends(self._pass_answers_on(line), self._until_quiet())
                finally:
                    self._line = None
                    self._fail_unanswered()
        except (EOFError, OSError) as error:
            log.error("The process for crowded calls has failed; making them here", error)
            await asyncio.sleep(_QUIET_SECONDS)
        self._crowded_in_a_row = 0
        self._process = None

    async def _pass_answers_on(self, line: Line) -> None:
        while True:
            for number, answer in await line.receive():
                waiting = self._unanswered.pop(number)
                if waiting.cancelled():
                    continue
                if isinstance(answer, bytes):
                    waiting.set_result(answer)
                else:
                    waiting.set_exception(GrpcError(*answer))

    async def _until_quiet(self) -> None:
        """Raises TimeoutError if the process leaves a call unanswered for longer than its own timeout."""
        while self._unanswered or clock.monotonic() - self._crowded_at < _QUIET_SECONDS:
            oldest = next(iter(self._unanswered), None)
            await asyncio.sleep(self._timeout + 1)
            if oldest in self._unanswered:
                raise TimeoutError("it does not answer")
        self._line = None

    def _fail_unanswered(self) -> None:
        """As when a connection breaks: each may or may not have been carried out."""
        for waiting in self._unanswered.values():
            if not waiting.cancelled():
                waiting.set_exception(
                    GrpcError(Status.UNAVAILABLE, "the process that made the call has ended")
                )
        self._unanswered.clear()


@contextlib.asynccontextmanager
async def _started(orders: object) -> AsyncIterator[Line]:
    """The line to a new process, once that has connected to the server. Raises EOFError or OSError."""
    ours, theirs = socket.socketpair()
    line = Line(*await asyncio.open_unix_connection(sock=ours))
    with contextlib.closing(line):
        with theirs:
            command = [sys.executable, "-Pm", call_process.__name__]
            process = subprocess.Popen(command, stdin=theirs.fileno(), start_new_session=True)  # noqa: ASYNC220
        try:
            line.send(orders)
            async with asyncio.timeout(_START_SECONDS):
                await line.receive()
            yield line
        finally:
            process.kill()
            await asyncio.to_thread(process.wait)
