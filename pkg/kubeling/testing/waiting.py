"""What the waits of `Objects` are made of.

A wait has two halves. One runs on the connection's thread, and reports each new state of the objects or the log.
The other takes those reports in the test's own thread or event loop, and asks the test's function about each.
"""

import asyncio
import queue
import time
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from kubekit.apimachinery import yaml_codec
from kubekit.apimachinery.objects import Object
from kubekit.apimachinery.tasks import background
from kubekit.client.informer import Informer
from kubekit.client.rest import Client
from kubeling.testing.connection import Connection

State = TypeVar("State")
_STATUSES = ("containerStatuses", "initContainerStatuses", "ephemeralContainerStatuses")


class WaitTimeout(AssertionError):
    """What was waited for did not happen. The message has what was last seen."""


@dataclass
class Wait(Generic[State]):
    connection: Connection
    # Calls its argument with each new state. If it returns, there will be no more.
    follow: Callable[[Callable[[State], None]], Coroutine[Any, Any, None]]
    until: Callable[[State], object]
    # Says what went wrong, given the last state.
    complain: Callable[[State], str]
    last: State

    def run(self, timeout: float) -> State:
        deadline = time.monotonic() + timeout
        states: queue.SimpleQueue[State | None] = queue.SimpleQueue()
        following = self.connection.start(self.follow(states.put))
        following.add_done_callback(lambda _: states.put(None))
        try:
            while (state := states.get(timeout=max(0, deadline - time.monotonic()))) is not None:
                if self._holds(state):
                    return state
            following.result()
        except queue.Empty:
            pass
        finally:
            following.cancel()
        raise WaitTimeout(self.complain(self.last))

    async def run_async(self, timeout: float) -> State:
        loop = asyncio.get_running_loop()
        states: asyncio.Queue[State | None] = asyncio.Queue()

        def report(state: State | None) -> None:
            if not loop.is_closed():
                loop.call_soon_threadsafe(states.put_nowait, state)

        following = self.connection.start(self.follow(report))
        following.add_done_callback(lambda _: report(None))
        timer = loop.call_later(timeout, states.put_nowait, None)
        try:
            while (state := await states.get()) is not None:
                if self._holds(state):
                    return state
            if following.done():
                following.result()
        finally:
            timer.cancel()
            following.cancel()
        raise WaitTimeout(self.complain(self.last))

    def _holds(self, state: State) -> bool:
        self.last = state
        try:
            answer = self.until(state)
        except LookupError:  # such as a status that is not there yet
            return False
        if asyncio.iscoroutine(answer):  # which would count as true, whatever it came to say
            answer.close()
            raise TypeError("`until` must be a plain function, and not an async one")
        return bool(answer)


async def follow_objects(informer: Informer[Any], report: Callable[[list[Object]], None]) -> None:
    """Reports the whole list once it is known, and again after each change."""

    def report_all(*_: object) -> None:
        if informer.synced.is_set():
            report([informer.objects[key] for key in sorted(informer.objects)])

    informer.on_change(report_all)
    async with background(informer.run()):
        await informer.synced.wait()
        report_all()
        await asyncio.Future()


async def follow_log(client: Client, path: str, query: dict[str, str], report: Callable[[str], None]) -> None:
    """Reports the log so far, each time that it grows."""
    content = b""
    async with client.stream("GET", path, query=query, accept="*/*", timeout=None) as response:
        report("")
        async for chunk in response.aiter_raw():
            content += chunk
            report(content.decode(errors="replace"))


def describe_last_seen(what: str, timeout: float, objects: list[Object]) -> str:
    return f"waited {timeout:g} s for {what}; last seen:\n{yaml_codec.dump(objects)[:8000]}"


def condition_test(text: str) -> Callable[[Object], bool]:
    """For "Ready" or "Ready=False". As in `kubectl wait`, a condition from before the last change does not count."""
    wanted_type, _, wanted_status = text.lower().partition("=")

    def holds(obj: Object) -> bool:
        status = obj.get("status") or {}
        generation = obj["metadata"].get("generation", 0)
        for condition in status.get("conditions") or ():
            if condition["type"].lower() == wanted_type:
                observed = condition.get("observedGeneration", status.get("observedGeneration"))
                is_outdated = isinstance(observed, int) and observed < generation
                return not is_outdated and str(condition["status"]).lower() == (wanted_status or "true")
        return False

    return holds


def has_log(pod: Object, container: str) -> bool:
    lists = _STATUSES if container else _STATUSES[:1]
    statuses = [status for name in lists for status in pod["status"].get(name, ())]
    return any(container in ("", status["name"]) and status.get("containerID") for status in statuses)
