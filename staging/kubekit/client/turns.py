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
_MOST_LEASES = 64
_MOST_EVENTS = 32
# While heartbeats are late, and for this long after, other requests go only a few at a time.
_YIELDING_SECONDS = 1
_MOST_WHILE_YIELDING = 2
_LEASES = "/apis/coordination.k8s.io/"


class Turns:
    def __init__(self) -> None:
        self.to_open_a_watch = asyncio.Semaphore(_MOST_REQUESTS)
        # Taken before a request's turn, so that a backlog of events, which only people read, holds up little else.
        self.to_write_an_event = asyncio.Semaphore(_MOST_EVENTS)
        self._requests = asyncio.Semaphore(_MOST_REQUESTS)
        self._leases = asyncio.Semaphore(_MOST_LEASES)
        self._heartbeats = asyncio.Semaphore(_MOST_LEASES)
        self._while_yielding = asyncio.Semaphore(_MOST_WHILE_YIELDING)
        self._late_at = -math.inf

    @contextlib.asynccontextmanager
    async def to_request(self, path: str) -> AsyncIterator[None]:
        is_lease = path.startswith(_LEASES)
        async with self._leases if is_lease else self._requests:
            if is_lease or clock.monotonic() - self._late_at > _YIELDING_SECONDS:
                yield
            else:
                async with self._while_yielding:
                    yield

    @contextlib.asynccontextmanager
    async def to_send_a_heartbeat(self, patience: float) -> AsyncIterator[None]:
        """Taken before any timeout of the sender's begins. One that waits for longer than `patience` is late.

        Thousands of hollow nodes share a client. A pod that starts later does less harm than a node that seems dead.
        """
        began = clock.monotonic()
        async with self._heartbeats:
            if clock.monotonic() - began > patience:
                self._late_at = clock.monotonic()
            yield

    async def wait_for_backlog(self) -> None:
        """Returns once the requests that are waiting now have been sent. Mostly there are none."""
        async with self._requests:
            pass
