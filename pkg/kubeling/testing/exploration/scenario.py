"""The user's scenario, on a thread of its own, so that the run can look after the operator meanwhile."""

from __future__ import annotations

import asyncio
import builtins
import dataclasses
import sys
import sysconfig
import threading
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from kubekit.apimachinery.objects import Object
from kubekit.apimachinery.tasks import run_until_first_ends
from kubeling.testing.connection import Connection
from kubeling.testing.objects import DEFAULT_TIMEOUT, Objects
from kubeling.testing.waiting import Wait, WaitTimeout

Scenario = Callable[[Objects], object]

_UNTIL_ABANDONED = 3600
_HARNESS = Path(__file__).parents[1]
_LIBRARIES = Path(sysconfig.get_path("stdlib"))


@dataclass
class Progress:
    """What a run and its scenario tell each other."""

    # Whether waits last until the run gives up. After a fault the operator may rightly take longer than usual.
    stretches_waits: bool
    # Waits until the operator has nothing more to do, for scenarios that cannot say what they wait for.
    wait_for_rest: Callable[[], None]
    abandoned: threading.Event = field(default_factory=threading.Event)
    stepped_at: float = field(default_factory=time.monotonic)
    has_timed_out: bool = False


class ScenarioObjects(Objects):
    """`Objects` whose waits the run can lengthen, and cut short."""

    def __init__(self, connection: Connection, namespace: str, progress: Progress) -> None:
        super().__init__(connection, namespace)
        self.kubeconfig = connection.kubeconfig
        self.progress = progress

    def within(self, namespace: str) -> Objects:
        return ScenarioObjects(self._connection, namespace, self.progress)

    def wait_all(
        self,
        kind: str,
        until: Callable[[builtins.list[Object]], object],
        *,
        labels: str = "",
        fields: str = "",
        timeout: float = DEFAULT_TIMEOUT,
    ) -> builtins.list[Object]:
        wait = self._ending_when_abandoned(self._objects_wait(kind, until, labels, fields, timeout))
        self.progress.stepped_at = time.monotonic()
        try:
            return wait.run(_UNTIL_ABANDONED if self.progress.stretches_waits else timeout)
        except WaitTimeout:
            self.progress.has_timed_out = True
            raise
        finally:
            self.progress.stepped_at = time.monotonic()

    def _ending_when_abandoned(self, wait: Wait[builtins.list[Object]]) -> Wait[builtins.list[Object]]:
        async def until_abandoned() -> None:
            while not self.progress.abandoned.is_set():
                await asyncio.sleep(0.1)

        return dataclasses.replace(
            wait, follow=lambda report: run_until_first_ends(wait.follow(report), until_abandoned())
        )


class ScenarioThread:
    def __init__(self, scenario: Scenario, objects: ScenarioObjects) -> None:
        self.progress = objects.progress
        self.error: BaseException | None = None
        self._thread = threading.Thread(target=self._play, args=[scenario, objects], daemon=True)
        self._thread.start()

    @property
    def is_running(self) -> bool:
        return self._thread.is_alive()

    def place(self) -> str:
        """The line of the user's code at which it failed, or at which it is now. Empty if there is none."""
        if self.error:
            stack = traceback.extract_tb(self.error.__traceback__)
        elif frame := sys._current_frames().get(self._thread.ident or 0):
            stack = traceback.extract_stack(frame)
        else:
            return ""
        for each in stack:
            file = Path(each.filename)
            if not file.is_relative_to(_HARNESS) and file.parent != _LIBRARIES:
                return f" at {file.name}:{each.lineno}, `{each.line}`"
        return ""

    def abandon(self) -> None:
        """A scenario that waits by means of its own goes on until it finds its namespace gone."""
        self.progress.abandoned.set()
        self._thread.join(2)

    def _play(self, scenario: Scenario, objects: ScenarioObjects) -> None:
        try:
            result = scenario(objects)
            if asyncio.iscoroutine(result):
                asyncio.run(result)
        except BaseException as error:  # pytest's failures are no Exceptions
            self.error = error
        self.progress.stepped_at = time.monotonic()
