"""Deletes a finished Job, with its pods, once its `ttlSecondsAfterFinished` has run out."""

from kubekit.api.batch_v1 import Job
from kubekit.api.resources import JOBS
from kubekit.apimachinery import clock
from kubekit.apimachinery.objects import is_terminating
from kubekit.apimachinery.times import parse_time
from kubekit.controller import Context, Controller
from kubekit.controller.rules import RECORD_EVENTS
from kubeling.controller.metadata import delete
from kubeling.controller.workloads.job.outcome import ending_of


class FinishedJobController(Controller[Job]):
    rules = (
        "read delete on jobs in batch",
        RECORD_EVENTS,
    )

    def __init__(self, context: Context) -> None:
        super().__init__(context, JOBS)

    async def reconcile(self, job: Job) -> None:
        ttl = job["spec"].get("ttlSecondsAfterFinished")
        ending = ending_of(job)
        if ttl is None or not ending or not ending.get("lastTransitionTime") or is_terminating(job):
            return
        if (left := parse_time(ending["lastTransitionTime"]) + ttl - clock.now()) > 0:
            self.revisit(job, left, punctual=True)
        else:  # but not if someone has just extended it
            version = job["metadata"]["resourceVersion"]
            await delete(self.client, JOBS, job, propagation="Foreground", resource_version=version)
