"""The kinds that make pods from a template, and those that scale or protect them."""

import re

from kubekit.apimachinery import names
from kubekit.apimachinery.field_errors import Errors, forbidden, invalid, required, unsupported
from kubekit.apimachinery.objects import Object, dig, labels_of
from kubekit.apimachinery.selectors import Selector
from kubekit.component_helpers.cron import Schedule, zone_named
from kubeling.validation.common import (
    Check,
    all_of,
    between,
    choice,
    count_or_percent,
    count_or_share,
    fields,
    non_negative,
    positive,
)

_ZERO = (0, "0%")
_LONGEST_CRON_JOB_NAME = 52  # a Job's name adds 11 characters, and must fit in a label
_INTERVAL = re.compile(r"[0-9]{1,10}(?:-[0-9]{1,10})?")
_METRIC_SOURCES = {
    "Object": "object",
    "Pods": "pods",
    "Resource": "resource",
    "ContainerResource": "containerResource",
    "External": "external",
}

_counts = fields(replicas=non_negative, minReadySeconds=non_negative, revisionHistoryLimit=non_negative)


def _selects_template(selector: Selector, spec: Object, path: str) -> Errors:
    labels = labels_of(spec["template"])
    if not selector.matches(labels):
        yield invalid(
            f"{path}.template.metadata.labels", labels, "`selector` does not match template `labels`"
        )


def _runs_forever(spec: Object, path: str) -> Errors:
    pod = spec["template"]["spec"]
    if pod["restartPolicy"] != "Always":
        yield unsupported(f"{path}.template.spec.restartPolicy", pod["restartPolicy"], ["Always"])
    if "activeDeadlineSeconds" in pod:
        yield forbidden(
            f"{path}.template.spec.activeDeadlineSeconds", "is not supported for pods that are kept running"
        )
    yield from _counts(spec, path)


def _replicated(spec: Object, path: str) -> Errors:
    if spec.get("selector") == {}:
        yield invalid(f"{path}.selector", {}, "empty selector is invalid")
    yield from _selects_template(Selector.from_api(spec.get("selector")), spec, path)
    yield from _runs_forever(spec, path)


def _replication_controller(spec: Object, path: str) -> Errors:
    yield from (required(f"{path}.{name}") for name in ("selector", "template") if name not in spec)
    if "template" in spec:
        yield from _selects_template(Selector.from_labels(spec.get("selector", {})), spec, path)
        yield from _runs_forever(spec, path)


def _deployment(spec: Object, path: str) -> Errors:
    deadline = spec["progressDeadlineSeconds"]
    if deadline <= spec.get("minReadySeconds", 0):
        yield invalid(f"{path}.progressDeadlineSeconds", deadline, "must be greater than minReadySeconds")
    if spec["strategy"]["type"] == "Recreate" and "rollingUpdate" in spec["strategy"]:
        yield forbidden(
            f"{path}.strategy.rollingUpdate", "may not be specified when strategy `type` is 'Recreate'"
        )


def _deployment_rollout(limits: Object, path: str) -> Errors:
    if limits.get("maxUnavailable") in _ZERO and limits.get("maxSurge") in _ZERO:
        yield invalid(f"{path}.maxUnavailable", limits["maxUnavailable"], "may not be 0 when `maxSurge` is 0")


def _daemon_rollout(limits: Object, path: str) -> Errors:
    surges, disrupts = (limits.get(name, 0) not in _ZERO for name in ("maxSurge", "maxUnavailable"))
    if surges and disrupts:
        yield invalid(
            f"{path}.maxSurge", limits["maxSurge"], "may not be set when maxUnavailable is non-zero"
        )
    elif not surges and not disrupts:
        yield required(f"{path}.maxUnavailable", "cannot be 0 when maxSurge is 0")


def _stateful_rollout(strategy: Object, path: str) -> Errors:
    if strategy["type"] == "OnDelete" and "rollingUpdate" in strategy:
        yield invalid(
            f"{path}.rollingUpdate",
            strategy["rollingUpdate"],
            "only allowed for updateStrategy 'RollingUpdate'",
        )


def _job_spec(spec: Object, path: str) -> Errors:
    policy, where = spec["template"]["spec"]["restartPolicy"], f"{path}.template.spec.restartPolicy"
    if policy == "Always":
        yield required(where, 'valid values: "OnFailure", "Never"')
    elif policy != "Never" and "podFailurePolicy" in spec:
        yield invalid(where, policy, 'only "Never" is supported when podFailurePolicy is specified')
    if spec.get("completionMode") == "Indexed":
        if "completions" not in spec:
            yield required(f"{path}.completions", "when completion mode is Indexed")
    else:
        for name in sorted(spec.keys() & {"backoffLimitPerIndex", "maxFailedIndexes", "successPolicy"}):
            yield invalid(f"{path}.{name}", spec[name], "requires indexed completion mode")
    if "maxFailedIndexes" in spec and "backoffLimitPerIndex" not in spec:
        yield required(f"{path}.backoffLimitPerIndex", "when maxFailedIndexes is specified")
    if "podFailurePolicy" in spec and spec.get("podReplacementPolicy", "Failed") != "Failed":
        yield unsupported(f"{path}.podReplacementPolicy", spec["podReplacementPolicy"], ["Failed"])


def _job_policies(spec: Object, path: str) -> Errors:
    for index, rule in enumerate(dig(spec, "podFailurePolicy", "rules") or ()):
        if rule["action"] == "FailIndex" and "backoffLimitPerIndex" not in spec:
            where = f"{path}.podFailurePolicy.rules[{index}].action"
            yield invalid(where, rule["action"], "requires the backoffLimitPerIndex to be set")
    completions = spec.get("completions", 0)
    for index, rule in enumerate(dig(spec, "successPolicy", "rules") or ()):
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


def _manager(name: str) -> str | None:
    domain, _, rest = name.partition("/")
    fits = rest and len(name) <= 63 and not names.dns_subdomain(domain)
    return None if fits else 'must be a domain-prefixed path of at most 63 bytes, such as "acme.io/foo"'


def _job(job: Object, _: str) -> Errors:
    spec, uid = job["spec"], job["metadata"].get("uid")
    if "selector" not in spec:
        yield required("spec.selector")
        return
    selector = Selector.from_api(spec["selector"])
    yield from _selects_template(selector, spec, "spec")
    generated = dict.fromkeys(("controller-uid", "batch.kubernetes.io/controller-uid"), uid)
    generated |= dict.fromkeys(("job-name", "batch.kubernetes.io/job-name"), job["metadata"].get("name"))
    if not spec["manualSelector"] and not selector.matches(generated):
        yield invalid("spec.selector", spec["selector"], "`selector` not auto-generated")


def _failure_rule(rule: Object, path: str) -> Errors:
    if ("onExitCodes" in rule) == bool(rule.get("onPodConditions")):
        yield invalid(path, rule, "specifying exactly one of OnExitCodes and OnPodConditions is required")


def _exit_codes(requirement: Object, path: str) -> Errors:
    codes = requirement["values"] or []
    if requirement["operator"] == "In" and 0 in codes:
        yield invalid(f"{path}.values[{codes.index(0)}]", 0, "must not be 0 for the In operator")
    if codes != sorted(set(codes)):
        yield invalid(f"{path}.values", codes, "must be ordered, without duplicates")


def _schedule(text: str) -> str | None:
    if "TZ" in text:
        return "cannot use TZ or CRON_TZ in schedule, use timeZone field instead"
    try:
        Schedule(text)
    except ValueError as error:
        return str(error)
    return None


def _time_zone(name: str) -> str | None:
    try:
        zone_named(name)
    except ValueError as error:
        return str(error)
    return None


def _cron_job(cron_job: Object, _: str) -> Errors:
    if len(name := cron_job["metadata"].get("name", "")) > _LONGEST_CRON_JOB_NAME:
        yield invalid("metadata.name", name, f"must be no more than {_LONGEST_CRON_JOB_NAME} characters")
    if cron_job["spec"].get("timeZone") == "":
        yield invalid("spec.timeZone", "", "must not be empty")
    job = cron_job["spec"]["jobTemplate"]["spec"]
    if "selector" in job:
        yield invalid("spec.jobTemplate.spec.selector", job["selector"], "`selector` will be auto-generated")
    if job.get("manualSelector"):
        yield unsupported("spec.jobTemplate.spec.manualSelector", True, ["nil", "false"])


def _autoscaler(spec: Object, path: str) -> Errors:
    if spec["maxReplicas"] < spec["minReplicas"]:
        yield invalid(
            f"{path}.maxReplicas", spec["maxReplicas"], "must be greater than or equal to `minReplicas`"
        )


def _metric(metric: Object, path: str) -> Errors:
    wanted = _METRIC_SOURCES.get(metric["type"])
    if wanted and wanted not in metric:
        yield required(f"{path}.{wanted}", "must populate information for the given metric source")
    for name in sorted(metric.keys() - {"type", wanted}) if wanted else ():
        yield forbidden(f"{path}.{name}", "must populate the given metric source only")


def _metric_target(target: Object, path: str) -> Errors:
    if target.keys() == {"type"}:
        yield required(
            f"{path}.averageUtilization", "must set either a target raw value or a target utilization"
        )


def _budget(spec: Object, path: str) -> Errors:
    if "minAvailable" in spec and "maxUnavailable" in spec:
        yield invalid(path, spec, "minAvailable and maxUnavailable cannot be both set")


_JOB_COUNTS = (
    "parallelism",
    "completions",
    "activeDeadlineSeconds",
    "backoffLimit",
    "ttlSecondsAfterFinished",
    "backoffLimitPerIndex",
    "maxFailedIndexes",
)
_autoscaler_bounds = all_of(
    _autoscaler, fields(minReplicas=positive, maxReplicas=positive, targetCPUUtilizationPercentage=positive)
)

CHECKS: dict[str, Check] = {
    "core.v1.ReplicationControllerSpec": _replication_controller,
    "apps.v1.ReplicaSetSpec": _replicated,
    "apps.v1.DeploymentSpec": all_of(_replicated, _deployment),
    "apps.v1.RollingUpdateDeployment": all_of(
        _deployment_rollout, fields(maxUnavailable=count_or_share, maxSurge=count_or_percent)
    ),
    "apps.v1.DaemonSetSpec": _replicated,
    "apps.v1.RollingUpdateDaemonSet": all_of(
        _daemon_rollout, fields(maxUnavailable=count_or_share, maxSurge=count_or_share)
    ),
    "apps.v1.StatefulSetSpec": all_of(_replicated, fields(serviceName=names.dns_label)),
    "apps.v1.StatefulSetUpdateStrategy": _stateful_rollout,
    "apps.v1.RollingUpdateStatefulSetStrategy": fields(partition=non_negative, maxUnavailable=count_or_share),
    "apps.v1.StatefulSetOrdinals": fields(start=non_negative),
    "apps.v1.StatefulSetPersistentVolumeClaimRetentionPolicy": all_of(
        choice("whenDeleted", "Retain", "Delete"), choice("whenScaled", "Retain", "Delete")
    ),
    "apps.v1.ControllerRevision": fields(revision=non_negative),
    "batch.v1.Job": _job,
    "batch.v1.JobSpec": all_of(
        _job_spec, _job_policies, fields(managedBy=_manager, **dict.fromkeys(_JOB_COUNTS, non_negative))
    ),
    "batch.v1.PodFailurePolicyRule": _failure_rule,
    "batch.v1.PodFailurePolicyOnExitCodesRequirement": _exit_codes,
    "batch.v1.CronJob": _cron_job,
    "batch.v1.CronJobSpec": fields(
        schedule=_schedule,
        timeZone=_time_zone,
        startingDeadlineSeconds=non_negative,
        successfulJobsHistoryLimit=non_negative,
        failedJobsHistoryLimit=non_negative,
    ),
    "autoscaling.v1.HorizontalPodAutoscalerSpec": _autoscaler_bounds,
    "autoscaling.v2.HorizontalPodAutoscalerSpec": _autoscaler_bounds,
    "autoscaling.v2.MetricSpec": all_of(_metric, choice("type", *_METRIC_SOURCES)),
    "autoscaling.v2.MetricTarget": all_of(
        _metric_target,
        choice("type", "Utilization", "Value", "AverageValue"),
        fields(averageUtilization=positive),
    ),
    "autoscaling.v2.HPAScalingRules": all_of(
        choice("selectPolicy", "Max", "Min", "Disabled"), fields(stabilizationWindowSeconds=between(0, 3600))
    ),
    "autoscaling.v2.HPAScalingPolicy": all_of(
        choice("type", "Pods", "Percent"), fields(value=positive, periodSeconds=between(1, 1800))
    ),
    "policy.v1.PodDisruptionBudgetSpec": all_of(
        _budget, fields(minAvailable=count_or_share, maxUnavailable=count_or_share)
    ),
}
