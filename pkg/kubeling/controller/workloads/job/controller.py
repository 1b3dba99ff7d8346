"""Carries out a Job's plan, and frees the pods that no Job is going to count."""

import contextlib

from kubekit.api.batch_v1 import Job
from kubekit.api.core_v1 import Pod
from kubekit.api.resources import JOBS, PODS
from kubekit.apimachinery import clock
from kubekit.apimachinery.errors import NotFound
from kubekit.apimachinery.objects import controller_of, has_condition, is_terminating, key_of
from kubekit.client.rest import STRATEGIC_PATCH, Client
from kubekit.controller import Context, Controller
from kubekit.controller.rules import RECORD_EVENTS
from kubeling.controller.batches import in_batches
from kubeling.controller.dependents import by_controller, controlled_by
from kubeling.controller.metadata import name_of, namespace_of, uid_of
from kubeling.controller.pods import OwnedPods
from kubeling.controller.workloads.job.failures import finished_at, has_failed
from kubeling.controller.workloads.job.outcome import ending_of, is_ours
from kubeling.controller.workloads.job.plan import plan_for
from kubeling.controller.workloads.job.tally import TRACKING, is_tracked

# Enough to reach the longest wait.
_FAILURES_REMEMBERED = 8


class JobController(Controller[Job]):
    rules = (
        "read patch update on jobs in batch",
        "update on jobs/status in batch",
        "update on jobs/finalizers in batch",
        "create delete list patch watch on pods",
        RECORD_EVENTS,
    )

    def __init__(self, context: Context) -> None:
        super().__init__(context, JOBS)
        self._pods = OwnedPods(self)
        # By Job, then by pod uid: the latest failures, which delay a retry even when their pods are gone.
        self._failure_times: dict[str, dict[str, float]] = {}

    def concerns(self, old: Job | None, new: Job | None) -> bool:
        if old and (not new or ending_of(new)):
            self._failure_times.pop(key_of(old), None)
        return True

    async def reconcile(self, job: Job) -> None:
        if ending_of(job) or not is_ours(job):
            return
        failure_times = self._failure_times.setdefault(key_of(job), {})
        pods = await self._pods.claim(job)
        now = clock.now()
        failure_times |= {
            uid_of(pod): finished_at(pod) for pod in pods if is_tracked(pod) and has_failed(job, pod)
        }
        for oldest in list(failure_times)[:-_FAILURES_REMEMBERED]:
            del failure_times[oldest]
        plan = plan_for(job, pods, now, failure_times)
        next_alarm = min((alarm - now for alarm in plan.alarms if alarm > now), default=None)
        self.revisit(job, next_alarm, punctual=True)
        # The status first: a pod must be on record there before it may disappear.
        self._announce(job, await self.write_status(job, plan.status))
        await in_batches(lambda pod: _release(self.client, pod), list(filter(is_tracked, plan.release)))
        await self._pods.delete(job, plan.delete)
        await self._pods.create(job, plan.create)

    def _announce(self, before: Job, after: Job) -> None:
        if has_condition(before, "Suspended") != has_condition(after, "Suspended"):
            change = "Suspended" if has_condition(after, "Suspended") else "Resumed"
            self.events.normal(after, change, f"Job {change.lower()}")
        ending = ending_of(after)
        if ending and ending["type"] == "Complete":
            self.events.normal(after, "Completed", "Job completed")
        elif ending:
            self.events.warning(after, ending.get("reason", "Failed"), ending.get("message", ""))


class AbandonedPodController(Controller[Pod]):
    """Removes the tracking finalizer of a pod whose Job is gone, is going, or has finished."""

    rules = ("create delete list patch watch on pods",)

    def __init__(self, context: Context) -> None:
        super().__init__(context, PODS)
        owned = self.cache.index(by_controller)
        self._jobs = self.follow(
            JOBS,
            lambda job: map(key_of, filter(is_tracked, owned.get(controlled_by(job)))),
            only=_is_counting,
        )

    def concerns(self, old: Pod | None, new: Pod | None) -> bool:
        return new is not None and is_tracked(new)

    async def reconcile(self, pod: Pod) -> None:
        if not is_tracked(pod):
            return
        if (owner := controller_of(pod)) and owner["kind"] == JOBS.kind:
            job = self._jobs.get(namespace_of(pod), owner["name"])
            if not job or uid_of(job) != owner["uid"]:  # our cache may not have it yet
                job = await self.client.find(JOBS, namespace_of(pod), owner["name"])
            if job and uid_of(job) == owner["uid"] and _is_counting(job):
                return
        await _release(self.client, pod)


def _is_counting(job: Job) -> bool:
    return not is_ours(job) or not (ending_of(job) or is_terminating(job))


async def _release(client: Client, pod: Pod) -> None:
    patch = {"metadata": {"$deleteFromPrimitiveList/finalizers": [TRACKING]}}
    with contextlib.suppress(NotFound):
        await client.patch(PODS, namespace_of(pod), name_of(pod), patch, content_type=STRATEGIC_PATCH)
