"""CronJobs: a Job at each time of a schedule. The Job is named after its time, so none is made twice."""

from kubekit.api.batch_v1 import CronJob, CronJobStatus, Job
from kubekit.api.resources import CRON_JOBS, JOBS
from kubekit.apimachinery import clock
from kubekit.apimachinery.errors import ApiError
from kubekit.apimachinery.objects import (
    clone,
    controller_reference,
    has_condition,
    is_terminating,
)
from kubekit.apimachinery.times import format_time, parse_time
from kubekit.component_helpers.cron import Schedule
from kubekit.controller import Context, Controller
from kubekit.controller.controller import in_dying_namespace
from kubekit.controller.rules import RECORD_EVENTS
from kubeling.controller.dependents import Dependents
from kubeling.controller.metadata import delete, name_of, namespace_of, oldest_first, reference_to, uid_of
from kubeling.controller.workloads.job.outcome import ending_of

_MANY_MISSED_TIMES = 100


class CronJobController(Controller[CronJob]):
    rules = (
        "read update on cronjobs in batch",
        "read create delete patch update on jobs in batch",
        "update on cronjobs/status in batch",
        "update on cronjobs/finalizers in batch",
        "delete list watch on pods",
        RECORD_EVENTS,
    )

    def __init__(self, context: Context) -> None:
        super().__init__(context, CRON_JOBS)
        self._jobs = Dependents(self, JOBS)

    async def reconcile(self, cron: CronJob) -> None:
        jobs = oldest_first(self._jobs.of(cron))
        status = self._account_for(cron, jobs)
        try:
            for job in beyond_history_limits(cron, jobs):
                await self._delete(cron, job)
            if not cron["spec"].get("suspend") and not is_terminating(cron):
                await self._start_if_due(cron, status, jobs)
        finally:
            await self.write_status(cron, status)

    def _account_for(self, cron: CronJob, jobs: list[Job]) -> CronJobStatus:
        """Only the Jobs that we started are active: not those of `kubectl create job --from`."""
        status = clone(cron.get("status", {}))
        by_uid = {uid_of(job): job for job in jobs}
        started = status.get("active", [])
        status["active"] = []
        for reference in started:
            name = reference.get("name", "")
            if (job := by_uid.get(reference.get("uid", ""))) is None:
                self.events.normal(cron, "MissingJob", f"Active job went missing: {name}")
            elif ending := ending_of(job):
                self.events.normal(
                    cron, "SawCompletedJob", f"Saw completed job: {name}, condition: {ending['type']}"
                )
            else:
                status["active"].append(reference)
        if completions := [time for job in jobs if (time := job.get("status", {}).get("completionTime"))]:
            status["lastSuccessfulTime"] = max(*completions, status.get("lastSuccessfulTime", ""))
        return status

    async def _start_if_due(self, cron: CronJob, status: CronJobStatus, jobs: list[Job]) -> None:
        spec = cron["spec"]
        now = clock.now()
        try:
            schedule = Schedule(spec["schedule"], spec.get("timeZone"))
        except ValueError as error:
            self.events.warning(cron, "UnparseableSchedule", f"unparseable schedule: {error}")
            return
        last = parse_time(status.get("lastScheduleTime") or cron["metadata"]["creationTimestamp"])
        if upcoming := schedule.next_after(now, last):
            self.revisit(cron, upcoming - now, punctual=True)
        due = schedule.latest_between(last, now)  # of several that were missed, only the last is made up for
        if due is None or now // 1 > due + spec.get("startingDeadlineSeconds", now):
            return
        earliest = max(last, now - spec.get("startingDeadlineSeconds", now))
        has_missed_some = schedule.next_after(earliest, last) != due
        if has_missed_some and schedule.has_more_than(_MANY_MISSED_TIMES, earliest, now):
            advice = "set or lower spec.startingDeadlineSeconds, or check the clocks"
            message = f"Over {_MANY_MISSED_TIMES} start times were missed: {advice}"
            self.events.warning(cron, "TooManyMissedTimes", message)
        if status["active"] and spec["concurrencyPolicy"] == "Forbid":
            message = "Not starting job because prior execution is running and concurrency policy is Forbid"
            self.events.normal(cron, "JobAlreadyActive", message)
            return
        wanted = job_for(cron, due)
        # It exists already if we were stopped before we could note it, or if the period is under a minute.
        job = next((job for job in jobs if name_of(job) == name_of(wanted)), None)
        if job is None:
            if spec["concurrencyPolicy"] == "Replace":
                running = {reference["uid"] for reference in status["active"]}
                for replaced in [job for job in jobs if uid_of(job) in running]:
                    await self._delete(cron, replaced)
                status["active"] = []
            job = await self._create(cron, wanted)
        if not ending_of(job) and all(reference["uid"] != uid_of(job) for reference in status["active"]):
            status["active"].append({**reference_to(JOBS, job), "apiVersion": JOBS.api_version})
        status["lastScheduleTime"] = format_time(due)

    async def _create(self, cron: CronJob, job: Job) -> Job:
        try:
            job = await self.client.create(JOBS, job)
        except ApiError as error:
            if not in_dying_namespace(error):
                self.events.warning(cron, "FailedCreate", f"Error creating job: {error}")
            raise
        self.events.normal(cron, "SuccessfulCreate", f"Created job {name_of(job)}")
        return job

    async def _delete(self, cron: CronJob, job: Job) -> None:
        if await delete(self.client, JOBS, job, propagation="Background"):
            self.events.normal(cron, "SuccessfulDelete", f"Deleted job {name_of(job)}")


def job_for(cron: CronJob, due: float) -> Job:
    template = cron["spec"]["jobTemplate"]
    scheduled = {"batch.kubernetes.io/cronjob-scheduled-timestamp": format_time(due)}
    return {
        "metadata": {
            "name": f"{name_of(cron)}-{int(due // 60)}",
            "namespace": namespace_of(cron),
            "labels": template.get("metadata", {}).get("labels", {}),
            "annotations": template.get("metadata", {}).get("annotations", {}) | scheduled,
            "ownerReferences": [controller_reference(CRON_JOBS, cron)],
        },
        "spec": template["spec"],
    }


def beyond_history_limits(cron: CronJob, jobs: list[Job]) -> list[Job]:
    excess: list[Job] = []
    spec = cron["spec"]
    limits = {
        "Complete": spec.get("successfulJobsHistoryLimit"),
        "Failed": spec.get("failedJobsHistoryLimit"),
    }
    for ending, limit in limits.items():
        ended = [job for job in jobs if has_condition(job, ending) and not is_terminating(job)]
        if limit is not None:
            excess += ended[: max(len(ended) - limit, 0)]
    return excess
