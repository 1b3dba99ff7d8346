"""Keeping one program running."""

import asyncio
import contextlib
import os
import shlex
import signal
import subprocess
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, TypedDict

from kubekit.apimachinery import clock
from kubekit.apimachinery.backoff import Backoff
from kubekit.apimachinery.tasks import background, run_until_first_ends
from kubeling.lab.errors import LabError
from kubeling.lab.hosts.fork_server import ForkServer, Order
from kubeling.lab.hosts.namespaces import Child, Host, environment_with, exit_code_of
from kubeling.lab.network.relay import connect_from
from kubeling.lab.programs.components import Command

_START_SECONDS = 120
_STOP_SECONDS = 3
_TAIL_LINES = 15
# A busy machine can bring these about: a leader steps down, or upstream's kubelet is up before containerd.
_HARMLESS_LAST_WORDS = ('"Leadership lost"', "validate CRI v1 runtime API")


def log_tail(log: Path, lines: int = _TAIL_LINES) -> str:
    with contextlib.suppress(OSError), log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - 64 * 1024))
        return "\n".join(file.read().decode(errors="replace").splitlines()[-lines:])
    return ""


def _opened(log: Path) -> IO[bytes]:
    """A program runs without a log sooner than not at all."""
    try:
        return log.open("ab")
    except OSError:
        return open(os.devnull, "wb")


class ProcessStatus(TypedDict):
    name: str
    state: str
    pid: int | None
    restarts: int
    lastExit: int | None
    log: str
    command: str


@dataclass(eq=False)
class Process:
    name: str  # "kube-scheduler", or "node1/kubelet"
    host: Host
    command: Command
    log: Path
    left_out: bool = False
    # Called with the command line before each start. Raises LabError.
    prepare: Callable[[Sequence[str]], None] = lambda argv: None
    restarts: int = 0
    last_exit: int | None = None
    # After the command's own, for as long as a test wants them.
    _more_flags: list[str] = field(default_factory=list)
    _child: Child | None = None
    _wanted: bool = True
    # Stopped by the user, until `release`.
    _held: bool = False
    _failed: bool = False
    _wake: asyncio.Event = field(default_factory=asyncio.Event)
    _backoff: Backoff = field(default_factory=lambda: Backoff(0.1, 10))

    @property
    def pid(self) -> int | None:
        return self._child.pid if self._child and self._child.returncode is None else None

    @property
    def is_supervised(self) -> bool:
        return self._wanted and not self.left_out

    @property
    def is_held(self) -> bool:
        return self._held

    def describe(self) -> ProcessStatus:
        idle = "left out" if self.left_out else "restarting" if self._wanted and not self._held else "stopped"
        return {
            "name": self.name,
            "state": "running" if self.pid else idle,
            "pid": self.pid,
            "restarts": self.restarts,
            "lastExit": self.last_exit,
            "log": str(self.log),
            "command": shlex.join([*self.host.command_prefix(), *self.command.argv]) if self._wanted else "",
        }

    def start(self, forks: ForkServer | None = None) -> None:
        """With a fork server, one of our own programs starts sooner."""
        command = self.command
        argv = [*command.argv, *self._more_flags]
        self.prepare(argv)
        if self.left_out:
            return
        with _opened(self.log) as output:
            if forks and command.module:
                environment = environment_with(command.environment)
                entrance = None if forks.is_inside else self.host.entrance
                order = Order(command.module, [command.program, *command.flags], environment, entrance)
                self._child = forks.start(order, output)
            else:
                self._child = self.host.spawn(argv, output, command.environment)

    async def start_and_supervise(self, forks: Awaitable[ForkServer | None]) -> None:
        """For a fork server that is not ready yet."""
        server = await forks
        if self._wanted:
            try:
                self.start(server)
            except (OSError, subprocess.SubprocessError, LabError) as error:
                self._note_failed_start(error)
                self._failed = True
        await self.supervise()

    def _note_failed_start(self, error: Exception) -> None:
        with contextlib.suppress(OSError), _opened(self.log) as output:
            output.write(f"Could not start {self.name}: {error}\n".encode(errors="replace"))

    async def supervise(self) -> None:
        """After `start`. Starts the program again whenever it ends, until `stop`."""
        while self._child and self._wanted:
            began = clock.monotonic()
            self.last_exit = await exit_code_of(self._child)
            self._failed = not any(words in log_tail(self.log, 1) for words in _HARMLESS_LAST_WORDS)
            if clock.monotonic() - began > self._backoff.longest:
                self._backoff.reset()
            if self._wanted:
                await clock.wait(self._wake, self._backoff.next_delay())
            while self._wanted and self._held:
                await clock.wait(self._wake, None)
            if self._wanted:
                self.restarts += 1
                try:
                    self.start()
                except (OSError, subprocess.SubprocessError, LabError) as error:
                    # The machine may be short of memory or processes. The next round tries again.
                    self._note_failed_start(error)

    def require_no_exit(self) -> None:
        """While the lab starts, an exit is a failure and not something to ride out."""
        if self._failed:
            ending = f"exited with code {self.last_exit}"
            if self.last_exit and self.last_exit < 0:  # its log will say nothing of that
                ending = f"was ended by signal {-self.last_exit} ({signal.strsignal(-self.last_exit)})"
            raise LabError(
                f"{self.name} {ending} while starting. The end of {self.log}:\n" + log_tail(self.log)
            )

    async def wait_until_listening(self) -> None:
        while self.command.port and not self.left_out:
            try:
                (await connect_from(self.host, ("127.0.0.1", self.command.port))).close()
            except OSError:
                await asyncio.sleep(0.03)
            else:
                return

    async def hold(self) -> None:
        """Ends it, and keeps it from being started again."""
        self._require_ours()
        self._held = True
        await self._end_child()

    async def release(self) -> None:
        self._require_ours()
        if self._held:
            await self.restart()

    def _require_ours(self) -> None:
        if not self.is_supervised:
            raise LabError(f"{self.name} is not being run by the lab")

    async def restart(self, more_flags: list[str] | None = None) -> None:
        self._require_ours()
        self._held = False
        before = self.restarts
        self._more_flags = self._more_flags if more_flags is None else more_flags
        await self._end_child()
        while self.restarts == before:
            self._wake.set()
            await asyncio.sleep(0.01)
        self._backoff.reset()  # that end was asked for, so it must not lengthen the wait after a crash
        await run_until_first_ends(self.wait_until_listening(), self._fail_on_exit())

    async def _fail_on_exit(self) -> None:
        assert self._child
        code = await exit_code_of(self._child)
        raise LabError(f"{self.name} exited with code {code}. The end of {self.log}:\n{log_tail(self.log)}")

    def abandon(self) -> None:
        """No more restarts."""
        self._wanted = False
        self._wake.set()

    async def stop(self, patience: float = _STOP_SECONDS) -> None:
        self.abandon()
        await self._end_child(patience)

    async def _end_child(self, patience: float = _STOP_SECONDS) -> None:
        if child := self._child:
            child.terminate()
            timer = clock.call_later(patience, child.kill)
            await exit_code_of(child)
            timer.cancel()


def require_not_held(processes: Sequence[Process], *programs: str) -> None:
    """For a job that would wait for those programs. One copy of each will do.

    A lab does one job at a time, so that wait would also hold up the command that starts the program.
    """
    for program in programs:
        copies = [each for each in processes if each.command.program == program and each.is_supervised]
        if copies and all(each.is_held for each in copies):
            name = copies[0].name
            raise LabError(f"this needs {name}, which is stopped; start it with `kubeling start {name}`")


@contextlib.asynccontextmanager
async def starting(processes: Callable[[], Sequence[Process]], logs: Path) -> AsyncIterator[None]:
    """Fails the block as soon as one of the programs exits, or when it takes too long."""

    async def watch_for_exits() -> None:
        while True:
            for process in processes():
                process.require_no_exit()
            await asyncio.sleep(0.05)

    try:
        async with asyncio.timeout(_START_SECONDS), background(watch_for_exits()):
            yield
    except TimeoutError:
        tails = "\n".join(f"{process.name}: {log_tail(process.log, 1)}" for process in processes())
        raise LabError(
            f"not usable after {_START_SECONDS} s. The last line of each log in {logs}:\n{tails}"
        ) from None
