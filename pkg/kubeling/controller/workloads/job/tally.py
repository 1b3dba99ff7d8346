"""Counting finished pods exactly once, though pods may be deleted and the controller may crash.

A finalizer keeps each pod until it is counted, in three writes: its uid goes into the Job's
`uncountedTerminatedPods`; its finalizer is removed; the uid makes way for a higher count.
"""

from collections.abc import Sequence
from typing import Literal

from kubekit.api.batch_v1 import Job, JobStatus
from kubekit.api.core_v1 import Pod
from kubeling.controller.metadata import finalizers_of, oldest_first, uid_of
from kubeling.controller.workloads.job.failures import has_failed, phase_of, verdict_on
from kubeling.controller.workloads.job.indexes import (
    Indexes,
    earlier_failures,
    index_of,
    is_indexed,
)

TRACKING = "batch.kubernetes.io/job-tracking"
_OUTCOMES: Sequence[Literal["succeeded", "failed"]] = ("succeeded", "failed")


def is_tracked(pod: Pod) -> bool:
    return TRACKING in finalizers_of(pod)


def failures_including(job: Job, pod: Pod) -> int:
    """How often this failed pod's index has now failed."""
    return earlier_failures(pod) + (verdict_on(job, pod).action != "Ignore")


class Tally:
    def __init__(self, job: Job, pods: Sequence[Pod]) -> None:
        self._job = job
        status = job.get("status", {})
        self._tracked = {uid_of(pod): pod for pod in oldest_first(pods) if is_tracked(pod)}
        self._counted: dict[str, int] = {}
        self._uncounted: dict[str, list[str]] = {}
        for outcome in _OUTCOMES:
            noted = status.get("uncountedTerminatedPods", {}).get(outcome, [])
            self._uncounted[outcome] = [uid for uid in noted if uid in self._tracked]
            released = len(noted) - len(self._uncounted[outcome])
            self._counted[outcome] = status.get(outcome, 0) + released
        completions = job.get("spec", {}).get("completions", 0)
        self.completed_indexes = Indexes.parse(status.get("completedIndexes", ""), completions)
        self.failed_indexes = Indexes.parse(status.get("failedIndexes", ""), completions)
        # Pods whose finalizer can go as soon as the status is stored.
        self.settled = [self._tracked.pop(uid) for uids in self._uncounted.values() for uid in uids]
        # By index: a failed pod that is kept until its successor has taken over its count of failures.
        self.to_retry: dict[int, Pod] = {}
        self.fatal_failure: str | None = None
        for pod in [pod for pod in self._tracked.values() if phase_of(pod) == "Succeeded"]:
            self._note_success(pod)
        newest = {index_of(job, pod): pod for pod in sorted(self._tracked.values(), key=self._succession)}
        for pod in [pod for pod in self._tracked.values() if has_failed(job, pod)]:
            self._note_failure(pod, is_latest=newest[index_of(job, pod)] is pod)

    @property
    def succeeded(self) -> int:
        if is_indexed(self._job):
            return len(self.completed_indexes)
        return int(self._counted["succeeded"] + len(self._uncounted["succeeded"]))

    @property
    def failed(self) -> int:
        return int(self._counted["failed"] + len(self._uncounted["failed"]))

    def close(self, *, failed: bool) -> None:
        """The Job's outcome is decided. If it has failed, so have the pods that are cut short."""
        for pod in list(self._tracked.values()):
            self._settle(pod, "failed" if failed or has_failed(self._job, pod) else None)

    def status(self) -> JobStatus:
        status: JobStatus = {
            "succeeded": self._successes_to_store(),
            "failed": self._counted["failed"],
            "uncountedTerminatedPods": {
                "succeeded": self._uncounted["succeeded"],
                "failed": self._uncounted["failed"],
            },
            "completedIndexes": str(self.completed_indexes),
        }
        if "backoffLimitPerIndex" in self._job["spec"]:
            status["failedIndexes"] = str(self.failed_indexes)
        return status

    def _successes_to_store(self) -> int:
        stored = self._counted["succeeded"]
        if not is_indexed(self._job):
            return stored
        # The API server lets the count fall only in a Job that can be scaled down.
        spec = self._job["spec"]
        is_elastic = spec.get("completions") == spec.get("parallelism")
        return self.succeeded if is_elastic else max(self.succeeded, stored)

    def _succession(self, pod: Pod) -> tuple[bool, int]:
        return not has_failed(self._job, pod), earlier_failures(pod)

    def _note_success(self, pod: Pod) -> None:
        index = index_of(self._job, pod) if is_indexed(self._job) else None
        if index is not None and index not in self.failed_indexes:
            self.completed_indexes.add(index)
        self._settle(pod, None if is_indexed(self._job) else "succeeded")

    def _note_failure(self, pod: Pod, *, is_latest: bool) -> None:
        job = self._job
        verdict = verdict_on(self._job, pod)
        index = index_of(self._job, pod)
        if verdict.action == "FailJob":
            self.fatal_failure = self.fatal_failure or verdict.message
        limit = job["spec"].get("backoffLimitPerIndex")
        if limit is not None and index is not None and index not in self.completed_indexes:
            if verdict.action == "FailIndex" or failures_including(job, pod) > limit:
                self.failed_indexes.add(index)
            elif is_latest and index not in self.failed_indexes:
                self.to_retry[index] = pod
                return
        self._settle(
            pod, None if verdict.action == "Ignore" or (is_indexed(job) and index is None) else "failed"
        )

    def _settle(self, pod: Pod, outcome: str | None) -> None:
        self.settled.append(self._tracked.pop(uid_of(pod)))
        if outcome:
            self._uncounted[outcome].append(uid_of(pod))
