"""Processes within one event loop: each can be paused or killed at any await, and has its own clock.

A task inherits the context of whoever starts it. So one context variable tells, for every step of every task,
which process takes it. The loop passes each step through that process, which may hold it back or count it.
"""

import asyncio
import contextvars
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from kubekit.apimachinery import chance, clock
from kubekit.apimachinery.klog import get_logger
from kubekit.apimachinery.virtual_time import START, VirtualLoop
from kubekit.client.leader_election import LeadershipLost

log = get_logger(__name__)
T = TypeVar("T")

_RESTART_SECONDS = 1
_running: contextvars.ContextVar["Process | None"] = contextvars.ContextVar("process", default=None)


def current_process() -> "Process | None":
    """None for the simulator's own tasks."""
    return _running.get()


class Process:
    """One life of a program."""

    def __init__(self, program: "Program", seed: int) -> None:
        self.program = program
        self.alive = True
        self.ended = asyncio.Event()
        self.tasks: dict[asyncio.Task[Any], None] = {}  # a set that keeps its order
        self._pauses = 0
        self._held: list[tuple[Callable[..., object], tuple[Any, ...], contextvars.Context]] = []
        self._steps_to_live: int | None = None
        # Chance of its own, so that a fault elsewhere does not change what it draws.
        with clock.using(program.wall_clock), chance.seeded(seed):
            self.context = contextvars.copy_context()
        self.context.run(_running.set, self)

    def step(
        self, callback: Callable[..., object], args: tuple[Any, ...], context: contextvars.Context
    ) -> None:
        """Runs one of its tasks from one await to the next."""
        if self._pauses:
            self._held.append((callback, args, context))
            return
        callback(*args)
        if self._steps_to_live is not None:
            self._steps_to_live -= 1
            if self._steps_to_live <= 0:
                self.kill()

    def pause(self) -> None:
        """SIGSTOP. Its timers still come due, and it finds them so when it goes on."""
        if self.alive:
            self._pauses += 1

    def resume(self) -> None:
        self._pauses = max(0, self._pauses - 1)
        if not self._pauses:
            held = self._held
            self._held = []
            for callback, args, context in held:
                asyncio.get_running_loop().call_soon(callback, *args, context=context)

    def kill_after(self, steps: int) -> None:
        self._steps_to_live = steps

    def kill(self) -> None:
        """SIGKILL. Its tasks unwind, but the network, the store and the runtime no longer listen to them."""
        if not self.alive:
            return
        self.alive = False
        self._steps_to_live = None
        self._pauses = 0
        self.resume()
        for task in list(self.tasks):
            task.cancel()
        self.ended.set()


class Program:
    """A program on a host of its own, which starts it again whenever it has ended."""

    def __init__(self, name: str, main: Callable[[Process], Awaitable[object]], seed: int) -> None:
        self.name = name
        self.process: Process | None = None
        # How far its wall clock is ahead.
        self.skew = 0.0
        # It is not started before this time.
        self.down_until = 0.0
        self._main = main
        self._seed = seed

    def wall_clock(self) -> float:
        return START + clock.monotonic() + self.skew

    async def living(self) -> Process:
        """Its process, as soon as it has one."""
        while not (self.process and self.process.alive):
            await asyncio.sleep(max(self.down_until - clock.monotonic(), _RESTART_SECONDS / 2))
        return self.process

    async def supervise(self) -> None:
        while True:
            self._seed += 1
            process = self.process = Process(self, self._seed)
            asyncio.get_running_loop().create_task(self._live(process), context=process.context.copy())
            try:
                await process.ended.wait()
            finally:
                process.kill()
            await asyncio.sleep(_RESTART_SECONDS)
            while (left := self.down_until - clock.monotonic()) > 0:
                await asyncio.sleep(left)

    async def _live(self, process: Process) -> None:
        try:
            await self._main(process)
        except LeadershipLost as error:
            log.error("Leadership lost", error)
        except Exception as error:
            log.error("Stopped by an unexpected failure", error, trace=True)
        finally:
            process.kill()


class ProcessLoop(VirtualLoop):
    def call_soon(  # type: ignore[override]
        self, callback: Callable[..., object], *args: Any, context: contextvars.Context | None = None
    ) -> asyncio.Handle:
        """Every step of a task is scheduled here, with the task's context."""
        if context and (process := context.get(_running)):
            return super().call_soon(process.step, callback, args, context, context=context)
        return super().call_soon(callback, *args, context=context)

    def create_task(self, coro: Any, **options: Any) -> asyncio.Task[Any]:
        task: asyncio.Task[Any] = super().create_task(coro, **options)
        context = options.get("context")
        if process := context.get(_running) if context else _running.get():
            process.tasks[task] = None
            task.add_done_callback(process.tasks.pop, context=_NO_PROCESS)
        return task


_NO_PROCESS = contextvars.Context()
