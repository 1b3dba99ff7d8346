"""What a Deployment reports: its counts, whether it is available, and whether its rollout moves."""

from collections.abc import Sequence
from typing import cast

from kubekit.api.apps_v1 import Deployment, DeploymentCondition, DeploymentStatus, ReplicaSet
from kubekit.apimachinery.objects import clone, condition_of, with_condition
from kubekit.apimachinery.times import format_time, parse_time
from kubeling.controller.metadata import name_of
from kubeling.controller.workloads.deployment.sizes import count, min_available, size_of

_NO_DEADLINE = 2**31 - 1
_COMPLETE = "NewReplicaSetAvailable"
_TIMED_OUT = "ProgressDeadlineExceeded"
_PAUSED = "DeploymentPaused"


class Report:
    """The next status of a Deployment, built up over one sync."""

    def __init__(self, deployment: Deployment, now: float) -> None:
        self._deployment = deployment
        self._spec = deployment["spec"]
        self._now = now
        self._deadline = self._spec.get("progressDeadlineSeconds", _NO_DEADLINE)
        self._before = deployment.get("status", {})
        self.status: DeploymentStatus = clone(self._before)
        if self._deadline == _NO_DEADLINE:
            self._remove("Progressing")
        elif self._spec.get("paused") and self._progress_reason != _TIMED_OUT:
            self._progress("Unknown", _PAUSED, "Deployment is paused")
        elif self._progress_reason == _PAUSED:
            self._progress("Unknown", "DeploymentResumed", "Deployment is resumed")

    @property
    def is_complete(self) -> bool:
        counts = (self.status.get(field) for field in ("replicas", "updatedReplicas", "availableReplicas"))
        return all(number == self._spec["replicas"] for number in counts)

    @property
    def times_out_in(self) -> float | None:
        progress = self._condition("Progressing")
        if not progress or progress.get("reason") in (_COMPLETE, _TIMED_OUT, _PAUSED):
            return None
        since = progress.get("lastUpdateTime") or self._deployment["metadata"]["creationTimestamp"]
        # The time is stored without its fraction of a second.
        return parse_time(since) + 1 + self._deadline - self._now

    def created(self, new: ReplicaSet) -> None:
        self._progress(
            "True", "NewReplicaSetCreated", f'Created new replica set "{name_of(new)}"', renew=True
        )

    def could_not_create(self, message: str) -> None:
        self._progress("False", "ReplicaSetCreateError", message)

    def count(self, new: ReplicaSet | None, old: Sequence[ReplicaSet]) -> None:
        sets = [new, *old] if new else old
        available = sum(count(each, "availableReplicas") for each in sets)
        self.status |= {
            "observedGeneration": self._deployment["metadata"]["generation"],
            "replicas": sum(count(each, "replicas") for each in sets),
            "updatedReplicas": count(new, "replicas") if new else 0,
            "readyReplicas": sum(count(each, "readyReplicas") for each in sets),
            "availableReplicas": available,
            "unavailableReplicas": max(sum(map(size_of, sets)) - available, 0),
        }
        if available >= min_available(self._deployment):
            self._set("Available", "True", "MinimumReplicasAvailable", "Deployment has minimum availability.")
        else:
            message = "Deployment does not have minimum availability."
            self._set("Available", "False", "MinimumReplicasUnavailable", message)
        failure = next(filter(None, (condition_of(each, "ReplicaFailure") for each in sets)), None)
        if failure:
            self._set(
                "ReplicaFailure", failure["status"], failure.get("reason", ""), failure.get("message", "")
            )
        else:
            self._remove("ReplicaFailure")

    def judge_progress(self, new: ReplicaSet | None) -> None:
        """After `count`. A rollout that has once completed has no deadline any more."""
        if self._progress_reason == _COMPLETE and self.status["replicas"] == self.status["updatedReplicas"]:
            return
        subject = f'ReplicaSet "{name_of(new)}"' if new else f'Deployment "{name_of(self._deployment)}"'
        if self.is_complete:
            self._progress("True", _COMPLETE, f"{subject} has successfully progressed.")
        elif _has_moved(self._before, self.status):
            self._progress("True", "ReplicaSetUpdated", f"{subject} is progressing.", renew=True)
        elif new and not self._progress_reason:
            self._progress("True", "FoundNewReplicaSet", f'Found new replica set "{name_of(new)}"')
        elif (left := self.times_out_in) is not None and left <= 0:
            self._progress("False", _TIMED_OUT, f"{subject} has timed out progressing.")

    @property
    def _progress_reason(self) -> str:
        return self._condition("Progressing").get("reason", "")

    def _condition(self, condition_type: str) -> DeploymentCondition:
        return cast(DeploymentCondition, condition_of({"status": self.status}, condition_type) or {})

    def _progress(self, status: str, reason: str, message: str, *, renew: bool = False) -> None:
        if self._deadline != _NO_DEADLINE:
            self._set("Progressing", status, reason, message, renew=renew)

    def _set(self, kind: str, status: str, reason: str, message: str, *, renew: bool = False) -> None:
        old = self._condition(kind)
        now = format_time(self._now)
        if renew or (old.get("status"), old.get("reason", "")) != (status, reason):
            new: DeploymentCondition = {"type": kind, "status": status, "reason": reason, "message": message}
            new["lastUpdateTime"] = now
            *_, new = with_condition([old] if old else [], new, now)
            self._remove(kind)
            self.status["conditions"].append(new)

    def _remove(self, kind: str) -> None:
        self.status["conditions"] = [
            each for each in self.status.get("conditions", ()) if each["type"] != kind
        ]


def _has_moved(before: DeploymentStatus, after: DeploymentStatus) -> bool:
    def marks(status: DeploymentStatus) -> tuple[int, ...]:
        updated = status.get("updatedReplicas", 0)
        outdated = status.get("replicas", 0) - updated
        return updated, -outdated, status.get("readyReplicas", 0), status.get("availableReplicas", 0)

    return any(now > then for now, then in zip(marks(after), marks(before), strict=True))
