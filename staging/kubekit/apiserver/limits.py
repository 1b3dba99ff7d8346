"""How many requests may run at once, and for how long."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from kubekit.apimachinery.errors import Timeout, TooManyRequests
from kubekit.apiserver.request import Request, Target

_STREAMS = ("log", "proxy", "exec", "attach", "portforward")
# A burst waits a moment for its turn, so that only lasting overload is refused.
_WAITING_PER_SLOT = 4
_PATIENCE_SECONDS = 1


def is_stream(target: Target) -> bool:
    return target.verb == "watch" or target.subresource in _STREAMS


class _Slots:
    def __init__(self, count: int) -> None:
        self._free = asyncio.Semaphore(count)
        self._room_to_wait = count * _WAITING_PER_SLOT

    async def take(self) -> None:
        if not self._free.locked():
            await self._free.acquire()
            return
        self._room_to_wait -= 1
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS if self._room_to_wait >= 0 else 0):
                await self._free.acquire()
        except TimeoutError:
            raise TooManyRequests("Too many requests, please try again later.", retryAfterSeconds=1) from None
        finally:
            self._room_to_wait += 1

    def give_back(self) -> None:
        self._free.release()


class Limits:
    """For resource paths. Health checks and discovery are never held back."""

    def __init__(self, reads: int, writes: int, seconds: float) -> None:
        self._reads, self._writes = (_Slots(count) if count else None for count in (reads, writes))
        self._seconds = seconds

    @contextlib.asynccontextmanager
    async def room_for(self, request: Request) -> AsyncIterator[None]:
        target = request.target
        if is_stream(target):
            yield
            return
        # A client may ask for less time than we allow, but not for more.
        seconds = min(request.timeout() or self._seconds, self._seconds)
        slots = self._reads if target.verb in ("get", "list") else self._writes
        if (target.group, target.resource) == ("coordination.k8s.io", "leases") and target.verb != "list":
            slots = None  # an overload must not also cost leaders their place and nodes their health
        if slots:
            await slots.take()
        try:
            async with asyncio.timeout(seconds):
                yield
        except TimeoutError:
            raise Timeout(f"Timeout: the request did not complete within {seconds:g} s") from None
        finally:
            if slots:
                slots.give_back()
