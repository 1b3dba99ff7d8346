"""Work that may take long, done beside the event loop.

A program has one event loop, and while that runs Python code for one request, every other request waits.
Most work takes microseconds, and is best done on the spot. But the same code can be given a body of
megabytes, or a thousand rules to check. Then it goes to a thread. That makes it no faster, since Python runs
one thread at a time, but the loop gets its turn in between.

The heaviest work has threads of its own, and few, since each piece takes much memory. So what is only a
little heavy never waits in line behind it.

Size does not always tell. A small custom resource may meet rules that take a second, though nearly all take
microseconds, less than the detour to a thread. So `attempt` begins on the spot, and starts over in a thread if a
`checkpoint` finds that it has taken too long.

What is given to `compute` must touch nothing that the loop changes: only its own arguments.
"""

import asyncio
import contextlib
import contextvars
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar, TypeVarTuple

import orjson

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

# A weight is in bytes of JSON. Up to this, the worst input takes a few milliseconds.
HEAVY = 16 * 1024
HEAVIEST = 2**20
_FOR_HEAVY = ThreadPoolExecutor(64, "heavy")
_FOR_HEAVIEST = ThreadPoolExecutor(2, "heaviest")
_TURN_SECONDS = 0.0005
_ATTEMPT_SECONDS = 0.005
_attempt_ends: contextvars.ContextVar[float | None] = contextvars.ContextVar("attempt_ends", default=None)
_abandoned: contextvars.ContextVar[threading.Event] = contextvars.ContextVar("abandoned")
# Until then no thread begins a call that cannot be interrupted. The loop's own such calls move it too.
_rest_ends = 0.0


class _Abandoned(BaseException):
    """Ends a thread's work. Nobody sees it."""


class _TooSlow(BaseException):
    """Ends an attempt on the loop."""


async def compute(weight: int, work: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
    if weight < HEAVY:
        return work(*arguments)
    threads = _FOR_HEAVY if weight < HEAVIEST else _FOR_HEAVIEST
    abandoned = threading.Event()

    def run() -> T:
        _abandoned.set(abandoned)
        return work(*arguments)

    try:
        return await asyncio.get_running_loop().run_in_executor(threads, contextvars.copy_context().run, run)
    finally:
        abandoned.set()


async def attempt(weight: int, work: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
    """`compute`, for work that may be slower than its weight says. It must do no harm if it is begun twice."""
    if weight < HEAVY:
        token = _attempt_ends.set(time.perf_counter() + _ATTEMPT_SECONDS)
        try:
            return work(*arguments)
        except _TooSlow:
            weight = HEAVY
        finally:
            _attempt_ends.reset(token)
    return await compute(weight, work, *arguments)


def weight_of(value: object) -> int:
    try:
        return len(orjson.dumps(value))
    except orjson.JSONEncodeError:  # too deep, which decoding will say
        return HEAVY


def checkpoint() -> None:
    """For work that can go on for long. It ends here if its request has ended, or if it holds up the loop."""
    attempt_ends = _attempt_ends.get()
    if attempt_ends is not None and time.perf_counter() > attempt_ends:
        raise _TooSlow
    abandoned = _abandoned.get(None)  # a thread cannot be cancelled from outside
    if abandoned and abandoned.is_set():
        raise _Abandoned


def leave_the_loop() -> None:
    """Before a step that may be slow and has no checkpoint inside. An attempt starts over in a thread."""
    if _attempt_ends.get() is not None:
        raise _TooSlow


@contextlib.contextmanager
def giving_way() -> Iterator[None]:
    """For a library call that no other thread can interrupt: afterwards, our threads rest for as long.

    The loop needs dozens of turns for one request. Without the rest, it might wait for such a call at each.
    """
    global _rest_ends
    _rest()
    began = time.thread_time()
    try:
        yield
    finally:
        took = time.thread_time() - began
        _rest_ends = max(_rest_ends, time.perf_counter() + took)
        _rest()


def _rest() -> None:
    left = _rest_ends - time.perf_counter()
    abandoned = _abandoned.get(None)  # it is set only in our threads, so the loop never rests
    if abandoned and left > _TURN_SECONDS:
        abandoned.wait(left)


def load_json(text: bytes) -> Any:
    """`orjson.loads`, which gives way after a long text. Raises ValueError."""
    if len(text) < HEAVY:
        return orjson.loads(text)
    with giving_way():
        return orjson.loads(text)


def switch_threads_often() -> None:
    """The loop waits for a busy thread's turn to end after each system call, and one request makes dozens."""
    sys.setswitchinterval(_TURN_SECONDS)
