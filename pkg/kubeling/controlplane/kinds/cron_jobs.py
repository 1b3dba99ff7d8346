"""CronJobs: a Job on a schedule."""

from collections.abc import Iterator

from kubekit.api.batch_v1 import CronJob
from kubekit.api.resources import CRON_JOBS
from kubekit.apimachinery.field_errors import Errors, invalid, unsupported
from kubekit.apiserver.admission import Write
from kubekit.apiserver.endpoints.tables import AGE, NAME, NONE, age_of, text_column
from kubekit.apiserver.registry.strategy import Column, Part, Strategy, spec_of, take_status
from kubekit.component_helpers.cron import Schedule, zone_named
from kubekit.component_helpers.pod_defaults import constants
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies
from kubeling.controlplane.kinds.common.pod_features import switched_off_in_pod
from kubeling.controlplane.kinds.common.workloads import (
    changes_spec,
    host_name_warnings,
    selector_text,
    template_columns,
)
from kubeling.validation.common import fields, non_negative
from kubeling.validation.warnings import pod_warnings

_LONGEST_CRON_JOB_NAME = 52  # a Job's name adds 11 characters, and must fit in a label


def _schedule_form(text: str) -> str | None:
    if "TZ" in text:
        return "cannot use TZ or CRON_TZ in schedule, use timeZone field instead"
    try:
        Schedule(text)
    except ValueError as error:
        return str(error)
    return None


def _time_zone_form(name: str) -> str | None:
    try:
        zone_named(name)
    except ValueError as error:
        return str(error)
    return None


def _check_cron_job(cron_job: CronJob, _: str) -> Errors:
    if len(name := cron_job["metadata"].get("name", "")) > _LONGEST_CRON_JOB_NAME:
        yield invalid("metadata.name", name, f"must be no more than {_LONGEST_CRON_JOB_NAME} characters")
    if cron_job["spec"].get("timeZone") == "":
        yield invalid("spec.timeZone", "", "must not be empty")
    job = cron_job["spec"]["jobTemplate"]["spec"]
    if "selector" in job:
        yield invalid("spec.jobTemplate.spec.selector", job["selector"], "`selector` will be auto-generated")
    if job.get("manualSelector"):
        yield unsupported("spec.jobTemplate.spec.manualSelector", True, ["nil", "false"])


def _warn(write: Write) -> Iterator[str]:
    if not write.old:
        yield from host_name_warnings(write.name)
    if changes_spec(write):
        yield from pod_warnings(
            write.new["spec"]["jobTemplate"]["spec"]["template"], "spec.jobTemplate.spec.template"
        )


def _last_schedule(cron_job: CronJob) -> str:
    last = cron_job["status"].get("lastScheduleTime")
    return age_of(last) if last else NONE


def _job_selector(cron_job: CronJob) -> str:
    return selector_text(cron_job["spec"]["jobTemplate"]["spec"].get("selector")) or NONE


def _strategies(_: ControlPlane) -> Strategies:
    return {
        CRON_JOBS: Strategy(
            rechecks_prefix=False,
            switched_off=switched_off_in_pod("spec.jobTemplate.spec.template.spec"),
            warn=_warn,
            generation_of=spec_of,
            parts={"status": Part(take_status, checks_metadata="generally")},
            columns=[
                NAME,
                text_column("Schedule", "spec.schedule"),
                text_column("Timezone", "spec.timeZone", NONE),
                Column("Suspend", lambda obj: str(obj["spec"]["suspend"]), "boolean"),
                Column("Active", lambda obj: len(obj["status"].get("active", ())), "integer"),
                Column("Last Schedule", _last_schedule),
                AGE,
                *template_columns("spec", "jobTemplate", "spec", "template"),
                Column("Selector", _job_selector, wide=True),
            ],
        )
    }


RULES = KindRules(
    _strategies,
    defaults={
        "batch.v1.CronJobSpec": constants(
            concurrencyPolicy="Allow", suspend=False, successfulJobsHistoryLimit=3, failedJobsHistoryLimit=1
        )
    },
    checks={
        "batch.v1.CronJob": _check_cron_job,
        "batch.v1.CronJobSpec": fields(
            schedule=_schedule_form,
            timeZone=_time_zone_form,
            startingDeadlineSeconds=non_negative,
            successfulJobsHistoryLimit=non_negative,
            failedJobsHistoryLimit=non_negative,
        ),
    },
)
