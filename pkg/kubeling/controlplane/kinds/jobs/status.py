"""The rules of a Job's status.

A controller of someone else's may write it (`spec.managedBy`), and queueing systems rely on what it says. So the
API server sees to it that the status tells one story, and that a finished Job stays finished. A rule is applied
only when something that it is about has changed.
"""

import itertools
from typing import cast

from kubekit.api.batch_v1 import Job, UncountedTerminatedPods
from kubekit.apimachinery.field_errors import Errors, immutable, invalid, required
from kubekit.apimachinery.objects import has_condition
from kubeling.controlplane.kinds.common.volumes import changed_fields
from kubeling.controlplane.kinds.jobs.spec import parse_indexes
from kubeling.validation.common import fields, items_of, non_negative

_CONDITIONS = "status.conditions"
_ENDINGS = ("Complete", "Failed", "FailureTarget", "SuccessCriteriaMet")
_CONTRADICTIONS = (
    *(("Complete", "Failed"), ("Complete", "FailureTarget")),
    *(("SuccessCriteriaMet", "Failed"), ("SuccessCriteriaMet", "FailureTarget")),
)
_FORERUNNERS = {"Complete": "SuccessCriteriaMet", "Failed": "FailureTarget"}
_check_counts = fields(
    **dict.fromkeys(("active", "succeeded", "failed", "ready", "terminating"), non_negative)
)


def validate_status(new: Job, old: Job) -> Errors:
    changed = changed_fields(new["status"], old["status"])
    yield from _check_counts(new["status"], "status")
    yield from _conditions(new, old)
    yield from _uncounted(new["status"].get("uncountedTerminatedPods", {}))
    yield from _indexes(new, changed)
    yield from _times(new, old, changed)
    yield from _counts(new, old, changed)


def _endings(job: Job) -> set[str]:
    conditions = job["status"].get("conditions", ())
    return {each["type"] for each in conditions if each["status"] == "True" and each["type"] in _ENDINGS}


def _is_finished(job: Job) -> bool:
    return bool(_endings(job) & _FORERUNNERS.keys())


def _conditions(new: Job, old: Job) -> Errors:
    now = _endings(new)
    before = _endings(old)
    for name in sorted(before - now):
        yield invalid(_CONDITIONS, name, "this condition cannot be taken back")
    for pair in _CONTRADICTIONS:
        if now.issuperset(pair):
            yield invalid(_CONDITIONS, pair, "these conditions cannot both be true")
    for ending, forerunner in _FORERUNNERS.items():
        if ending in now and forerunner not in now:
            yield invalid(_CONDITIONS, ending, f"needs the condition {forerunner}")


def _uncounted(uncounted: UncountedTerminatedPods) -> Errors:
    seen = {""}
    for name in "succeeded", "failed":
        for uid, where in items_of(uncounted, name, "status.uncountedTerminatedPods"):
            if uid in seen:
                yield invalid(where, uid, "must be a pod's uid, and come once")
            seen.add(uid)


def _indexes(job: Job, changed: set[str]) -> Errors:
    spec = job["spec"]
    status = job["status"]
    if not changed & {"completedIndexes", "failedIndexes"}:
        return
    if "completedIndexes" in status and spec["completionMode"] != "Indexed":
        yield invalid("status.completedIndexes", status["completedIndexes"], "needs an indexed Job")
    if "failedIndexes" in status and "backoffLimitPerIndex" not in spec:
        yield invalid("status.failedIndexes", status["failedIndexes"], "needs spec.backoffLimitPerIndex")
    intervals: list[range] = []
    for name in ("completedIndexes", "failedIndexes") if "completions" in spec else ():
        parsed = parse_indexes(str(status.get(name, "")), spec["completions"])
        if parsed is None:
            yield invalid(f"status.{name}", status.get(name), "must be ascending indexes below completions")
        intervals += parsed or ()
    intervals.sort(key=lambda interval: interval.start)
    if any(later.start < earlier.stop for earlier, later in itertools.pairwise(intervals)):
        yield invalid("status.failedIndexes", status["failedIndexes"], "overlaps with completedIndexes")


def _times(new: Job, old: Job, changed: set[str]) -> Errors:
    start = new["status"].get("startTime")
    end = new["status"].get("completionTime")
    if bool(end) != ("Complete" in _endings(new)):
        yield invalid("status.completionTime", end, "must be set when the Job is complete, and only then")
    if start and end and end < start:
        yield invalid("status.completionTime", end, "must not be before startTime")
    if "completionTime" in changed and "completionTime" in old["status"]:
        yield immutable("status.completionTime", end)
    never_ran = new["spec"]["suspend"] and new["spec"].get("completions") == 0
    if not start and _is_finished(new) and not never_ran:
        yield required("status.startTime", "a finished Job has one")
    resumes = has_condition(old, "Suspended") and has_condition(new, "Suspended", "False")
    if "startTime" in changed and "startTime" in old["status"] and not (new["spec"]["suspend"] or resumes):
        yield required("status.startTime", "can change only while the Job is suspended, or as it resumes")


def _counts(new: Job, old: Job, changed: set[str]) -> Errors:
    status = new["status"]
    if status.get("failed", 0) < old["status"].get("failed", 0):
        yield invalid("status.failed", status.get("failed", 0), "cannot decrease")
    # An indexed Job may be scaled down, and then forgets its higher indexes.
    is_elastic = (
        new["spec"]["completionMode"] == "Indexed"
        and new["spec"].get("completions") == new["spec"]["parallelism"]
    )
    if status.get("succeeded", 0) < old["status"].get("succeeded", 0) and not is_elastic:
        yield invalid("status.succeeded", status.get("succeeded", 0), "cannot decrease")
    if changed & {"ready", "active"} and "ready" in status and status["ready"] > status.get("active", 0):
        yield invalid("status.ready", status["ready"], "cannot be greater than status.active")
    if _is_finished(new):
        for name in "active", "terminating":
            if cast(int, status.get(name, 0)) > 0:
                yield invalid(f"status.{name}", status.get(name), "must be 0 in a finished Job")
        if uncounted := status.get("uncountedTerminatedPods"):
            yield invalid("status.uncountedTerminatedPods", uncounted, "must be empty in a finished Job")
