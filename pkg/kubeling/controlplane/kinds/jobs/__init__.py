"""Jobs: pods that run until enough of them have succeeded.

`spec.py` has the rules of a Job's spec, which a CronJob has too, and `status.py` those of its status.
"""

from kubekit.api.batch_v1 import (
    Job,
    JobSpec,
    PodFailurePolicyOnPodConditionsPattern,
)
from kubekit.api.resources import JOBS
from kubekit.apimachinery import clock, names
from kubekit.apimachinery.field_errors import Errors, immutable, invalid, required
from kubekit.apimachinery.objects import Object, clone, has_condition, is_terminating, labels_of
from kubekit.apimachinery.selectors import Selector
from kubekit.apimachinery.times import format_age, parse_time
from kubekit.apiserver.admission import Write
from kubekit.apiserver.endpoints.tables import AGE, NAME
from kubekit.apiserver.registry.checks import taking_over
from kubekit.apiserver.registry.strategy import (
    Column,
    Part,
    Strategy,
    immutable_paths,
    spec_of,
    take_status,
    text_at,
)
from kubekit.component_helpers.pod_defaults import constants
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies
from kubeling.controlplane.kinds.common.workloads import (
    SELECTOR_COLUMN,
    SWITCHED_OFF,
    TEMPLATE_COLUMNS,
    check_selects_template,
    name_and_template_warnings,
)
from kubeling.controlplane.kinds.jobs.spec import check_job_spec
from kubeling.controlplane.kinds.jobs.status import validate_status
from kubeling.validation.placement import check_selector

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
    if labels_of(spec["template"]):
        job["metadata"].setdefault("labels", spec["template"]["metadata"]["labels"])  # one and the same map


def _default_condition_pattern(pattern: PodFailurePolicyOnPodConditionsPattern) -> None:
    pattern["status"] = pattern.get("status") or "True"


def _check_job(job: Job, _: str) -> Errors:
    spec = job["spec"]
    if "selector" not in spec:
        yield required("spec.selector")
    elif not spec["manualSelector"]:
        yield from _check_generated_selector(job)
    faults = list(check_selector(spec.get("selector"), "spec.selector"))
    yield from faults
    if not faults:
        yield from check_selects_template(Selector.from_api(spec.get("selector")), spec, "spec")


def _generated_labels(job: Job) -> dict[str, str]:
    uid = job["metadata"]["uid"]
    name = job["metadata"].get("name", "")
    return {UID_LABEL: uid, "batch.kubernetes.io/job-name": name, "controller-uid": uid, "job-name": name}


def _validate_creation(job: Job) -> Errors:
    spec = job["spec"]
    name = job["metadata"].get("name", "")
    last_index = spec.get("completions", 0) - 1 if spec["completionMode"] == "Indexed" else -1
    if last_index >= 0 and names.dns_label(last := f"{name}-{last_index}"):
        yield invalid("metadata.name", name, f'its last pod would have the invalid host name "{last}"')


def _check_generated_selector(job: Job) -> Errors:
    spec = job["spec"]
    generated = _generated_labels(job)
    for key, value in generated.items():
        if (given := labels_of(spec["template"]).get(key)) != value:
            yield invalid(f"spec.template.metadata.labels[{key}]", given, f"must be '{value}'")
    if not any(check_selector(spec["selector"], "")) and not Selector.from_api(spec["selector"]).matches(
        generated
    ):
        yield invalid("spec.selector", spec["selector"], "`selector` not auto-generated")


def _generate_selector(write: Write) -> None:
    """Ties the pods to this very Job, and not to an earlier one of the same name."""
    job: Job = write.new
    spec = job["spec"]
    uid = job["metadata"]["uid"]
    if write.old or spec["manualSelector"]:
        return
    template = spec["template"]["metadata"]
    # A Job that was sent without labels has its template's. To try several names, it is copied.
    is_copy = "generateName" in job["metadata"] and labels_of(job) == template.get("labels")
    borrowed = is_copy or job["metadata"].get("labels") is template.get("labels")
    template["labels"] = _generated_labels(job) | template.get("labels", {})
    if spec.get("selector") is None:
        spec["selector"] = {}
    spec["selector"].setdefault("matchLabels", {}).setdefault(UID_LABEL, uid)
    if borrowed:
        job["metadata"]["labels"] = dict(template["labels"])


def _validate_job_update(job: Job, previous: Job) -> Errors:
    new = job["spec"]
    old = previous["spec"]
    yield from immutable_paths(*(f"spec.{name}" for name in _FIXED_FIELDS))(job, previous)
    elastic = new["completionMode"] == "Indexed" and new.get("completions") == new["parallelism"]
    if new.get("completions") != old.get("completions") and not elastic:
        yield immutable("spec.completions", new.get("completions"))
    never_started = old["suspend"] and "startTime" not in previous["status"]
    if new["template"] != old["template"] and not (never_started and _unplaced(new) == _unplaced(old)):
        yield immutable("spec.template", new["template"])


def _unplaced(spec: JobSpec) -> Object:
    """The template without what a queueing system may change before the Job first runs."""
    pod: Object = clone(dict(spec["template"]["spec"]))
    pod.setdefault("affinity", {}).pop("nodeAffinity", None)
    metadata = spec["template"]["metadata"] | dict.fromkeys(("labels", "annotations"))
    return pod | dict.fromkeys(("nodeSelector", "tolerations", "schedulingGates")) | {"metadata": metadata}


def _job_status(job: Job) -> str:
    words = [name for name in ("Complete", "Failed") if has_condition(job, name)]
    words += ["Terminating"] if is_terminating(job) else []
    words += [
        name for name in ("Suspended", "FailureTarget", "SuccessCriteriaMet") if has_condition(job, name)
    ]
    return words[0] if words else "Running"


def _completions(job: Job) -> str:
    spec = job["spec"]
    succeeded = job["status"].get("succeeded", 0)
    if "completions" in spec:
        return f"{succeeded}/{spec['completions']}"
    return f"{succeeded}/1 of {spec['parallelism']}" if spec["parallelism"] > 1 else f"{succeeded}/1"


def _duration(job: Job) -> str:
    start = job["status"].get("startTime")
    end = job["status"].get("completionTime")
    return format_age((parse_time(end) if end else clock.now()) - parse_time(start)) if start else ""


def _strategies(_: ControlPlane) -> Strategies:
    return {
        JOBS: Strategy(
            switched_off=SWITCHED_OFF,
            validate_creation=_validate_creation,
            warn=name_and_template_warnings,
            prepare=_generate_selector,
            validate_update=_validate_job_update,
            generation_of=spec_of,
            orphans_by_default=True,
            parts={"status": Part(take_status, validate_status)},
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
        )
    }


RULES = KindRules(
    _strategies,
    defaults={
        "batch.v1.Job": _default_job,
        "batch.v1.PodFailurePolicyOnPodConditionsPattern": _default_condition_pattern,
    },
    checks={
        "batch.v1.Job": _check_job,
        "batch.v1.JobSpec": taking_over(
            check_job_spec, "podFailurePolicy", "successPolicy", "podReplacementPolicy", "selector"
        ),
    },
)
