"""A work queue: the keys of the objects that need a look, and the workers that take them.

It stands between an informer, which must never wait, and a controller, which does. A key is in the queue at most
once, however often it is added, and never with two workers at a time: one that is added while it is being worked on
comes round again afterwards. A key whose work fails is tried again later, each time after a longer pause, while the
other keys go on.

Upstream's twin is client-go's rate-limiting `workqueue`.
"""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from typing import Generic, TypeVar

from prometheus_client import Counter, Gauge

from kubekit.apimachinery import alarms, clock
from kubekit.apimachinery.backoff import Backoff
from kubekit.apimachinery.errors import ApiError, Conflict
from kubekit.apimachinery.klog import get_logger
from kubekit.apimachinery.tasks import run_all

log = get_logger(__name__)
K = TypeVar("K", bound=Hashable)

_ROUTINE_FAILURES = 8

_DEPTH = Gauge("workqueue_depth", "Keys that wait for a worker.", ["name"])
_RETRIES = Counter("workqueue_retries", "Keys that were queued again after a failure.", ["name"])


class WorkQueue(Generic[K]):
    def __init__(self, name: str, backoff: Backoff | None = None) -> None:
        self.name = name
        self._backoff = backoff or Backoff(0.005, 300)
        # Bounded by the number of distinct keys.
        self._ready: asyncio.Queue[K] = asyncio.Queue()
        self._wanted: set[K] = set()
        self._in_progress: set[K] = set()
        self._delayed: dict[K, tuple[float, alarms.Alarm]] = {}
        self._failures: dict[K, int] = {}
        self._held_until: dict[K, float] = {}
        _DEPTH.labels(name).set_function(self._ready.qsize)

    def add(self, key: K) -> None:
        if key not in self._wanted:
            self._wanted.add(key)
            if key not in self._in_progress:
                self._ready.put_nowait(key)

    def add_after(self, key: K, delay: float, *, punctual: bool = False) -> None:
        """Of several delays for one key, the one that ends first counts. `alarms` explains `punctual`."""
        due = alarms.elapsed() + delay
        if earlier := self._delayed.get(key):
            if earlier[0] <= due:
                return
            earlier[1].cancel()
        self._delayed[key] = due, alarms.call_later(delay, lambda: self._release(key), punctual=punctual)

    def hold(self, key: K, seconds: float) -> None:
        """Called from a key's sync: the next one begins no sooner than this, however often the key is added."""
        if key in self._in_progress:
            self._held_until[key] = clock.monotonic() + seconds

    def failures(self, key: K) -> int:
        """How many attempts in a row have failed."""
        return self._failures.get(key, 0)

    async def run(self, sync: Callable[[K], Awaitable[object]], workers: int = 1) -> None:
        """Calls `sync` for each key, forever. A key whose sync raises is retried with backoff."""
        await run_all(*(self._work(sync) for _ in range(workers)))

    async def _work(self, sync: Callable[[K], Awaitable[object]]) -> None:
        while True:
            key = await self._ready.get()
            self._wanted.discard(key)
            self._in_progress.add(key)
            try:
                await sync(key)
            except Exception as error:
                self._retry(key, error)
            else:
                self._failures.pop(key, None)
            finally:
                self._finish(key)
            await asyncio.sleep(0)  # a run of syncs that need no I/O must not hold up the loop

    def _finish(self, key: K) -> None:
        if key in self._held_until:
            left = self._held_until.pop(key) - clock.monotonic()
            clock.call_later(max(left, 0), lambda: self._finish(key))
            return
        self._in_progress.discard(key)
        if key in self._wanted:
            self._ready.put_nowait(key)

    def _retry(self, key: K, error: Exception) -> None:
        if isinstance(error, Conflict):  # routine: our cache was behind
            log.v(2).info("Sync met a conflict", queue=self.name, key=key, err=str(error))
        else:
            expected = isinstance(error, ApiError | OSError)
            log.error("Sync failed", error, trace=not expected, queue=self.name, key=key)
        self._failures[key] = self.failures(key) + 1
        _RETRIES.labels(self.name).inc()
        # A skip of time must not pass over a routine retry, which may be what sets the next alarm.
        is_routine = self._failures[key] <= _ROUTINE_FAILURES
        self.add_after(key, self._backoff.delay_after(self._failures[key]), punctual=is_routine)

    def _release(self, key: K) -> None:
        del self._delayed[key]
        self.add(key)
