"""The rules of a Job's spec."""

import re

from kubekit.api.batch_v1 import (
    JobSpec,
    PodFailurePolicyOnExitCodesRequirement,
    PodFailurePolicyRule,
    SuccessPolicyRule,
)
from kubekit.api.core_v1 import PodSpec
from kubekit.apimachinery import names
from kubekit.apimachinery.field_errors import Errors, duplicate, invalid, required
from kubekit.component_helpers.pods import containers_of
from kubeling.validation.common import (
    at_most,
    at_most_bytes,
    between,
    domain_and_path,
    fields,
    holds,
    items_of,
    needs,
    non_negative,
    one_of,
    repeats,
)

_INTERVAL = re.compile(r"\+?([0-9]{1,10})(?:-\+?([0-9]{1,10}))?")
_MAX_RULES = 20
_MAX_EXIT_CODES = 255
# A Job's status lists indexes, and must stay small enough to be stored.
_MANY_INDEXES = 100_000
_MAX_LISTED_OF_MANY = 10_000
_COUNTS = (
    "parallelism",
    "completions",
    "activeDeadlineSeconds",
    "backoffLimit",
    "ttlSecondsAfterFinished",
    "backoffLimitPerIndex",
    "maxFailedIndexes",
)
_check_counts = fields(**dict.fromkeys(_COUNTS, non_negative))


def parse_indexes(text: str, completions: int) -> list[range] | None:
    """Reads such as `0,2-4`. None unless they ascend and lie below `completions`."""
    intervals: list[range] = []
    for part in text.split(",") if text else ():
        match = _INTERVAL.fullmatch(part)
        if not match:
            return None
        interval = range(int(match[1]), int(match[2] or match[1]) + 1)
        follows = not intervals or interval.start >= intervals[-1].stop
        if not follows or interval.stop > completions or (match[2] and len(interval) < 2):
            return None
        intervals.append(interval)
    return intervals


def check_job_spec(spec: JobSpec, path: str) -> Errors:
    yield from _check_counts(spec, path)
    yield from holds(domain_and_path, spec.get("managedBy"), f"{path}.managedBy")
    yield from holds(at_most_bytes(63), spec.get("managedBy"), f"{path}.managedBy")
    policy = spec["template"]["spec"]["restartPolicy"]
    where = f"{path}.template.spec.restartPolicy"
    if policy == "Always":
        yield required(where, 'valid values: "OnFailure", "Never"')
    elif policy != "Never" and "podFailurePolicy" in spec:
        yield invalid(where, policy, 'only "Never" is supported when podFailurePolicy is specified')
    if "maxFailedIndexes" in spec and "backoffLimitPerIndex" not in spec:
        yield required(f"{path}.backoffLimitPerIndex", "when maxFailedIndexes is specified")
    if spec.get("completionMode") == "Indexed":
        yield from _indexed(spec, path)
    else:
        is_known = spec.get("completionMode", "NonIndexed") == "NonIndexed"
        ruled_out = (
            {"backoffLimitPerIndex", "maxFailedIndexes", "successPolicy"} if is_known else {"successPolicy"}
        )
        for name in sorted(spec.keys() & ruled_out):
            yield invalid(f"{path}.{name}", spec.get(name), "requires indexed completion mode")
    replacements = ["Failed"] if "podFailurePolicy" in spec else ["Failed", "TerminatingOrFailed"]
    yield from one_of(spec.get("podReplacementPolicy"), f"{path}.podReplacementPolicy", *replacements)
    if "podFailurePolicy" in spec:
        yield from at_most(_MAX_RULES, spec["podFailurePolicy"], "rules", f"{path}.podFailurePolicy")
        for rule, where in items_of(spec["podFailurePolicy"], "rules", f"{path}.podFailurePolicy"):
            yield from _failure_rule(rule, where, spec)


def _indexed(spec: JobSpec, path: str) -> Errors:
    completions = spec.get("completions")
    if completions is None:
        yield required(f"{path}.completions", "when completion mode is Indexed")
    has_many = (completions or 0) > _MANY_INDEXES and "backoffLimitPerIndex" in spec
    most = _MAX_LISTED_OF_MANY if has_many else _MANY_INDEXES
    if has_many and "maxFailedIndexes" not in spec:
        yield required(f"{path}.maxFailedIndexes", f"with more than {_MANY_INDEXES} completions")
    if spec.get("parallelism", 0) > most:
        yield invalid(f"{path}.parallelism", spec["parallelism"], f"must be at most {most}")
    most = min(most, most if completions is None else completions)
    if "maxFailedIndexes" in spec and spec["maxFailedIndexes"] > most:
        yield invalid(f"{path}.maxFailedIndexes", spec["maxFailedIndexes"], f"must be at most {most}")
    if "successPolicy" in spec:
        yield from needs(spec["successPolicy"], f"{path}.successPolicy", "rules")
        yield from at_most(_MAX_RULES, spec["successPolicy"], "rules", f"{path}.successPolicy")
        for rule, where in items_of(spec["successPolicy"], "rules", f"{path}.successPolicy"):
            yield from _success_rule(rule, where, completions or 0)


def _success_rule(rule: SuccessPolicyRule, path: str, completions: int) -> Errors:
    if not rule:
        yield required(path, "at least one of succeededCount or succeededIndexes must be specified")
    most = completions
    if "succeededIndexes" in rule:
        intervals = parse_indexes(rule["succeededIndexes"], completions)
        most = sum(map(len, intervals or ()))
        if intervals is None or len(rule["succeededIndexes"]) > 64 * 1024:
            detail = "must be ascending indexes below completions, such as 0,2-4"
            yield invalid(f"{path}.succeededIndexes", rule["succeededIndexes"], detail)
    yield from holds(between(0, most), rule.get("succeededCount"), f"{path}.succeededCount")


def _failure_rule(rule: PodFailurePolicyRule, path: str, spec: JobSpec) -> Errors:
    yield from one_of(rule["action"], f"{path}.action", "Count", "FailIndex", "FailJob", "Ignore")
    if rule["action"] == "FailIndex" and "backoffLimitPerIndex" not in spec:
        yield invalid(f"{path}.action", rule["action"], "requires the backoffLimitPerIndex to be set")
    if ("onExitCodes" in rule) == bool(rule.get("onPodConditions")):
        yield invalid(path, rule, "specifying exactly one of OnExitCodes and OnPodConditions is required")
    if "onExitCodes" in rule:
        yield from _exit_codes(rule["onExitCodes"], f"{path}.onExitCodes", spec["template"]["spec"])
    yield from at_most(_MAX_RULES, rule, "onPodConditions", path)
    for pattern, where in items_of(rule, "onPodConditions", path):
        yield from holds(names.qualified_name, pattern["type"], f"{where}.type")
        yield from one_of(pattern["status"], f"{where}.status", "False", "True", "Unknown")


def _exit_codes(requirement: PodFailurePolicyOnExitCodesRequirement, path: str, pod: PodSpec) -> Errors:
    codes = requirement["values"] or []
    yield from one_of(requirement["operator"], f"{path}.operator", "In", "NotIn")
    name = requirement.get("containerName")
    if name is not None and all(name != container["name"] for container in containers_of(pod)):
        yield invalid(f"{path}.containerName", name, "must be one of the template's containers")
    yield from needs(requirement, path, "values")
    yield from at_most(_MAX_EXIT_CODES, requirement, "values", path)
    for code, where in items_of(requirement, "values", path):
        if code == 0 and requirement["operator"] == "In":
            yield invalid(where, 0, "must not be 0 for the In operator")
    for index, code in repeats(codes):
        yield duplicate(f"{path}.values[{index}]", code)
    if codes != sorted(codes):
        yield invalid(f"{path}.values", codes, "must be ordered")
