"""Time: the event loop's, and one wall clock.

Whatever waits or measures an interval goes by the loop: `asyncio.sleep`, `asyncio.timeout`, `monotonic`.
Whatever writes down a time for others to read asks `now`. Nothing else reads a clock, and a lint rule sees
to that. So on a loop whose time is virtual, with a wall clock to match, an hour passes in a moment.

A test can also make real programs skip time. That moves `now` and the timers in `alarms`, and nothing else.
"""

import asyncio
import contextlib
import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar

from kubekit.apimachinery.times import format_time

_wall_clock: ContextVar[Callable[[], float]] = ContextVar("wall_clock", default=time.time)
# How many seconds the cluster has skipped. Only `alarms.skip_to` changes it.
skipped = 0.0


def now() -> float:
    """Seconds since the epoch. It can jump, and differs between machines."""
    return _wall_clock.get()() + skipped


def machine_now() -> float:
    """`now` without any skipped time. Certificates and tokens go by it, since their holders do not skip."""
    return _wall_clock.get()()


def timestamp() -> str:
    """The present, as API objects spell it."""
    return format_time(now())


def monotonic() -> float:
    """Seconds that never jump, for intervals."""
    return asyncio.get_running_loop().time()


def call_later(delay: float, callback: Callable[[], object]) -> asyncio.TimerHandle:
    return asyncio.get_running_loop().call_later(delay, callback)


async def wait(wake: asyncio.Event, timeout: float | None) -> None:
    """Returns once `wake` is set or the timeout has passed, with `wake` cleared."""
    timer = None if timeout is None else call_later(timeout, wake.set)
    try:
        await wake.wait()
        wake.clear()
    finally:
        if timer:
            timer.cancel()


@contextlib.contextmanager
def using(wall_clock: Callable[[], float]) -> Iterator[None]:
    """Gives the block, and the tasks that it starts, another wall clock."""
    token = _wall_clock.set(wall_clock)
    try:
        yield
    finally:
        _wall_clock.reset(token)
