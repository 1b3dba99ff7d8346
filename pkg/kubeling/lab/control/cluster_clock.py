"""The clock of a lab without real nodes, which `kubeling advance` moves forward.

Each program connects to it as it starts (`kubekit.component_base.time_source`). A skip is a series of jumps. Each
goes to the next alarm that any program has set, and then waits until the whole cluster is at rest. So a CronJob's
Job is made, runs and ends before the CronJob's next time comes.
"""

import asyncio
import contextlib
import itertools
import json
import math
import socket
from collections.abc import Iterable
from pathlib import Path

from kubekit.apimachinery import clock
from kubekit.apimachinery.files import listen_at
from kubekit.apimachinery.tasks import Job, gather_all
from kubekit.apimachinery.times import format_duration
from kubekit.component_base.time_source import Report
from kubekit.streaming.tcp import serve_connections
from kubeling.lab.errors import LabError

# At most so many stops are made for the alarms that are not punctual.
_OTHER_STOPS = 30
# A jump lands just past its alarm, so that rounding cannot leave it short.
_OVERSHOOT = 0.002
# A cluster in which something spins never rests, and is then moved on as it is.
_REST_PATIENCE = 5
_ANSWER_PATIENCE = 30
_LONGEST_WORK = 240


class _Follower:
    """One program's connection."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer
        self._numbers = itertools.count()
        self._reports: asyncio.Queue[Report | None] = asyncio.Queue()

    async def listen(self) -> None:
        """Returns when the program has ended."""
        with contextlib.suppress(ConnectionError):
            async for line in self._reader:
                self._reports.put_nowait(json.loads(line))
        self._reports.put_nowait(None)

    async def ask(self, order: dict[str, object]) -> Report | None:
        """None if the program ends meanwhile."""
        number = next(self._numbers)
        if self._writer.is_closing():
            return None
        self._writer.write(json.dumps({"number": number, **order}).encode() + b"\n")
        while (report := await self._reports.get()) and report["number"] != number:
            pass  # it answers an order that we gave up on
        return report


class ClusterClock:
    def __init__(self, skipped: float) -> None:
        self.skipped = skipped
        self._followers: list[_Follower] = []

    def serve(self, path: Path) -> Job:
        """Binds the socket now, and returns the job that serves it."""
        return serve_connections(listen_at(path), self._serve_program)

    async def advance(self, seconds: float) -> None:
        """Raises LabError."""
        start = self.skipped
        end = start + seconds
        give_up_at = clock.monotonic() + _LONGEST_WORK
        reports = await self._come_to_rest()
        while self.skipped < end:
            if clock.monotonic() > give_up_at:
                done = format_duration(round(self.skipped - start))
                raise LabError(
                    f"only {done} were skipped in {_LONGEST_WORK} s: the cluster has too much to do on the way;"
                    " skip less at a time, or suspend the CronJobs that fire often"
                )
            await self._jump_to(min(end, self.skipped + next_jump(reports, seconds)))
            reports = await self._come_to_rest()
        # A jump of nothing, after which heartbeats are judged by the whole time.
        await self._jump_to(end)

    async def _jump_to(self, skipped: float) -> None:
        self.skipped = skipped
        await self._ask_all({"skipTo": skipped})

    async def _come_to_rest(self) -> list[Report]:
        """A program that is idle may be about to hear from another. So we ask until nobody has done anything since."""
        deadline = clock.monotonic() + _REST_PATIENCE
        reports = await self._ask_all({"ring": True})
        unchanged_rounds = 0
        while unchanged_rounds < 2 and clock.monotonic() < deadline:
            before = reports
            reports = await self._ask_all({})
            is_busy = any(report["busy"] for report in reports)
            has_worked = _requests(reports) != _requests(before)
            unchanged_rounds = 0 if is_busy or has_worked else unchanged_rounds + 1
        return reports

    async def _ask_all(self, order: dict[str, object]) -> list[Report]:
        try:
            async with asyncio.timeout(_ANSWER_PATIENCE):
                reports = await gather_all(follower.ask(order) for follower in self._followers)
        except TimeoutError:
            raise LabError(f"one of the lab's programs has not answered for {_ANSWER_PATIENCE} s") from None
        return [report for report in reports if report]

    async def _serve_program(self, connection: socket.socket) -> None:
        reader, writer = await asyncio.open_unix_connection(sock=connection)
        with contextlib.closing(writer):
            writer.write(b"%r\n" % self.skipped)
            follower = _Follower(reader, writer)
            self._followers.append(follower)
            try:
                await follower.listen()
            finally:
                self._followers.remove(follower)


def next_jump(reports: list[Report], whole_skip: float) -> float:
    """How many seconds it is to the next stop."""
    punctual = min((report["punctual"] for report in reports), default=math.inf)
    other = min((report["other"] for report in reports), default=math.inf)
    spaced_out = max(other, whole_skip / _OTHER_STOPS)
    return max(min(punctual, spaced_out), 0) + _OVERSHOOT


def _requests(reports: Iterable[Report]) -> list[int]:
    return [report["requests"] for report in reports]
