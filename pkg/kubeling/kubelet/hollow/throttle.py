"""Real kubelets have a machine each. Hollow ones share an event loop, which a flood of pods must not hold up."""

import asyncio

_NEW_PODS = 8
_KNOWN_PODS = 32


class Throttle:
    """Lets only so many pods be worked on in a turn of the loop, so that heartbeats get through."""

    def __init__(self) -> None:
        self._new = asyncio.Semaphore(_NEW_PODS)
        self._known = asyncio.Semaphore(_KNOWN_PODS)

    async def wait(self, *, is_new: bool) -> None:
        """A pod that has begun does not wait behind those that have not."""
        async with self._new if is_new else self._known:
            await asyncio.sleep(0)
