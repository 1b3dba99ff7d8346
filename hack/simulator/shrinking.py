"""Finds the fewest faults that still break a promise, by leaving some out and playing the round again."""

import time
from collections.abc import Callable

from .rounds import Outcome, Plan, play

# A trial is given so much longer than the failure took.
_GRACE_SECONDS = 30


def shrink(
    plan: Plan, outcome: Outcome, seconds: float, say: Callable[[str], object]
) -> tuple[Plan, Outcome, bool]:
    """The smaller plan and its outcome. The last value says whether every fault that is left is needed.

    It leaves out halves, then quarters, and so on down to single faults, for at most so many seconds of CPU.
    """
    promise = outcome.broken[0].promise
    deadline = time.process_time() + seconds
    tried: set[frozenset[int]] = set()

    def fails_with(numbers: list[int]) -> bool:
        nonlocal plan, outcome
        if frozenset(numbers) in tried:
            return False
        tried.add(frozenset(numbers))
        smaller = plan.with_only(numbers)
        # A failure to converge shows only at the end, whenever that is.
        until = None if outcome.seconds_to_converge else outcome.broken[0].at + _GRACE_SECONDS
        trial = play(smaller, until)
        if not (trial.broken and trial.broken[0].promise == promise):
            return False
        plan, outcome = _without_the_later(smaller, trial), trial
        say(f"shrunk to {len(plan.faults)} faults")
        return True

    plan = _without_the_later(plan, outcome)
    size = len(plan.faults)
    while size:
        shrunk = False
        start = 0
        while start < len(plan.faults):
            if time.process_time() > deadline:
                return plan, outcome, False
            numbers = list(plan.faults)
            if fails_with(numbers[:start] + numbers[start + size :]):
                shrunk = True
            else:
                start += size
        if size > 1 or not shrunk:
            size = min(size, len(plan.faults)) // 2 or int(size > 1)
    return plan, outcome, True


def _without_the_later(plan: Plan, outcome: Outcome) -> Plan:
    """A fault that was due only after the failure has had no part in it."""
    failed_after = outcome.broken[0].at - outcome.began
    return plan.with_only([number for number, fault in plan.faults.items() if fault.at <= failed_after])
