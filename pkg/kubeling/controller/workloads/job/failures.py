"""When a Job's pod has failed, what the failure policy makes of it, and how long a retry waits."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from kubekit.api.batch_v1 import Job, PodFailurePolicyRule
from kubekit.api.core_v1 import ContainerStatus, Pod
from kubekit.apimachinery.backoff import Backoff
from kubekit.apimachinery.objects import has_condition, is_terminating, key_of
from kubekit.apimachinery.times import parse_time
from kubeling.controller.metadata import uid_of

RETRY = Backoff(first=10, longest=600)


class Verdict(NamedTuple):
    action: str = "Count"  # or Ignore, FailIndex, FailJob
    message: str = ""


def phase_of(pod: Pod) -> str:
    return pod.get("status", {}).get("phase", "Pending")


def waits_for_termination(job: Job) -> bool:
    """Whether a pod that is being deleted is replaced only once it has stopped."""
    return job["spec"].get("podReplacementPolicy") == "Failed" or "podFailurePolicy" in job["spec"]


def has_failed(job: Job, pod: Pod) -> bool:
    given_up = is_terminating(pod) and phase_of(pod) != "Succeeded" and not waits_for_termination(job)
    return given_up or phase_of(pod) == "Failed"


def verdict_on(job: Job, pod: Pod) -> Verdict:
    """The first rule that matches decides."""
    for number, rule in enumerate(job.get("spec", {}).get("podFailurePolicy", {}).get("rules") or ()):
        if cause := _match(rule, pod):
            return Verdict(rule["action"], f"{cause} matching {rule['action']} rule at index {number}")
    return Verdict()


def _match(rule: PodFailurePolicyRule, pod: Pod) -> str | None:
    if codes := rule.get("onExitCodes"):
        for container in _container_statuses(pod):
            code = container.get("state", {}).get("terminated", {}).get("exitCode")
            name = container["name"]
            listed = code in codes["values"]
            if code and codes.get("containerName", name) == name and listed == (codes["operator"] == "In"):
                return f"Container {name} for pod {key_of(pod)} failed with exit code {code}"
    for pattern in rule.get("onPodConditions") or ():
        if has_condition(pod, pattern["type"], pattern.get("status") or "True"):
            return f"Pod {key_of(pod)} has condition {pattern['type']}"
    return None


def restarts_exhausted(job: Job, pods: Iterable[Pod]) -> bool:
    """With `restartPolicy: OnFailure` the kubelet does the retrying, and the restarts count."""
    if job["spec"]["template"]["spec"].get("restartPolicy") != "OnFailure":
        return False
    running = (pod for pod in pods if phase_of(pod) in ("Pending", "Running"))
    restarts = sum(container["restartCount"] for pod in running for container in _container_statuses(pod))
    return restarts >= max(job["spec"]["backoffLimit"], 1)


def finished_at(pod: Pod) -> float:
    times = [
        container.get("state", {}).get("terminated", {}).get("finishedAt") or ""
        for container in _container_statuses(pod)
    ]
    if times and all(times):
        return parse_time(max(times))
    metadata = pod["metadata"]
    if is_terminating(pod):
        return parse_time(metadata["deletionTimestamp"]) - metadata.get("deletionGracePeriodSeconds", 0)
    return parse_time(metadata["creationTimestamp"])


def retry_time(pods: Sequence[Pod], remembered: Mapping[str, float]) -> float:
    """Each failure since the last success doubles the wait. `remembered` has failed pods that may be gone."""
    failed = {
        uid_of(pod): finished_at(pod) for pod in pods if phase_of(pod) == "Failed" and not is_terminating(pod)
    }
    last_success = max((finished_at(pod) for pod in pods if phase_of(pod) == "Succeeded"), default=0)
    failures = [time for time in {**failed, **remembered}.values() if time > last_success]
    return max(failures) + RETRY.delay_after(len(failures)) if failures else 0


def _container_statuses(pod: Pod) -> list[ContainerStatus]:
    status = pod.get("status", {})
    return [*status.get("containerStatuses", ()), *status.get("initContainerStatuses", ())]
