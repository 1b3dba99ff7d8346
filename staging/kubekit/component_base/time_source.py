"""Following a clock that a test can move forward: the program's side of `--time-source`.

The source is a Unix socket. Its first line says how many seconds the cluster has skipped so far. Then it sends
orders, each a line of JSON, and we answer each with a `Report`:

    {"number": 7, "skipTo": 3600}     move the clock
    {"number": 8, "ring": true}       ring the alarms that are due, and answer once the work is done
    {"number": 9}                     only answer once the work is done

`kubekit.apimachinery.alarms` says which timers move.
"""

import asyncio
import json
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypedDict, TypeVar

from kubekit.apimachinery import alarms, clock
from kubekit.apimachinery.config_files import ConfigError
from kubekit.apimachinery.files import short_path
from kubekit.apimachinery.tasks import Job
from kubekit.client.rest import TRAFFIC

T = TypeVar("T")

# We cannot see into the event loop. It has nothing to do when many turns in a row use next to no processor time.
_EMPTY_TURNS = 12
_EMPTY_TURN_SECONDS = 0.0001
_LONGEST_WAIT = 0.5


class Report(TypedDict):
    number: int  # of the order
    busy: bool
    requests: int  # how many the program has ever made
    # Seconds until the next alarm of each kind.
    punctual: float
    other: float


class _CountingThreads(ThreadPoolExecutor):
    def __init__(self) -> None:
        super().__init__()
        self.unfinished: set[Future[Any]] = set()

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        future = super().submit(fn, *args, **kwargs)
        self.unfinished.add(future)
        future.add_done_callback(self.unfinished.discard)
        return future


async def connect_to_time_source(path: Path) -> Job:
    """Sets the clock now, and returns the job that follows the source. Raises ConfigError."""
    try:
        with short_path(path) as address:
            reader, writer = await asyncio.open_unix_connection(address)
        alarms.allow_skips(float(await reader.readline()))
    except (OSError, ValueError) as error:
        raise ConfigError(f"--time-source: no clock answers at {path}: {error}") from None
    threads = _CountingThreads()
    asyncio.get_running_loop().set_default_executor(threads)
    return _follow_orders(reader, writer, threads)


async def _follow_orders(
    reader: asyncio.StreamReader, writer: asyncio.StreamWriter, threads: _CountingThreads
) -> None:
    while line := await _next_line(reader):
        order = json.loads(line)
        busy = False
        if "skipTo" in order:
            alarms.skip_to(order["skipTo"])
        else:
            if order.get("ring"):
                alarms.ring_due()
            busy = not await _come_to_rest(threads)
        report = Report(
            number=order["number"],
            busy=busy,
            requests=TRAFFIC.begun,
            punctual=alarms.seconds_to_next(punctual=True),
            other=alarms.seconds_to_next(punctual=False),
        )
        writer.write(json.dumps(report).encode() + b"\n")


async def _next_line(reader: asyncio.StreamReader) -> bytes:
    """Empty once the source has gone. The program then keeps the time that it has."""
    try:
        return await reader.readline()
    except ConnectionError:
        return b""


async def _come_to_rest(threads: _CountingThreads) -> bool:
    """Waits until the program has nothing to do. Returns False if that takes too long."""
    deadline = clock.monotonic() + _LONGEST_WAIT
    empty_turns = 0
    while empty_turns < _EMPTY_TURNS:
        if clock.monotonic() > deadline:
            return False
        if TRAFFIC.in_flight or threads.unfinished:
            empty_turns = 0
            await asyncio.sleep(0.001)
            continue
        before = time.thread_time()
        await asyncio.sleep(0)
        was_empty = time.thread_time() - before < _EMPTY_TURN_SECONDS
        empty_turns = empty_turns + 1 if was_empty else 0
    return True
