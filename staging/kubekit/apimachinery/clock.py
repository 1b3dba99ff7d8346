"""The source of time. Code takes a `Clock`, so that a test can hand it a `FakeClock`."""

import asyncio
import heapq
import itertools
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

from kubekit.apimachinery.times import format_time


class Timer(Protocol):
    def cancel(self) -> None: ...


class Clock:
    def now(self) -> float:
        """Seconds since the epoch, for times that others read."""
        return time.time()

    def monotonic(self) -> float:
        """Seconds that never jump, for intervals."""
        return time.monotonic()

    def call_later(self, delay: float, callback: Callable[[], object]) -> Timer:
        return asyncio.get_running_loop().call_later(delay, callback)

    def timestamp(self) -> str:
        return format_time(self.now())

    async def sleep(self, seconds: float) -> None:
        await self.wait(asyncio.Event(), seconds)

    async def wait(self, wake: asyncio.Event, timeout: float | None) -> None:
        """Returns once `wake` is set or the timeout has passed, with `wake` cleared."""
        timer = None if timeout is None else self.call_later(timeout, wake.set)
        try:
            await wake.wait()
            wake.clear()
        finally:
            if timer:
                timer.cancel()


@dataclass(order=True)
class _FakeTimer:
    due: float
    sequence: int
    callback: Callable[[], object] | None = field(compare=False)

    def cancel(self) -> None:
        self.callback = None


class FakeClock(Clock):
    """Stands still until `advance` is awaited."""

    def __init__(self, start: float = 1_700_000_000) -> None:
        self._now = start
        self._timers: list[_FakeTimer] = []
        self._sequence = itertools.count()

    def now(self) -> float:
        return self._now

    def monotonic(self) -> float:
        return self._now

    def call_later(self, delay: float, callback: Callable[[], object]) -> Timer:
        timer = _FakeTimer(self._now + max(delay, 0), next(self._sequence), callback)
        heapq.heappush(self._timers, timer)
        return timer

    async def advance(self, seconds: float) -> None:
        """Fires the timers in order, and lets the tasks that each one wakes run before the next."""
        end = self._now + seconds
        await self._settle()
        while self._timers and self._timers[0].due <= end:
            timer = heapq.heappop(self._timers)
            if timer.callback:
                self._now = timer.due
                timer.callback()
                await self._settle()
        self._now = end

    @staticmethod
    async def _settle() -> None:
        for _ in range(20):
            await asyncio.sleep(0)


REAL_CLOCK = Clock()
