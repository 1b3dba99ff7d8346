"""Many requests from one sync, with a bound on how many are in flight."""

from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from kubekit.apimachinery.errors import ApiError
from kubekit.apimachinery.tasks import gather_all, raise_first

Item = TypeVar("Item")

_WIDEST_BATCH = 32


async def slow_start(action: Callable[[Item], Awaitable[object]], items: Sequence[Item]) -> None:
    """In batches of 1, 2, 4 and so on, so that what dooms them all (a quota, say) is met only once."""
    done = 0
    size = 1
    while done < len(items):
        await gather_all(map(action, items[done : done + size]))
        done = done + size
        size = min(size * 2, _WIDEST_BATCH)


async def in_batches(
    action: Callable[[Item], Awaitable[object]], items: Sequence[Item], width: int = _WIDEST_BATCH
) -> None:
    """Tries every item, a bounded number at a time, and then raises the first failure."""
    failures = []
    for start in range(0, len(items), width):
        try:
            await gather_all(map(action, items[start : start + width]))
        except ApiError as error:
            failures.append(error)
    raise_first(failures)
