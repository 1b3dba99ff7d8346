"""Jobs and CronJobs."""

from collections.abc import Callable
from typing import Any

from kubekit.api.batch_v1 import Job, JobSpec, PodFailurePolicyOnPodConditionsPattern
from kubekit.api.resources import CRON_JOBS, JOBS
from kubekit.apimachinery import clock
from kubekit.apimachinery.field_errors import Errors, immutable
from kubekit.apimachinery.objects import Object, clone, dig, has_condition, is_terminating, labels_of
from kubekit.apimachinery.times import format_age, parse_time
from kubekit.apiserver.admission import Write
from kubekit.apiserver.endpoints.tables import AGE, NAME, NONE, age_of, text_column
from kubekit.apiserver.registry.strategy import Column, Strategy, immutable_paths, spec_of, text_at
from kubekit.component_helpers.pod_defaults import constants
from kubeling.controlplane.context import ControlPlane, Strategies
from kubeling.controlplane.kinds.apps import (
    COUNTING_STATUS,
    SELECTOR_COLUMN,
    TEMPLATE_COLUMNS,
    selector_text,
    template_columns,
)

UID_LABEL = "batch.kubernetes.io/controller-uid"
_FIXED_FIELDS = (
    "selector",
    "completionMode",
    "podFailurePolicy",
    "backoffLimitPerIndex",
    "managedBy",
    "successPolicy",
)


def _default_job(job: Job) -> None:
    spec = job["spec"]
    if "parallelism" not in spec:
        spec.setdefault("completions", 1)
    constants(
        parallelism=1,
        backoffLimit=2**31 - 1 if "backoffLimitPerIndex" in spec else 6,
        completionMode="NonIndexed",
        suspend=False,
        manualSelector=False,
        podReplacementPolicy="Failed" if "podFailurePolicy" in spec else "TerminatingOrFailed",
    )(spec)
    if labels := labels_of(spec["template"]):
        job["metadata"].setdefault("labels", dict(labels))


def _default_condition_pattern(pattern: PodFailurePolicyOnPodConditionsPattern) -> None:
    pattern["status"] = pattern.get("status") or "True"


DEFAULTS: dict[str, Callable[[Any], None]] = {
    "batch.v1.Job": _default_job,
    "batch.v1.PodFailurePolicyOnPodConditionsPattern": _default_condition_pattern,
    "batch.v1.CronJobSpec": constants(
        concurrencyPolicy="Allow", suspend=False, successfulJobsHistoryLimit=3, failedJobsHistoryLimit=1
    ),
}


def _generate_selector(write: Write) -> None:
    """Ties the pods to this very Job, and not to an earlier one of the same name."""
    job: Job = write.new
    spec, uid = job["spec"], job["metadata"]["uid"]
    if write.old or spec["manualSelector"]:
        return
    template = spec["template"]["metadata"]
    borrowed = labels_of(job) == template.get("labels", {})
    generated = {
        UID_LABEL: uid,
        "batch.kubernetes.io/job-name": write.name,
        "controller-uid": uid,
        "job-name": write.name,
    }
    template["labels"] = generated | template.get("labels", {})
    if spec.get("selector") is None:
        spec["selector"] = {}
    spec["selector"].setdefault("matchLabels", {}).setdefault(UID_LABEL, uid)
    if borrowed:
        job["metadata"]["labels"] = dict(template["labels"])


def _validate_job_update(job: Job, previous: Job) -> Errors:
    new, old = job["spec"], previous["spec"]
    yield from immutable_paths(*(f"spec.{name}" for name in _FIXED_FIELDS))(job, previous)
    elastic = new["completionMode"] == "Indexed" and new.get("completions") == new["parallelism"]
    if new.get("completions") != old.get("completions") and not elastic:
        yield immutable("spec.completions", new.get("completions"))
    never_started = old["suspend"] and "startTime" not in previous["status"]
    if new["template"] != old["template"] and not (never_started and _unplaced(new) == _unplaced(old)):
        yield immutable("spec.template", new["template"])


def _unplaced(spec: JobSpec) -> Object:
    """The pod spec without what a queueing system may change before the Job first runs."""
    pod: Object = clone(dict(spec["template"]["spec"]))
    pod.setdefault("affinity", {}).pop("nodeAffinity", None)
    return pod | dict.fromkeys(("nodeSelector", "tolerations", "schedulingGates"))


def _job_status(job: Job) -> str:
    words = [name for name in ("Complete", "Failed") if has_condition(job, name)]
    words += ["Terminating"] if is_terminating(job) else []
    words += [
        name for name in ("Suspended", "FailureTarget", "SuccessCriteriaMet") if has_condition(job, name)
    ]
    return words[0] if words else "Running"


def _completions(job: Job) -> str:
    spec, succeeded = job["spec"], job["status"].get("succeeded", 0)
    if "completions" in spec:
        return f"{succeeded}/{spec['completions']}"
    return f"{succeeded}/1 of {spec['parallelism']}" if spec["parallelism"] > 1 else f"{succeeded}/1"


def _duration(job: Job) -> str:
    start, end = job["status"].get("startTime"), job["status"].get("completionTime")
    return format_age((parse_time(end) if end else clock.now()) - parse_time(start)) if start else ""


def _last_schedule(cron_job: Object) -> str:
    last = cron_job["status"].get("lastScheduleTime")
    return age_of(last) if last else NONE


def strategies(_: ControlPlane) -> Strategies:
    job_spec = ("spec", "jobTemplate", "spec")
    return {
        JOBS: Strategy(
            prepare=_generate_selector,
            validate_update=_validate_job_update,
            generation_of=spec_of,
            orphans_by_default=True,
            parts=COUNTING_STATUS,
            selectable={"status.successful": text_at("status.succeeded", "0")},
            columns=[
                NAME,
                Column("Status", _job_status),
                Column("Completions", _completions),
                Column("Duration", _duration),
                AGE,
                *TEMPLATE_COLUMNS,
                SELECTOR_COLUMN,
            ],
        ),
        CRON_JOBS: Strategy(
            generation_of=spec_of,
            columns=[
                NAME,
                text_column("Schedule", "spec.schedule"),
                text_column("Timezone", "spec.timeZone", NONE),
                Column("Suspend", lambda obj: str(obj["spec"]["suspend"]), "boolean"),
                Column("Active", lambda obj: len(obj["status"].get("active", ())), "integer"),
                Column("Last Schedule", _last_schedule),
                AGE,
                *template_columns(*job_spec, "template"),
                Column(
                    "Selector", lambda obj: selector_text(dig(obj, *job_spec, "selector")) or NONE, wide=True
                ),
            ],
        ),
    }
