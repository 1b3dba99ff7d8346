"""PodSecurity: a namespace's labels choose a standard to enforce on its pods, to warn about, or to audit."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from kubekit.api.resources import NAMESPACES, PODS
from kubekit.apimachinery.costly import compute
from kubekit.apimachinery.errors import Invalid
from kubekit.apimachinery.field_errors import Errors, invalid
from kubekit.apimachinery.objects import Object, dig, labels_of
from kubekit.apiserver.admission import Plugin, Write
from kubekit.apiserver.storage.entry import Entry, size_of
from kubekit.apiserver.storage.filter import Filter
from kubeling.controlplane.admission.pod_standards import LATEST, Violation, violations
from kubeling.controlplane.context import ControlPlane

_PREFIX = "pod-security.kubernetes.io/"
_MODES = ("enforce", "audit", "warn")
_LEVELS = ("privileged", "baseline", "restricted")
_VERSION = re.compile(r"latest|v1\.(0|[1-9][0-9]{0,8})")
_MAX_EXISTING_PODS = 3000
_WORKLOADS = (
    "replicationcontrollers",
    "replicasets.apps",
    "deployments.apps",
    "statefulsets.apps",
    "daemonsets.apps",
    "jobs.batch",
)
# By resource: where its pod is.
_TEMPLATES = {
    "pods": (),
    "podtemplates": ("template",),
    "cronjobs.batch": ("spec", "jobTemplate", "spec", "template"),
    **dict.fromkeys(_WORKLOADS, ("spec", "template")),
}


class _Standard(NamedTuple):
    level: str
    version: str

    @staticmethod
    def of(labels: Mapping[str, str], mode: str) -> "_Standard":
        """What is enforced is also warned about, unless the labels say otherwise."""
        inherited = (
            _Standard.of(labels, "enforce") if mode == "warn" and _PREFIX + mode not in labels else None
        )
        level, version = inherited or ("privileged", "latest")
        level = labels.get(_PREFIX + mode, level)
        version = labels.get(f"{_PREFIX}{mode}-version", version)
        return _Standard(
            level if level in _LEVELS else "restricted", version if _VERSION.fullmatch(version) else "latest"
        )

    def broken_by(self, pod: Object) -> list[Violation]:
        if self.level == "privileged":
            return []
        return violations(
            self.level, LATEST if self.version == "latest" else min(int(self.version[3:]), LATEST), pod
        )

    def complaint_about(self, pod: Object) -> str:
        found = ", ".join(f"{reason} ({detail})" for reason, detail in self.broken_by(pod))
        return found and f'PodSecurity "{self}": {found}'

    def __str__(self) -> str:
        return f"{self.level}:{self.version}"


def plugin(plane: ControlPlane) -> Plugin:
    namespaces = plane.api.mirror(NAMESPACES)

    async def validate(write: Write) -> None:
        if write.operation not in ("CREATE", "UPDATE") or write.subresource not in (
            "",
            "ephemeralcontainers",
        ):
            return
        if (path := _TEMPLATES.get(write.resource.qualified_name)) is not None:
            labels = labels_of(await namespaces.find("", write.namespace) or {"metadata": {}})
            if any(key.startswith(_PREFIX) for key in labels) and (pod := dig(write.new, *path)):
                await compute(write.weight, _judge, write, labels, pod)
        elif write.resource == NAMESPACES:
            await _check_namespace(plane, write)

    return Plugin(validate=validate)


def _judge(write: Write, labels: Mapping[str, str], pod: Object) -> None:
    complaint = ""
    if write.resource == PODS:
        if write.old and _images(write.old) == _images(pod):
            return  # nothing else that can change makes a pod more privileged
        enforced = _Standard.of(labels, "enforce")
        write.annotations[f"{_PREFIX}enforce-policy"] = str(enforced)
        complaint = enforced.complaint_about(pod)
    if audited := _Standard.of(labels, "audit").complaint_about(pod):
        write.annotations[f"{_PREFIX}audit-violations"] = f"would violate {audited}"
    if complaint:
        raise write.refusal(f"violates {complaint}")
    if warned := _Standard.of(labels, "warn").complaint_about(pod):
        write.warnings.append(f"would violate {warned}")


def _violators(standard: _Standard, pods: list[Entry]) -> dict[str, list[str]]:
    """Their names, by what they break."""
    by_reasons: dict[str, list[str]] = {}
    for entry in pods:
        if broken := standard.broken_by(entry.decode()):
            reasons = ", ".join(violation.reason for violation in broken)
            by_reasons.setdefault(reasons, []).append(entry.key.name)
    return by_reasons


def _images(pod: Object) -> list[object]:
    return [
        each.get("image")
        for key in ("initContainers", "containers", "ephemeralContainers")
        for each in pod["spec"].get(key, ())
    ]


async def _check_namespace(plane: ControlPlane, write: Write) -> None:
    labels = labels_of(write.new)
    before = labels_of(write.old) if write.old else {}
    errors = list(_label_faults(labels))
    if errors and errors != list(_label_faults(before)):
        raise Invalid.of("", "Namespace", write.name, errors)
    enforced = _Standard.of(labels, "enforce")
    if enforced.level == "privileged" or enforced == _Standard.of(before, "enforce"):
        return
    pods = plane.api.cache.collection(plane.api.kind_of(PODS).collection).select(Filter(write.name))
    by_reasons = await compute(size_of(pods), _violators, enforced, pods[:_MAX_EXISTING_PODS])
    if by_reasons:
        write.warnings.append(
            f'existing pods in namespace "{write.name}" violate the new PodSecurity enforce level "{enforced}"'
        )
    for reasons, (first, *others) in by_reasons.items():
        more = f" (and {len(others)} other pod{'s' * (len(others) > 1)})" if others else ""
        write.warnings.append(f"{first}{more}: {reasons}")


def _label_faults(labels: Mapping[str, str]) -> Errors:
    for key in (_PREFIX + mode for mode in _MODES):
        if labels.get(key, "privileged") not in _LEVELS:
            yield invalid(f"metadata.labels[{key}]", labels[key], f"must be one of {', '.join(_LEVELS)}")
        if not _VERSION.fullmatch(version := labels.get(f"{key}-version", "latest")):
            yield invalid(f"metadata.labels[{key}-version]", version, 'must be "latest" or "v1.x"')
