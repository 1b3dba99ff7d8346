"""Task ownership: every task has a parent that waits for it and sees it fail."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterable, Sequence
from typing import Any, TypeVar, cast

from kubekit.apimachinery.errors import ApiError
from kubekit.apimachinery.klog import get_logger

log = get_logger(__name__)
T = TypeVar("T")
Job = Coroutine[Any, Any, object]


async def run_all(*jobs: Job) -> None:
    """Runs jobs side by side until all have ended. The first failure cancels the rest and is raised."""
    async with unwrapped_group() as group:
        for job in jobs:
            group.create_task(job)


async def run_until_first_ends(*jobs: Job) -> None:
    """Runs jobs side by side until one has ended, and then cancels the rest."""
    async with unwrapped_group() as group:
        tasks = [group.create_task(job) for job in jobs]
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in tasks:
            task.cancel()


@contextlib.asynccontextmanager
async def unwrapped_group() -> AsyncIterator[asyncio.TaskGroup]:
    """A TaskGroup that raises its first failure itself, so that callers can use a plain `except`.

    Any further failures are logged.
    """
    owner = cast(asyncio.Task[object], asyncio.current_task())
    cancellations_before = owner.cancelling()
    try:
        async with asyncio.TaskGroup() as group:
            yield group
    except BaseExceptionGroup as failures:
        first, *others = failures.exceptions
    else:
        return
    # A group cancels its owner to report a failure, and before Python 3.13 it may leave that on record.
    if owner.cancelling() > cancellations_before:
        owner.uncancel()
    _report_beside(first, others)
    raise first


@contextlib.asynccontextmanager
async def background(*jobs: Job) -> AsyncIterator[None]:
    """Runs jobs for as long as the block lasts. A job's failure interrupts the block and is raised."""
    async with unwrapped_group() as group:
        tasks = [group.create_task(job) for job in jobs]
        yield
        for task in tasks:
            task.cancel()


async def gather_all(jobs: Iterable[Awaitable[T]]) -> list[T]:
    """Lets every job finish, then raises the first failure, if any: no write is left in flight."""
    outcomes = await asyncio.gather(*jobs, return_exceptions=True)
    raise_first([each for each in outcomes if isinstance(each, BaseException)])
    return cast(list[T], outcomes)


def raise_first(failures: Sequence[BaseException]) -> None:
    """If there is one. The others are logged."""
    if failures:
        _report_beside(failures[0], failures[1:])
        raise failures[0]


def _report_beside(raised: BaseException, others: Iterable[BaseException]) -> None:
    """Logs the failures that are not raised. A caller may well swallow the one that is."""
    told = {repr(raised)}
    for failure in others:
        if repr(failure) not in told and not isinstance(failure, asyncio.CancelledError):
            told.add(repr(failure))
            raised.add_note(f"Another task failed at the same time: {failure!r}")
            log.error("Another task failed too", failure, trace=not isinstance(failure, ApiError | OSError))


async def every(
    period: float,
    action: Callable[[], Awaitable[object]],
    sleep: Callable[[float], Awaitable[None]] = asyncio.sleep,
) -> None:
    """Runs an action once a period, first one period from now. A failure is logged and ends nothing."""
    while True:
        await sleep(period)
        try:
            await action()
        except Exception as error:
            name = getattr(action, "__qualname__", repr(action))
            log.error(
                "Periodic work failed", error, trace=not isinstance(error, ApiError | OSError), work=name
            )
