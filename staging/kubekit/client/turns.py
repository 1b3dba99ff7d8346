"""Whose request goes next, when a program has more to send than the server can take at once.

More requests at once would only wait in the server, each on a connection that had to be opened for it. So they wait
here, in a queue for each sort. That way a heartbeat or a watch is never stuck behind a burst of something else.

Upstream does this in the server, with API Priority and Fairness, and its clients have a fixed rate.
"""

import asyncio
import contextlib
import math
from collections.abc import AsyncIterator

from kubekit.apimachinery import clock

_MOST_REQUESTS = 32
_MOST_LEASES = 128
_MOST_PUNCTUAL_HEARTBEATS = 16
_MOST_EVENTS = 32
# Requests that give way to more urgent ones still go, but only this many at a time.
_MOST_WHILE_YIELDING = 2
# Events give way to this many other requests.
_CROWD = 8
# All give way to heartbeats that fall ever further behind, for this long.
_YIELDING_SECONDS = 1
_LEASES = "/apis/coordination.k8s.io/"
_NO_WAIT = contextlib.nullcontext()


class Turns:
    def __init__(self) -> None:
        self.to_open_a_watch = asyncio.Semaphore(_MOST_REQUESTS)
        self._requests = asyncio.Semaphore(_MOST_REQUESTS)
        self._yielding_requests = asyncio.Semaphore(_MOST_WHILE_YIELDING)
        self._events = asyncio.Semaphore(_MOST_EVENTS)
        self._yielding_events = asyncio.Semaphore(_MOST_WHILE_YIELDING)
        self._leases = asyncio.Semaphore(_MOST_LEASES)
        self._punctual_heartbeats = asyncio.Semaphore(_MOST_PUNCTUAL_HEARTBEATS)
        self._overdue_heartbeats = asyncio.Semaphore(_MOST_LEASES - _MOST_PUNCTUAL_HEARTBEATS)
        self._late_at = -math.inf
        # Those that are waiting or in flight, apart from events and leases.
        self._others = 0

    @contextlib.asynccontextmanager
    async def to_request(self, path: str) -> AsyncIterator[None]:
        if path.startswith(_LEASES):
            async with self._leases:
                yield
            return
        self._others += 1
        try:
            async with self._requests, self._yielding_requests if self._is_late() else _NO_WAIT:
                yield
        finally:
            self._others -= 1

    @contextlib.asynccontextmanager
    async def to_write_an_event(self, can_wait: bool) -> AsyncIterator[None]:
        """Taken before the request's own turn. Only people read events, so in a burst the work itself goes first."""
        async with self._events, self._yielding_events if can_wait and self._others >= _CROWD else _NO_WAIT:
            self._others -= 1  # its request is about to be counted
            try:
                yield
            finally:
                self._others += 1

    @contextlib.asynccontextmanager
    async def to_send_a_heartbeat(self, patience: float) -> AsyncIterator[None]:
        """Taken before any timeout of the sender's begins.

        Thousands of hollow nodes share a client, and their heartbeats alone can fill a small machine. So they get a
        modest share of it, until one has waited for `patience` seconds. From then on it goes before all else: a pod
        that starts later does less harm than a node that seems dead.
        """
        began = clock.monotonic()
        queue = self._punctual_heartbeats
        try:
            async with asyncio.timeout(patience):
                await queue.acquire()
        except TimeoutError:
            queue = self._overdue_heartbeats
            await queue.acquire()
        if clock.monotonic() - began > 1.25 * patience:
            self._late_at = clock.monotonic()
        try:
            yield
        finally:
            queue.release()

    async def wait_for_backlog(self) -> None:
        """Returns once the requests that are waiting now have been sent. Mostly there are none."""
        async with self._requests:
            pass

    def _is_late(self) -> bool:
        return clock.monotonic() - self._late_at < _YIELDING_SECONDS
