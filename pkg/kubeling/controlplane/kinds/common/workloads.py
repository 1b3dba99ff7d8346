"""What the kinds that make pods from a template have in common."""

from collections.abc import Callable, Collection, Iterator
from functools import partial
from typing import Any

from kubekit.api.apps_v1 import DaemonSetSpec, DeploymentSpec, ReplicaSetSpec, StatefulSetSpec
from kubekit.api.batch_v1 import JobSpec
from kubekit.api.core_v1 import ReplicationControllerSpec
from kubekit.api.meta_v1 import LabelSelector
from kubekit.api.schema import schema_of
from kubekit.apimachinery import names
from kubekit.apimachinery.field_errors import Errors, forbidden, invalid, unsupported
from kubekit.apimachinery.objects import AnyObject, Object, dig, labels_of
from kubekit.apimachinery.selectors import Requirement, Selector
from kubekit.apiserver.admission import Write
from kubekit.apiserver.endpoints.tables import NONE, joined, number_column
from kubekit.apiserver.registry.checks import Check, TakingOver
from kubekit.apiserver.registry.strategy import Column, Part, take_status
from kubekit.component_helpers.pod_defaults import constants
from kubeling.controlplane.kinds.common.pod_features import switched_off_in_pod
from kubeling.validation.common import all_of, fields, non_negative
from kubeling.validation.placement import check_selector
from kubeling.validation.warnings import pod_warnings

Replicated = DaemonSetSpec | DeploymentSpec | ReplicaSetSpec | StatefulSetSpec
KeptRunning = Replicated | ReplicationControllerSpec

# Each count of a status, with those that it cannot exceed.
_BOUNDS = {
    "readyReplicas": ("replicas",),
    "availableReplicas": ("replicas", "readyReplicas"),
    "updatedReplicas": ("replicas",),
    "currentReplicas": ("replicas",),
    "fullyLabeledReplicas": ("replicas",),
}
READY = Column("Ready", lambda obj: f"{obj['status'].get('readyReplicas', 0)}/{obj['spec']['replicas']}")
REPLICA_COUNTS = [
    number_column("Desired", "spec.replicas"),
    number_column("Current", "status.replicas"),
    number_column("Ready", "status.readyReplicas"),
]
SWITCHED_OFF = switched_off_in_pod("spec.template.spec", "status.terminatingReplicas")
_check_counts = fields(replicas=non_negative, minReadySeconds=non_negative)


def check_selects_template(selector: Selector, spec: KeptRunning | JobSpec, path: str) -> Errors:
    labels = labels_of(spec["template"])
    if not selector.matches(labels):
        yield invalid(
            f"{path}.template.metadata.labels", labels, "`selector` does not match template `labels`"
        )


def check_runs_forever(spec: KeptRunning, path: str) -> Errors:
    pod = spec["template"]["spec"]
    if pod["restartPolicy"] != "Always":
        yield unsupported(f"{path}.template.spec.restartPolicy", pod["restartPolicy"], ["Always"])
    if "activeDeadlineSeconds" in pod:
        yield forbidden(
            f"{path}.template.spec.activeDeadlineSeconds", "is not supported for pods that are kept running"
        )


def is_zero(limit: int | str) -> bool:
    """Of a count or a percentage. Text that is neither counts as zero."""
    digits = str(limit).removesuffix("%")
    return not (digits.isdigit() and digits.strip("0"))


def replicated(*checks: Check, blames_selector: bool = True) -> Check:
    """The rule of a spec with a selector and a template. While the selector is unreadable, the template is left out.

    Without `blames_selector`, a selector that is absent or unreadable is not blamed as a whole.
    """

    def unchecked(spec: Replicated) -> tuple[str, ...]:
        is_unreadable = any(check_selector(spec.get("selector"), ""))
        names = ["strategy", "updateStrategy"]
        if is_unreadable:
            names.append("template")
        if spec.get("selector") is None and not blames_selector:
            names.append("selector")
        return tuple(names)

    return TakingOver(all_of(partial(_check_replicated, blames_selector), _check_counts, *checks), unchecked)


def _check_replicated(blames_selector: bool, spec: Replicated, path: str) -> Errors:
    selector = spec.get("selector")
    if selector == {}:
        yield invalid(f"{path}.selector", {}, "empty selector is invalid")
    if any(check_selector(selector, "")):
        if blames_selector:
            yield invalid(f"{path}.selector", selector, "invalid label selector")
        return
    yield from check_selects_template(Selector.from_api(selector), spec, path)
    yield from check_runs_forever(spec, path)


def host_name_warnings(name: str) -> Iterator[str]:
    if complaint := names.dns_label(name):
        yield f"metadata.name: pods' host names are made from it, so it had better be a DNS label: {complaint}"


def template_warnings(write: Write) -> Iterator[str]:
    """They come once, and again whenever the spec changes."""
    if changes_spec(write) and "template" in write.new["spec"]:
        yield from pod_warnings(write.new["spec"]["template"], "spec.template")


def name_and_template_warnings(write: Write) -> Iterator[str]:
    if not write.old:
        yield from host_name_warnings(write.name)
    yield from template_warnings(write)


def changes_spec(write: Write) -> bool:
    if write.old is None:
        return True
    return bool(write.new["metadata"].get("generation") != write.old["metadata"].get("generation"))


def default_rolling_update(strategy: Any, **limits: object) -> None:
    if strategy.setdefault("type", "RollingUpdate") == "RollingUpdate":
        constants(**limits)(strategy.setdefault("rollingUpdate", {}))


def check_counts(new: AnyObject, old: AnyObject) -> Errors:
    status = new["status"]
    for name, count in status.items():
        if type(count) is int and count < 0:
            yield invalid(f"status.{name}", count, "must be greater than or equal to 0")
    for name, bounds in _BOUNDS.items() if "replicas" in new["spec"] else ():
        for bound in bounds:
            if status.get(name, 0) > status.get(bound, 0) and name in _counts_of(new["kind"]):
                yield invalid(f"status.{name}", status.get(name, 0), f"cannot be greater than status.{bound}")
    if (
        "collisionCount" in old["status"]
        and status.get("collisionCount", -1) < old["status"]["collisionCount"]
    ):
        yield invalid("status.collisionCount", status.get("collisionCount", 0), "cannot be decremented")


def _counts_of(kind: str) -> Collection[str]:
    group = "core" if kind == "ReplicationController" else "apps"
    return schema_of(f"{group}.v1.{kind}Status").fields


COUNTING_STATUS = {"status": Part(take_status, check_counts)}


def selector_text(selector: LabelSelector | None) -> str:
    """An expression is shown as one even if it has a single value."""
    selector = selector or {}
    terms = [(key, f"{key}={value}") for key, value in selector.get("matchLabels", {}).items()]
    for key, operator, values in Selector.from_api(
        {"matchExpressions": selector.get("matchExpressions")}
    ).requirements:
        text = (
            f"{key} {operator.lower()} ({','.join(sorted(values))})"
            if values
            else str(Requirement(key, operator))
        )
        terms.append((key, text))
    return ",".join(text for _, text in sorted(terms, key=lambda term: term[0]))


def selector_of(obj: Object) -> str:
    return selector_text(obj["spec"].get("selector"))


def template_columns(*path: str, wide: bool = True) -> list[Column]:
    def listing(field: str) -> Callable[[Any], str]:
        return lambda obj: joined(
            (c.get(field, "") for c in dig(obj, *path, "spec", "containers", default=())), ""
        )

    return [Column("Containers", listing("name"), wide=wide), Column("Images", listing("image"), wide=wide)]


TEMPLATE_COLUMNS = template_columns("spec", "template")


SELECTOR_COLUMN = Column("Selector", lambda obj: selector_of(obj) or NONE, wide=True)
