"""Jobs: pods that run until enough of them have succeeded."""

import re

from kubekit.api.batch_v1 import (
    Job,
    JobSpec,
    PodFailurePolicyOnExitCodesRequirement,
    PodFailurePolicyOnPodConditionsPattern,
    PodFailurePolicyRule,
)
from kubekit.api.resources import JOBS
from kubekit.apimachinery import clock, names
from kubekit.apimachinery.field_errors import Errors, immutable, invalid, required, unsupported
from kubekit.apimachinery.objects import Object, clone, has_condition, is_terminating, labels_of
from kubekit.apimachinery.selectors import Selector
from kubekit.apimachinery.times import format_age, parse_time
from kubekit.apiserver.admission import Write
from kubekit.apiserver.endpoints.tables import AGE, NAME
from kubekit.apiserver.registry.strategy import Column, Strategy, immutable_paths, spec_of, text_at
from kubekit.component_helpers.pod_defaults import constants
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies
from kubeling.controlplane.kinds.common.workloads import (
    COUNTING_STATUS,
    SELECTOR_COLUMN,
    TEMPLATE_COLUMNS,
    check_selects_template,
)
from kubeling.validation.common import all_of, fields, non_negative

UID_LABEL = "batch.kubernetes.io/controller-uid"
_FIXED_FIELDS = (
    "selector",
    "completionMode",
    "podFailurePolicy",
    "backoffLimitPerIndex",
    "managedBy",
    "successPolicy",
)
_INTERVAL = re.compile(r"[0-9]{1,10}(?:-[0-9]{1,10})?")
_JOB_COUNTS = (
    "parallelism",
    "completions",
    "activeDeadlineSeconds",
    "backoffLimit",
    "ttlSecondsAfterFinished",
    "backoffLimitPerIndex",
    "maxFailedIndexes",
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


def _check_job_spec(spec: JobSpec, path: str) -> Errors:
    policy = spec["template"]["spec"]["restartPolicy"]
    where = f"{path}.template.spec.restartPolicy"
    if policy == "Always":
        yield required(where, 'valid values: "OnFailure", "Never"')
    elif policy != "Never" and "podFailurePolicy" in spec:
        yield invalid(where, policy, 'only "Never" is supported when podFailurePolicy is specified')
    if spec.get("completionMode") == "Indexed":
        if "completions" not in spec:
            yield required(f"{path}.completions", "when completion mode is Indexed")
    else:
        for name in sorted(spec.keys() & {"backoffLimitPerIndex", "maxFailedIndexes", "successPolicy"}):
            yield invalid(f"{path}.{name}", spec.get(name), "requires indexed completion mode")
    if "maxFailedIndexes" in spec and "backoffLimitPerIndex" not in spec:
        yield required(f"{path}.backoffLimitPerIndex", "when maxFailedIndexes is specified")
    if "podFailurePolicy" in spec and spec.get("podReplacementPolicy", "Failed") != "Failed":
        yield unsupported(f"{path}.podReplacementPolicy", spec["podReplacementPolicy"], ["Failed"])


def _check_failure_policy(spec: JobSpec, path: str) -> Errors:
    for index, rule in enumerate(spec.get("podFailurePolicy", {}).get("rules") or ()):
        if rule["action"] == "FailIndex" and "backoffLimitPerIndex" not in spec:
            where = f"{path}.podFailurePolicy.rules[{index}].action"
            yield invalid(where, rule["action"], "requires the backoffLimitPerIndex to be set")


def _check_success_policy(spec: JobSpec, path: str) -> Errors:
    completions = spec.get("completions", 0)
    for index, rule in enumerate(spec.get("successPolicy", {}).get("rules") or ()):
        where = f"{path}.successPolicy.rules[{index}]"
        if not rule:
            yield required(where, "at least one of succeededCount or succeededIndexes must be specified")
        if "succeededIndexes" in rule and not _are_indexes(rule["succeededIndexes"], completions):
            detail = "must be ascending indexes below completions, such as 0,2-4"
            yield invalid(f"{where}.succeededIndexes", rule["succeededIndexes"], detail)
        if not 0 <= rule.get("succeededCount", 0) <= completions:
            yield invalid(f"{where}.succeededCount", rule["succeededCount"], "must be from 0 to completions")


def _are_indexes(text: str, completions: int) -> bool:
    if not all(_INTERVAL.fullmatch(part) for part in text.split(",")):
        return not text
    bounds = [*map(int, re.split("[,-]", text)), completions]
    return bounds == sorted(set(bounds))


def _manager_form(name: str) -> str | None:
    domain, _, rest = name.partition("/")
    fits = rest and len(name) <= 63 and not names.dns_subdomain(domain)
    return None if fits else 'must be a domain-prefixed path of at most 63 bytes, such as "acme.io/foo"'


def _check_job(job: Job, _: str) -> Errors:
    spec = job["spec"]
    uid = job["metadata"].get("uid", "")
    if "selector" not in spec:
        yield required("spec.selector")
        return
    selector = Selector.from_api(spec["selector"])
    yield from check_selects_template(selector, spec, "spec")
    generated = dict.fromkeys(("controller-uid", "batch.kubernetes.io/controller-uid"), uid)
    generated |= dict.fromkeys(("job-name", "batch.kubernetes.io/job-name"), job["metadata"].get("name", ""))
    if not spec["manualSelector"] and not selector.matches(generated):
        yield invalid("spec.selector", spec["selector"], "`selector` not auto-generated")


def _check_failure_rule(rule: PodFailurePolicyRule, path: str) -> Errors:
    if ("onExitCodes" in rule) == bool(rule.get("onPodConditions")):
        yield invalid(path, rule, "specifying exactly one of OnExitCodes and OnPodConditions is required")


def _check_exit_codes(requirement: PodFailurePolicyOnExitCodesRequirement, path: str) -> Errors:
    codes = requirement["values"] or []
    if requirement["operator"] == "In" and 0 in codes:
        yield invalid(f"{path}.values[{codes.index(0)}]", 0, "must not be 0 for the In operator")
    if codes != sorted(set(codes)):
        yield invalid(f"{path}.values", codes, "must be ordered, without duplicates")


def _generate_selector(write: Write) -> None:
    """Ties the pods to this very Job, and not to an earlier one of the same name."""
    job: Job = write.new
    spec = job["spec"]
    uid = job["metadata"]["uid"]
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
        "batch.v1.JobSpec": all_of(
            _check_job_spec,
            _check_failure_policy,
            _check_success_policy,
            fields(managedBy=_manager_form, **dict.fromkeys(_JOB_COUNTS, non_negative)),
        ),
        "batch.v1.PodFailurePolicyRule": _check_failure_rule,
        "batch.v1.PodFailurePolicyOnExitCodesRequirement": _check_exit_codes,
    },
)
