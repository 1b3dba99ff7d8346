"""The plan of an exploration: first the runs without faults, and then one for each point.

Most of a run is waiting, so we make many at once, each in its own namespace. That is tried with two runs first. An
operator that works outside its namespace, or of which two copies get in each other's way, is run alone.
"""

import dataclasses
import math
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from kubeling.testing.debug_api import DebugApi
from kubeling.testing.exploration.end_state import ExpectedEnd
from kubeling.testing.exploration.findings import ExplorationError, Finding
from kubeling.testing.exploration.points import CRASH, Point, points_in
from kubeling.testing.exploration.run import Outcome, Run, Stage, Usual
from kubeling.testing.exploration.scenario import Scenario
from kubeling.testing.objects import Objects

DEFAULT_PATIENCE = 10
DEFAULT_WORKERS = 12
NO_FAULT = "no-fault"


class Explorer:
    def __init__(
        self,
        admin: Objects,
        debug: DebugApi,
        write_kubeconfig: Callable[[str, Sequence[str], str], Path],
        command: Sequence[str | os.PathLike[str]],
        scenario: Scenario,
        patience: float,
        workers: int,
    ) -> None:
        if isinstance(command, str) or not command:
            raise ValueError('command must be a list of arguments, such as ["python", "operator.py"]')
        if not 0 < patience < math.inf or workers < 1:
            raise ValueError("patience must be more than 0 seconds, and workers at least 1")
        self._stage = Stage(
            admin=admin,
            debug=debug,
            write_kubeconfig=write_kubeconfig,
            command=[os.fspath(argument) for argument in command],
            scenario=scenario,
            patience=patience,
            nodes=[node["metadata"]["name"] for node in admin.list("nodes")],
            starts=threading.Semaphore(os.cpu_count() or 1),
            cancelled=threading.Event(),
        )
        self._workers = workers
        columns = TextColumn("{task.description}"), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
        self._console = Console(stderr=True, highlight=False, soft_wrap=True)
        self._bar = Progress(*columns, console=self._console, redirect_stdout=False)

    def explore(self, replay: str) -> list[Finding]:
        with self._bar, ThreadPoolExecutor(self._workers) as self._pool:
            self._task = self._bar.add_task("Running without faults", total=None)
            try:
                return self._explore(replay)
            finally:
                self._stage.cancelled.set()
                self._pool.shutdown(cancel_futures=True)

    def _explore(self, replay: str) -> list[Finding]:
        first = self._alone(None)
        if first.other_problems:
            return [Finding(NO_FAULT, "There was no fault.", first.other_problems, first.output)]
        assert first.usual
        side_by_side = self._two_at_once(first)
        self._is_parallel = bool(side_by_side)
        if side_by_side:
            alike = side_by_side
        else:
            first.footprint.remove_definitions()
            alike = [first, self._alone(first.usual)]
            alike[1].footprint.remove_definitions()
        clean = [first, *side_by_side] if side_by_side else alike

        points = _common_points(alike)
        if not points:
            raise ExplorationError(
                "the operator changed nothing and heard of no change, so there is nothing to explore."
                " Does it look at the namespace of its kubeconfig, and if it polls, more often than"
                f" the patience of {self._stage.patience:g} s? Its output ends:\n{first.output}"
            )
        if left_out := writes_left_out(first, points):
            self._console.print(
                f"Not explored, since only some runs without faults made them: {', '.join(left_out)}",
                markup=False,
            )
        if replay:
            points = _chosen(points, replay)
        return self._try_all(points, clean, _usual_in(alike, clean))

    def _alone(self, usual: Usual | None) -> Outcome:
        outcome = Run(self._stage, usual, confined=False).perform()
        if outcome.scenario_problem:
            outcome.footprint.remove_definitions()
            raise ExplorationError(
                f"the scenario does not pass even without a fault. {outcome.scenario_problem}\n"
                f"The operator's output ends:\n{outcome.output}"
            ) from outcome.scenario_error
        return outcome

    def _two_at_once(self, first: Outcome) -> list[Outcome]:
        """Empty unless they go as well as the first did."""
        if first.footprint.reaches_outside or self._workers == 1:
            return []
        runs = [self._pool.submit(Run(self._stage, first.usual, confined=True).perform) for _ in range(2)]
        # All of them, so that none is still running afterwards.
        errors = [run.exception() for run in runs]
        if any(isinstance(error, ExplorationError) for error in errors):  # say, its port was taken
            return []
        outcomes = [run.result() for run in runs]
        for each in outcomes:
            has_new_failures = each.operator_failures and not first.operator_failures
            if (
                each.scenario_problem
                or each.other_problems
                or has_new_failures
                or len(each.end) != len(first.end)
            ):
                return []
        return outcomes

    def _try_all(self, points: list[Point], clean: list[Outcome], usual: Usual) -> list[Finding]:
        assert usual.end
        how = "Exploring" if self._is_parallel else "Exploring, one run at a time"
        self._bar.update(self._task, description=how, total=len(points))
        self._one_at_a_time = threading.Lock()
        runs = {
            self._submit(Run(self._stage, usual, confined=self._is_parallel, point=point)): point
            for point in points
        }
        suspects: dict[Point, Outcome] = {}
        patient: Future[Outcome] | None = None
        not_struck = 0
        for run in as_completed(runs):
            outcome = run.result()
            not_struck += not outcome.was_struck
            if outcome.was_struck and _problems_of(outcome, usual.end):
                suspects[runs[run]] = outcome
                # A suspect was watched for longer, and may only show what the operator always does later on.
                linger = self._stage.patience + usual.longest_silence
                patient = patient or self._submit(
                    Run(self._stage, usual, confined=self._is_parallel, linger=linger)
                )
            self._bar.advance(self._task)
        if not_struck:
            self._console.print(
                f"{not_struck} of {len(points)} runs took another way, and never came to their fault."
            )

        if patient and not patient.result().scenario_problem:
            clean = [*clean, patient.result()]
        expected = ExpectedEnd([each.end for each in clean])
        findings = []
        for point in points:
            if (suspect := suspects.get(point)) and (problems := _problems_of(suspect, expected)):
                findings.append(
                    Finding(point.id, point.describe(suspect.calls, suspect.events), problems, suspect.output)
                )
        return findings

    def _submit(self, run: Run) -> Future[Outcome]:
        def perform_alone() -> Outcome:
            with self._one_at_a_time:
                outcome = run.perform()
                outcome.footprint.remove_definitions()
                return outcome

        return self._pool.submit(run.perform if self._is_parallel else perform_alone)


def _common_points(runs: list[Outcome]) -> list[Point]:
    first, second = (list(points_in(each.calls, each.events)) for each in runs)
    in_second = set(second)
    return [point for point in first if point in in_second]


def writes_left_out(first: Outcome, points: list[Point]) -> list[str]:
    """Such as those to an object that was there before, which the next run finds changed already."""
    tried = set(points)
    untried = (point for point in points_in(first.calls, []) if point.fault == CRASH and point not in tried)
    return list(dict.fromkeys(f"{point.verb} {point.resource}" for point in untried))


def _chosen(points: list[Point], replay: str) -> list[Point]:
    if replay == NO_FAULT:
        return []
    if chosen := [point for point in points if point.id == replay]:
        return chosen
    known = ", ".join(point.id for point in points)
    raise ExplorationError(f"this operator and scenario have no point {replay!r}. They have: {known}")


def _usual_in(alike: list[Outcome], clean: list[Outcome]) -> Usual:
    first, second = (each.usual for each in alike)
    assert first and second
    return dataclasses.replace(
        first,
        watches=first.watches & second.watches,
        longest_silence=max(first.longest_silence, second.longest_silence),
        seconds=max(first.seconds, second.seconds),
        end=ExpectedEnd([each.end for each in clean]),
    )


def _problems_of(outcome: Outcome, expected: ExpectedEnd) -> list[str]:
    problems = [outcome.scenario_problem] if outcome.scenario_problem else []
    return problems + outcome.other_problems + expected.differences(outcome.end)
