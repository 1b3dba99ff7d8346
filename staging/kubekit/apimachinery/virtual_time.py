"""An event loop on which waiting takes no time.

When every task is waiting, an ordinary loop sleeps until its next timer is due. This one sets its clock to
that moment instead. So `await asyncio.sleep(3600)` lets the other tasks do a whole hour's work, in order,
as fast as the processor allows.

Only what is inside the process keeps that time. A real socket or another program would seem infinitely slow.
"""

import asyncio
import contextlib
import selectors
from collections.abc import Callable, Coroutine, Iterator
from typing import Any, TypeVar

from kubekit.apimachinery import chance, clock

T = TypeVar("T")

# What the wall clock shows when a loop begins.
START = 1_700_000_000


class _JumpingSelector(selectors.DefaultSelector):  # type: ignore[misc, valid-type, unused-ignore]
    """The loop calls `select` to sleep. `timeout` is how far away its next timer is, or 0 if it has work."""

    def __init__(self) -> None:
        super().__init__()
        self.seconds = 0.0
        self.idle_waiters: list[asyncio.Future[None]] = []

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        if timeout == 0:
            return []
        if ready := super().select(0):  # a signal, such as Ctrl-C
            return ready
        if self.idle_waiters:
            waiter = self.idle_waiters.pop(0)
            if not waiter.cancelled():
                waiter.set_result(None)
        elif timeout is None:
            raise RuntimeError("deadlock: every task is waiting, and no timer is set")
        else:
            self.seconds += timeout
        return []


class VirtualLoop(asyncio.SelectorEventLoop):
    def __init__(self) -> None:
        self._jumps = _JumpingSelector()
        super().__init__(self._jumps)

    def time(self) -> float:
        return self._jumps.seconds

    def when_idle(self) -> asyncio.Future[None]:
        self._jumps.idle_waiters.append(self.create_future())
        return self._jumps.idle_waiters[-1]

    def run_in_executor(self, executor: Any, func: Callable[..., T], *args: Any) -> asyncio.Future[T]:  # type: ignore[override]
        """On the spot. A thread would finish at a moment that no seed decides."""
        done = self.create_future()
        try:
            done.set_result(func(*args))
        except Exception as error:
            done.set_exception(error)
        return done


async def advance(seconds: float = 0) -> None:
    """Lets that much time pass, and then lets the other tasks finish all that is due by now."""
    loop = asyncio.get_running_loop()
    assert isinstance(loop, VirtualLoop)
    await asyncio.sleep(seconds)
    await loop.when_idle()


@contextlib.contextmanager
def simulating(seed: int = 0) -> Iterator[None]:
    """Ties the wall clock to the running loop's time, and chance to the seed."""
    with clock.using(lambda: START + clock.monotonic()), chance.seeded(seed):
        yield


def run(main: Coroutine[Any, Any, T], seed: int = 0, loop: type[VirtualLoop] = VirtualLoop) -> T:
    """`asyncio.run`, on virtual time. The same seed gives the same run."""
    with simulating(seed), asyncio.Runner(loop_factory=loop) as runner:
        return runner.run(main)
