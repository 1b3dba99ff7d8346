"""The life of every component: read flags, set up logs, run until a signal, exit cleanly."""

import asyncio
import gc
import os
import signal
import sys
from collections.abc import Callable, Coroutine, Mapping
from pathlib import Path
from typing import Any, ClassVar, NoReturn, TypeVar

import click
import uvloop

from kubekit.apimachinery.config_files import ConfigError
from kubekit.apimachinery.costly import switch_threads_often
from kubekit.apimachinery.klog import get_logger
from kubekit.apimachinery.tasks import background, every
from kubekit.client.leader_election import LeadershipLost
from kubekit.component_base.feature_gates import FeatureGateOptions
from kubekit.component_base.flags import parse_flags
from kubekit.component_base.garbage import keep_collecting_garbage
from kubekit.component_base.logs import LogOptions, flush_logs, init_logs
from kubekit.component_base.open_files import raise_open_file_limit
from kubekit.component_base.options import Options, flag, group
from kubekit.component_base.time_source import connect_to_time_source
from kubekit.component_base.version import git_version

log = get_logger(__name__)

_SHUTDOWN_SECONDS = 1.5


class ProgramOptions(Options):
    """The flags that every program has."""

    # Flags that once existed, with what to use in their place.
    retired: ClassVar[Mapping[str, str]] = {}

    time_source: Path | None = flag(None, "For tests: the socket of a clock that can skip time.")
    logs: LogOptions = group()
    features: FeatureGateOptions = group()


T = TypeVar("T", bound=ProgramOptions)
Run = Callable[[T], Coroutine[Any, Any, None]]


def run_program(name: str, summary: str, options_type: type[T], run: Run[T]) -> NoReturn:
    """`run` lasts as long as the program; SIGTERM and SIGINT cancel it. It may raise ConfigError."""
    code = 1
    try:
        options = parse_flags(options_type, name, summary, sys.argv[1:], options_type.retired)
        init_logs(name, options.logs)
        log.info("Starting", program=name, version=git_version())
        # What is loaded by now lives forever, and decoded JSON has no cycles: collect seldom.
        gc.freeze()
        # A pause grows with the objects that it looks at, so the middle generation stays small.
        gc.set_threshold(20_000, 1, 1000)
        raise_open_file_limit()
        switch_threads_often()
        # No runner: it would wait for tasks that outlast the shutdown period.
        uvloop.new_event_loop().run_until_complete(_run_until_signal(run, options))
        code = 0
    except click.exceptions.Exit as done:
        code = done.exit_code
    except ConfigError as error:
        for problem in error.problems:
            print(f"error: {problem}", file=sys.stderr)
    except LeadershipLost as error:
        log.error("Leadership lost", error)
    except Exception as error:
        log.error("Stopped by an unexpected failure", error, trace=True)
    flush_logs()
    sys.stdout.flush()
    os._exit(code)  # without waiting for threads, or for the interpreter to free every object


async def _run_until_signal(run: Run[T], options: T) -> None:
    stop = asyncio.Event()
    for number in signal.SIGTERM, signal.SIGINT:
        asyncio.get_running_loop().add_signal_handler(number, stop.set)

    async def flush() -> None:
        flush_logs()

    # First, so that nothing reads the clock before it is set.
    chores = [await connect_to_time_source(options.time_source)] if options.time_source else []
    chores.append(every(options.logs.log_flush_frequency, flush))
    chores.append(keep_collecting_garbage())

    work = asyncio.create_task(run(options))
    work.add_done_callback(lambda _: stop.set())
    async with background(*chores):
        await stop.wait()
    if not work.done():
        log.info("Shutting down")
        work.cancel()
        await asyncio.wait([work], timeout=_SHUTDOWN_SECONDS)
    if work.done() and not work.cancelled():
        work.result()
