"""Whether a Job has succeeded or failed. It says so in two steps: when that is certain, and when its pods stop."""

from collections.abc import Sequence

from kubekit.api.batch_v1 import Job, JobCondition, SuccessPolicyRule
from kubekit.api.core_v1 import Pod
from kubekit.component_helpers.pods import is_active
from kubeling.controller.workloads.job.failures import restarts_exhausted
from kubeling.controller.workloads.job.indexes import Indexes
from kubeling.controller.workloads.job.tally import Tally

WILL_SUCCEED = "SuccessCriteriaMet"
WILL_FAIL = "FailureTarget"
FINAL = {WILL_SUCCEED: "Complete", WILL_FAIL: "Failed"}


def ending_of(job: Job) -> JobCondition | None:
    """The Complete or Failed condition of a finished Job."""
    return _first_true(job, *FINAL.values())


def is_ours(job: Job) -> bool:
    return job["spec"].get("managedBy") in (None, "kubernetes.io/job-controller")


def outcome_of(job: Job, pods: Sequence[Pod], tally: Tally, *, overdue: bool) -> JobCondition | None:
    if decided := _first_true(job, WILL_SUCCEED, WILL_FAIL):
        return decided
    for kind, cause in (
        (WILL_FAIL, _failure(job, pods, tally, overdue)),
        (WILL_SUCCEED, _success(job, pods, tally)),
    ):
        if cause:
            return {"type": kind, "status": "True", "reason": cause[0], "message": cause[1]}
    return None


def _first_true(job: Job, *kinds: str) -> JobCondition | None:
    conditions: list[JobCondition] = job.get("status", {}).get("conditions") or []
    return next((each for each in conditions if each["type"] in kinds and each["status"] == "True"), None)


def _failure(job: Job, pods: Sequence[Pod], tally: Tally, overdue: bool) -> tuple[str, str] | None:
    spec = job["spec"]
    failed_indexes = len(tally.failed_indexes)
    if tally.fatal_failure:
        return "PodFailurePolicy", tally.fatal_failure
    if tally.failed > spec["backoffLimit"] or restarts_exhausted(job, pods):
        return "BackoffLimitExceeded", "Job has reached the specified backoff limit"
    if overdue:
        return "DeadlineExceeded", "Job was active longer than specified deadline"
    if failed_indexes > spec.get("maxFailedIndexes", failed_indexes):
        return "MaxFailedIndexesExceeded", "Job has exceeded the specified maximal number of failed indexes"
    if failed_indexes and failed_indexes + tally.succeeded >= spec["completions"]:
        return "FailedIndexes", "Job has failed indexes"
    return None


def _success(job: Job, pods: Sequence[Pod], tally: Tally) -> tuple[str, str] | None:
    for number, rule in enumerate(job.get("spec", {}).get("successPolicy", {}).get("rules") or ()):
        if _is_met(rule, tally.completed_indexes, job["spec"]["completions"]):
            return "SuccessPolicy", f"Matched rules at index {number}"
    # Without `completions` the pods share a queue of work, and one success means that it is empty.
    if tally.succeeded >= job["spec"].get("completions", 1) and not any(map(is_active, pods)):
        return "CompletionsReached", "Reached expected number of succeeded pods"
    return None


def _is_met(rule: SuccessPolicyRule, completed: Indexes, completions: int) -> bool:
    if "succeededIndexes" not in rule:
        return len(completed) >= rule["succeededCount"]
    named = Indexes.parse(rule["succeededIndexes"], completions)
    return bool(named) and named.count_shared_with(completed) >= rule.get("succeededCount", len(named))
