"""Timers that belong to the cluster's objects, and so run out when a test skips time.

A program has two kinds of timer. Some measure the machinery: how long a request may take, or whether a leader has
renewed its lease. Those are the event loop's, and a skip leaves them alone. The others measure what users asked
for: a schedule, a deadline, a back-off. Those are *alarms*. Until a test skips time, the two are the same thing.

A skip goes from stop to stop, and lets the cluster come to rest at each. A *punctual* alarm gets a stop of its
own, so that a CronJob sees each of its times. Any other rings at the first stop after it is due. That suits
whatever repeats for ever, which would make a day into thousands of stops.

`kubekit.component_base.time_source` receives the skips. Upstream has no twin.
"""

import asyncio
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

from kubekit.apimachinery import clock


class Alarm(Protocol):
    def cancel(self) -> None: ...


@dataclass
class _Skipping:
    enabled: bool = False
    # What had been skipped before the latest jump.
    before_jump: float = 0
    pending: dict["_MovableAlarm", None] = field(default_factory=dict)


_skipping = _Skipping()


class _MovableAlarm:
    def __init__(self, delay: float, callback: Callable[[], object], punctual: bool) -> None:
        self.due = elapsed() + delay
        self.punctual = punctual
        self._callback = callback
        self._timer = clock.call_later(delay, self._ring)
        _skipping.pending[self] = None

    def cancel(self) -> None:
        self._timer.cancel()
        _skipping.pending.pop(self, None)

    def follow_clock(self) -> None:
        self._timer.cancel()
        self._timer = clock.call_later(max(self.due - elapsed(), 0), self._ring)

    def _ring(self) -> None:
        self.cancel()
        self._callback()


def elapsed() -> float:
    """Seconds for intervals, like `clock.monotonic`, but with the skipped ones."""
    return clock.monotonic() + clock.skipped


def elapsed_before_jump() -> float:
    """`elapsed` without the latest jump. Heartbeats are judged by it: their senders have yet to react to that one."""
    return clock.monotonic() + _skipping.before_jump


def call_later(delay: float, callback: Callable[[], object], *, punctual: bool = False) -> Alarm:
    if _skipping.enabled:
        return _MovableAlarm(delay, callback, punctual)
    return clock.call_later(delay, callback)


async def wait(wake: asyncio.Event, timeout: float, *, punctual: bool = False) -> None:
    """Returns once `wake` is set or the timeout has passed, with `wake` cleared."""
    alarm = call_later(timeout, wake.set, punctual=punctual)
    try:
        await clock.wait(wake, None)
    finally:
        alarm.cancel()


async def sleep(seconds: float) -> None:
    await wait(asyncio.Event(), seconds)


def allow_skips(skipped: float) -> None:
    """Called before the program sets any alarm, with the seconds that the cluster has skipped so far."""
    _skipping.enabled = True
    _skipping.before_jump = skipped
    clock.skipped = skipped


def skip_to(skipped: float) -> None:
    """Moves the clock. The alarms follow in `ring_due`, once every program's clock has moved."""
    _skipping.before_jump = clock.skipped
    clock.skipped = skipped


def ring_due() -> None:
    for alarm in _skipping.pending:
        alarm.follow_clock()


def seconds_to_next(*, punctual: bool) -> float:
    """Infinite if no such alarm is set."""
    times = (alarm.due for alarm in _skipping.pending if alarm.punctual == punctual)
    return min(times, default=math.inf) - elapsed()
