"""One run: a fresh namespace, a fresh operator, the scenario, at most one fault, and how it all ended.

We cannot see into the operator, so we go by its silence. A run is over when the state is as expected and the
operator has been quiet for a moment. If the state is wrong, we wait much longer before we say so.
"""

import contextlib
import json
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from kubekit.apimachinery.objects import Object, random_suffix
from kubeling.testing.connection import Connection
from kubeling.testing.debug_api import DebugApi, Stored
from kubeling.testing.exploration.activity import Activity, Habit
from kubeling.testing.exploration.end_state import TIME, ExpectedEnd, Item, items_of
from kubeling.testing.exploration.findings import ExplorationError
from kubeling.testing.exploration.footprint import Footprint
from kubeling.testing.exploration.operator_process import OperatorProcess
from kubeling.testing.exploration.points import (
    CRASH,
    INCIDENTAL,
    LOST_ANSWER,
    MISSED_EVENT,
    OLD_LIST,
    Point,
    resource_of,
)
from kubeling.testing.exploration.scenario import Progress, Scenario, ScenarioObjects, ScenarioThread
from kubeling.testing.objects import Objects

_ADMINISTRATORS = ["system:masters"]
# Seconds of silence. After a lost answer the harm is done by a retry, which may come a little later.
_STARTED = 1
_AT_REST = 0.6
_AT_REST_UNCHECKED = 1.5
_AT_REST_AFTER_LOST_ANSWER = 3
_NO_MORE_EVENTS = 0.3
_LOOK_PERIOD = 0.2
_LONGEST_START = 60
_MOST_SILENT_EXITS = 3
_LONGEST_ANNOUNCED_PAUSE = 120


class Cancelled(Exception):
    """The exploration has ended, by another run's error or by Ctrl-C."""


@dataclass(frozen=True)
class Stage:
    """What all the runs of an exploration share."""

    admin: Objects
    debug: DebugApi
    # Given a user, its groups and a namespace, it returns the file.
    write_kubeconfig: Callable[[str, Sequence[str], str], Path]
    command: Sequence[str]
    scenario: Scenario
    patience: float
    nodes: Sequence[str]
    # Starting an operator takes a whole processor, and waiting for one takes none.
    starts: threading.Semaphore
    cancelled: threading.Event


@dataclass
class Usual:
    """What we know from the runs without faults."""

    watches: set[Habit]  # those that the operator has before the scenario begins
    longest_silence: float
    seconds: float
    has_timeouts: bool  # whether the scenario means some wait to run out
    end: ExpectedEnd | None


@dataclass
class Outcome:
    footprint: Footprint
    calls: list[Object] = field(default_factory=list)
    events: list[Object] = field(default_factory=list)
    usual: Usual | None = None
    was_struck: bool = False
    end: list[Item] = field(default_factory=list)
    # What went wrong, apart from the end state.
    scenario_problem: str = ""
    scenario_error: BaseException | None = None
    other_problems: list[str] = field(default_factory=list)
    operator_failures: int = 0
    output: str = ""


class Run:
    def __init__(
        self,
        stage: Stage,
        usual: Usual | None,
        *,
        confined: bool,
        point: Point | None = None,
        linger: float = 0,
    ) -> None:
        """A `confined` operator sees only its own namespace. With `linger`, the end needs so long a silence."""
        self._stage = stage
        self._usual = usual
        self._confined = confined
        self._point = point
        self._linger = linger
        self._namespace = f"explore-{random_suffix(8)}"
        self._operator_user = f"{self._namespace}-operator"
        self._scenario_user = f"{self._namespace}-scenario"
        self._outcome = Outcome(Footprint(stage.admin, stage.debug, self._namespace))
        self._faults: list[str] = []
        self._awaited_watches = set(usual.watches) if usual else set()
        self._has_failed_before = False
        self._announced_retry: float | None = None
        self._calls_noted = 0
        self._scenario_calls_noted = 0

    def perform(self) -> Outcome:
        if self._stage.cancelled.is_set():
            raise Cancelled
        with contextlib.ExitStack() as cleanup:
            self._set_up(cleanup)
            with self._stage.starts:
                self._operator.start()
                self._wait_until_started()
            watches = {habit for habit in self._activity.habits if habit[0] == "watch"}
            self._began = time.monotonic()
            self._activity.stir()
            self._activity.longest_silence = 0

            has_timeouts = self._play_scenario(cleanup)
            if not self._outcome.scenario_problem:
                self._wait_for_end()
                if self._point and self._point.fault == OLD_LIST:
                    self._restart_in_the_past(self._point)
            seconds = time.monotonic() - self._began
            self._outcome.usual = Usual(watches, self._activity.longest_silence, seconds, has_timeouts, None)
            return self._finish()

    def _set_up(self, cleanup: contextlib.ExitStack) -> None:
        stage = self._stage
        stage.admin.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self._namespace}})
        self._activity = Activity(stage.debug, self._operator_user, self._namespace if self._confined else "")
        stage.debug.begin_journal(self._scenario_user)
        cleanup.callback(self._clear_away)
        objects = stage.admin.within(self._namespace)
        objects.wait("serviceaccounts", "default")
        objects.wait("configmaps", "kube-root-ca.crt")

        kubeconfig = stage.write_kubeconfig(self._operator_user, _ADMINISTRATORS, self._namespace)
        cleanup.callback(kubeconfig.unlink)
        self._operator = OperatorProcess(stage.command, kubeconfig)
        cleanup.callback(self._operator.close)
        if self._point and (fault := self._point.as_fault()):
            self._begin_fault(fault)

    def _clear_away(self) -> None:
        self._end_faults()
        self._activity.catch_up()
        self._note_footprint()
        self._outcome.footprint.remove()
        self._stage.debug.drop_journal(self._operator_user)
        self._stage.debug.drop_journal(self._scenario_user)

    def _wait_until_started(self) -> None:
        deadline = time.monotonic() + _LONGEST_START
        while not self._activity.has_called:
            self._tick()
            if self._outcome.was_struck:
                break  # whether it can start again is for the scenario to show
            if len(self._operator.exit_codes) >= _MOST_SILENT_EXITS or time.monotonic() > deadline:
                codes = self._operator.exit_codes
                what = f"ended with code {codes[-1]}" if codes else f"ran for {_LONGEST_START} s"
                raise ExplorationError(
                    f"the operator {what} without calling the API server. Does it read $KUBECONFIG?"
                    f" Its output ends:\n{self._operator.output()}"
                )
        while time.monotonic() < deadline and not self._has_started():
            self._tick()

    def _has_started(self) -> bool:
        activity = self._activity
        if self._usual and activity.has_called and activity.habits.issuperset(self._usual.watches):
            return True
        # One that writes without a pause is never silent.
        return activity.silence > _STARTED or bool(activity.rewritten_again_and_again(_STARTED * 5))

    def _play_scenario(self, cleanup: contextlib.ExitStack) -> bool:
        """Returns whether any of its waits ran out."""
        kubeconfig = self._stage.write_kubeconfig(self._scenario_user, _ADMINISTRATORS, self._namespace)
        cleanup.callback(kubeconfig.unlink)
        connection = Connection(kubeconfig)
        cleanup.callback(connection.close)
        stretches_waits = bool(self._point and self._usual and not self._usual.has_timeouts)
        self._progress = Progress(stretches_waits, self._wait_for_rest)
        playing = ScenarioThread(
            self._stage.scenario, ScenarioObjects(connection, self._namespace, self._progress)
        )
        cleanup.callback(playing.abandon)

        while playing.is_running:
            self._tick()
            # In the very first run we cannot know how long the scenario may take.
            if self._usual and (why := self._reason_to_give_up()) and playing.is_running:
                self._outcome.scenario_problem = f"The scenario is stuck{playing.place()}: {why}"
                return False
        if error := playing.error:
            summary = str(error).strip().partition("\n")[0].removesuffix("; last seen:")
            self._outcome.scenario_problem = (
                f"The scenario failed{playing.place()}: {type(error).__name__}: {summary}"
            )
            self._outcome.scenario_error = error
        self._activity.stir()
        return self._progress.has_timed_out

    def _wait_for_rest(self) -> None:
        """Called on the scenario's thread."""
        self._activity.stir()
        while not self._is_at_rest(_AT_REST_UNCHECKED):
            if self._progress.abandoned.wait(0.05):
                raise Cancelled
        self._progress.stepped_at = time.monotonic()

    def _wait_for_end(self) -> None:
        expected = self._usual.end if self._usual and self._point else None
        needed_silence = max(self._linger, _AT_REST_UNCHECKED)
        if expected and self._point:
            needed_silence = _AT_REST_AFTER_LOST_ANSWER if self._point.fault == LOST_ANSWER else _AT_REST
        next_look = 0.0
        while True:
            self._tick()
            if time.monotonic() < next_look:
                continue
            next_look = time.monotonic() + _LOOK_PERIOD
            end = self._look()
            if end != self._outcome.end:  # the cluster's own controllers may still be at work
                self._outcome.end = end
                self._activity.stir()
            if self._is_at_rest(needed_silence) and not (expected and expected.differences(end)):
                return
            if loop := self._endless_writes():
                self._outcome.other_problems.append(f"Its writes never stop: {loop}")
                return
            if self._has_stalled():
                return

    def _restart_in_the_past(self, point: Point) -> None:
        """As if the operator came up against an API server whose cache lags, and which then catches up."""
        event = point.event_in(self._activity.events)
        if event is None:
            return
        claims = _claims_in(self._objects())
        self._operator.kill()
        self._begin_fault({"list_version": event["version"]})
        self._begin_fault({"stale": True})
        self._outcome.was_struck = True
        self._restart_operator()
        deadline = time.monotonic() + _LONGEST_START
        while not self._has_started() and time.monotonic() < deadline:
            self._tick()
        # With its watches held back it may well go round in circles, which is no fault of its own.
        deadline = time.monotonic() + 3 * _STARTED
        while self._activity.silence < _STARTED and time.monotonic() < deadline:
            self._tick()
        self._end_faults()
        self._activity.stir()
        self._progress.stepped_at = time.monotonic()
        self._wait_for_end()
        for name, uid in _claims_in(self._objects()).items():
            if claims.get(name, uid) != uid:
                self._outcome.other_problems.append(
                    f"Data lost: persistentvolumeclaims/{name} was deleted and made again"
                )

    def _tick(self) -> None:
        """One short wait for news, and what must be done about it."""
        if self._stage.cancelled.is_set():
            raise Cancelled
        activity = self._activity
        activity.catch_up()
        self._operator.keep_running()
        if self._operator.failures and not self._has_failed_before:
            # It gets the time to start again. One that fails again and again would never seem silent.
            self._has_failed_before = True
            activity.note_restart()

        point = self._point
        if not (point and self._faults and activity.strikes) or point.fault == OLD_LIST:
            return
        self._outcome.was_struck = True
        if point.fault == CRASH:
            if (
                any(call["code"] == 0 and call["changes"] for call in activity.calls)
                or activity.silence > _STARTED
            ):
                self._operator.kill()
                self._end_faults()
                activity.catch_up()
                self._restart_operator()
        elif point.fault != MISSED_EVENT:
            self._end_faults()
            activity.stir()
        elif activity.silence > _NO_MORE_EVENTS:
            self._end_faults()
            activity.habits.discard(("watch", point.resource))
            self._awaited_watches.add(("watch", point.resource))
            activity.stir()

    def _restart_operator(self) -> None:
        self._activity.note_restart()
        self._operator.start()

    def _is_at_rest(self, silence: float) -> bool:
        activity = self._activity
        if self._faults and activity.strikes:  # the fault is still to be ended
            return False
        # One that polls slowly is silent because it has not seen the last change yet.
        is_due_to_look = activity.is_between_polls and not self._awaited_watches
        long_silence = self._stage.patience if is_due_to_look else self._stage.patience / 2
        has_looked = activity.has_looked(self._awaited_watches) or activity.silence > long_silence
        return activity.has_called and has_looked and activity.silence > silence

    def _reason_to_give_up(self) -> str:
        if loop := self._endless_writes():
            return f"the operator's writes never stop: {loop}"
        if self._has_stalled():
            return f"the operator has done nothing for {self._activity.silence:.0f} s"
        return ""

    def _endless_writes(self) -> str:
        patience = self._stage.patience
        allowed = patience + (self._usual.seconds if self._usual else patience / 2)
        # A late burst, as after a long back-off, is no loop.
        writing_for = self._activity.seconds_of_writing(pause=patience / 2)
        if min(writing_for, time.monotonic() - self._progress.stepped_at) < allowed:
            return ""
        return self._activity.rewritten_again_and_again(patience)

    def _has_stalled(self) -> bool:
        activity = self._activity
        allowed = max(self._stage.patience, self._linger) + (
            self._usual.longest_silence if self._usual else 0
        )
        since_step = time.monotonic() - self._progress.stepped_at
        if since_step > 10 * allowed + _LONGEST_ANNOUNCED_PAUSE:
            return True  # something keeps changing, though the operator is in no loop that we can name
        if not activity.has_called and not self._operator.exit_codes:
            allowed = _LONGEST_START
        if min(activity.silence, since_step) < allowed:
            return False
        # Some operators note in the object when they will try again. kopf does, and its default is a minute.
        if self._announced_retry is None:
            self._announced_retry = _announced_time(self._objects())
        return time.time() > self._announced_retry + self._stage.patience / 2

    def _look(self) -> list[Item]:
        written = (resource_of(call) for call in self._activity.calls if call["subresource"] == "status")
        statuses = {resource.removesuffix("/status") for resource in written}
        return items_of(self._objects(), self._namespace, self._stage.nodes, statuses)

    def _objects(self) -> list[Stored]:
        self._note_footprint()
        return self._outcome.footprint.objects()

    def _note_footprint(self) -> None:
        by_scenario = self._stage.debug.read_journal(self._scenario_user, calls=self._scenario_calls_noted)[
            "calls"
        ]
        self._scenario_calls_noted += len(by_scenario)
        self._outcome.footprint.note([*by_scenario, *self._activity.calls[self._calls_noted :]])
        self._calls_noted = len(self._activity.calls)

    def _finish(self) -> Outcome:
        outcome = self._outcome
        outcome.end = self._look()
        outcome.calls = list(self._activity.calls)
        outcome.events = list(self._activity.events)
        outcome.operator_failures = self._operator.failures
        outcome.output = self._operator.output()
        return outcome

    def _begin_fault(self, fault: Object) -> None:
        self._faults.append(self._stage.debug.begin_fault({"user": self._operator_user, **fault}))

    def _end_faults(self) -> None:
        while self._faults:
            self._stage.debug.end_fault(self._faults.pop())


def _claims_in(stored: Sequence[Stored]) -> dict[str, str]:
    """Their uids, by name."""
    claims = (each for each in stored if each.key.resource == "persistentvolumeclaims")
    return {claim.key.name: claim.content["metadata"]["uid"] for claim in claims}


def _announced_time(stored: Sequence[Stored]) -> float:
    """The latest time in these objects that lies a little ahead, or 0."""
    times = [0.0]
    for each in stored:
        if each.key.resource in INCIDENTAL:
            continue
        for match in TIME.finditer(json.dumps(each.content)):
            with contextlib.suppress(ValueError):
                moment = datetime.fromisoformat(match[0])
                times.append(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp())
    return max(each for each in times if each < time.time() + _LONGEST_ANNOUNCED_PAUSE)
