"""Everything that one sync of a Job does, decided from the Job, its pods and the time."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from kubekit.api.batch_v1 import Job, JobCondition, JobStatus
from kubekit.api.core_v1 import EnvVar, Pod
from kubekit.api.resources import JOBS
from kubekit.apimachinery.objects import clone, has_condition, is_terminating, with_condition
from kubekit.apimachinery.times import format_time, parse_time
from kubekit.component_helpers.pods import containers_of, is_active, is_finished, is_ready
from kubeling.controller.metadata import name_of, uid_of
from kubeling.controller.pods import BURST, pod_from
from kubeling.controller.workloads.job import failures
from kubeling.controller.workloads.job.indexes import FAILURE_COUNT, INDEX, index_of, is_indexed
from kubeling.controller.workloads.job.outcome import FINAL, WILL_FAIL, outcome_of
from kubeling.controller.workloads.job.tally import TRACKING, Tally, failures_including
from kubeling.controller.workloads.replicaset import most_expendable_first


@dataclass
class Plan:
    status: JobStatus
    # Pods that lose their finalizer: those that the status accounts for, and those that are not to count.
    release: list[Pod] = field(default_factory=list)
    delete: list[Pod] = field(default_factory=list)
    create: list[Pod] = field(default_factory=list)
    # Times at which something falls due.
    alarms: list[float] = field(default_factory=list)

    def set_condition(self, condition: JobCondition, now: float) -> None:
        if not has_condition({"status": self.status}, condition["type"], condition["status"]):
            probed: JobCondition = {**condition, "lastProbeTime": format_time(now)}
            self.status["conditions"] = with_condition(
                self.status.get("conditions", ()), probed, format_time(now)
            )


def plan_for(
    job: Job, pods: Sequence[Pod], now: float, failure_times: Mapping[str, float] | None = None
) -> Plan:
    plan = Plan(clone(job.get("status", {})))
    tally = Tally(job, pods)
    active = list(filter(is_active, pods))
    terminating = [pod for pod in pods if is_terminating(pod) and not is_finished(pod)]
    overdue = _keep_time(job, plan, now)
    outcome = outcome_of(job, pods, tally, overdue=overdue)
    if outcome:
        tally.close(failed=outcome["type"] == WILL_FAIL)
        plan.set_condition(outcome, now)
        plan.delete = active
        if not active and not terminating and not tally.settled:
            plan.set_condition({**outcome, "type": FINAL[outcome["type"]]}, now)
            if outcome["type"] != WILL_FAIL:
                plan.status["completionTime"] = format_time(now)
    elif not is_terminating(job):
        plan.release = plan.delete = _surplus(job, active, tally, now)
        if not plan.delete:
            present = active + terminating if failures.waits_for_termination(job) else active
            _replenish(job, plan, present, tally, now, failures.retry_time(pods, failure_times or {}))
    plan.release = plan.release + tally.settled
    leaving = set(map(uid_of, plan.delete))
    staying = [pod for pod in active if uid_of(pod) not in leaving]
    plan.status |= tally.status()
    plan.status["active"] = len(staying)
    plan.status["ready"] = sum(map(is_ready, staying))
    plan.status["terminating"] = len(terminating) + len(leaving)
    return plan


def _keep_time(job: Job, plan: Plan, now: float) -> bool:
    """Returns whether the deadline has passed. Its clock starts anew when the Job is resumed."""
    suspended: JobCondition = {"type": "Suspended", "status": "True", "reason": "JobSuspended"}
    if job["spec"].get("suspend"):
        plan.set_condition({**suspended, "message": "Job suspended"}, now)
        return False
    if has_condition(job, "Suspended"):
        plan.set_condition(
            {**suspended, "status": "False", "reason": "JobResumed", "message": "Job resumed"}, now
        )
        plan.status["startTime"] = format_time(now)
    started = parse_time(plan.status.setdefault("startTime", format_time(now)))
    if (limit := job["spec"].get("activeDeadlineSeconds")) is None:
        return False
    plan.alarms.append(started + limit)
    return now >= started + limit


def _wanted_active(job: Job, active: int, tally: Tally) -> int:
    spec = job["spec"]
    if spec.get("suspend"):
        return 0
    if "completions" not in spec:
        return active if tally.succeeded else spec["parallelism"]
    return max(min(spec["parallelism"], spec["completions"] - tally.succeeded), 0)


def _surplus(job: Job, active: list[Pod], tally: Tally, now: float) -> list[Pod]:
    wanted = _wanted_active(job, len(active), tally)
    if not is_indexed(job) and len(active) <= wanted:
        return []
    kept: list[Pod] = []
    surplus = []
    taken: set[int | None] = {None}
    for pod in reversed(most_expendable_first(active, now)):
        index = index_of(job, pod)
        if len(kept) >= wanted or (is_indexed(job) and (index in taken or index in tally.completed_indexes)):
            surplus.append(pod)
        else:
            kept.append(pod)
            taken.add(index)
    return surplus


def _replenish(job: Job, plan: Plan, present: list[Pod], tally: Tally, now: float, retry_at: float) -> None:
    missing = min(_wanted_active(job, sum(map(is_active, present)), tally) - len(present), BURST)
    if missing <= 0:
        return
    if "backoffLimitPerIndex" not in job["spec"] and now < retry_at:
        plan.alarms.append(retry_at)
    elif not is_indexed(job):
        plan.create = [_pod_of(job)] * missing
    else:
        taken = {index_of(job, pod) for pod in present}
        counts = {index: failures_including(job, pod) for index, pod in tally.to_retry.items()}
        for index, pod in tally.to_retry.items():
            if now < (due := failures.finished_at(pod) + failures.RETRY.delay_after(max(counts[index], 1))):
                plan.alarms.append(due)
                taken.add(index)
        finished = tally.completed_indexes | tally.failed_indexes
        free = (index for index in finished.missing_below(job["spec"]["completions"]) if index not in taken)
        plan.create = [
            _indexed_pod(job, index, counts.get(index, 0)) for index in itertools.islice(free, missing)
        ]


def _pod_of(job: Job) -> Pod:
    pod = pod_from(job["spec"]["template"], JOBS, job)
    pod["metadata"]["finalizers"] = list(dict.fromkeys([*pod["metadata"]["finalizers"], TRACKING]))
    return pod


def _indexed_pod(job: Job, index: int, earlier_failures: int) -> Pod:
    pod = _pod_of(job)
    suffix = f"-{index}-"
    metadata = pod["metadata"]
    metadata["generateName"] = name_of(job)[: 58 - len(suffix)] + suffix
    metadata["labels"][INDEX] = metadata["annotations"][INDEX] = str(index)
    if "backoffLimitPerIndex" in job["spec"]:
        metadata["annotations"][FAILURE_COUNT] = str(earlier_failures)
    pod["spec"]["hostname"] = f"{name_of(job)}-{index}"
    variable: EnvVar = {
        "name": "JOB_COMPLETION_INDEX",
        "valueFrom": {"fieldRef": {"fieldPath": f"metadata.labels['{INDEX}']"}},
    }
    for container in containers_of(pod["spec"]):
        if all(each["name"] != variable["name"] for each in container.setdefault("env", [])):
            container["env"].append(variable)
    return pod
