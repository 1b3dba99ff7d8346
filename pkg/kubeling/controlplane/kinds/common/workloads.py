"""What the kinds that make pods from a template have in common."""

from collections.abc import Callable
from typing import Any

from kubekit.api.apps_v1 import DaemonSetSpec, DeploymentSpec, ReplicaSetSpec, StatefulSetSpec
from kubekit.api.batch_v1 import JobSpec
from kubekit.api.core_v1 import ReplicationControllerSpec
from kubekit.api.meta_v1 import LabelSelector
from kubekit.apimachinery.field_errors import Errors, forbidden, invalid, unsupported
from kubekit.apimachinery.objects import Object, dig, labels_of
from kubekit.apimachinery.selectors import Selector
from kubekit.apiserver.endpoints.tables import NONE, joined, number_column
from kubekit.apiserver.registry.strategy import Column, Part, take_status
from kubekit.component_helpers.pod_defaults import constants
from kubeling.validation.common import fields, non_negative

Replicated = DaemonSetSpec | DeploymentSpec | ReplicaSetSpec | StatefulSetSpec
KeptRunning = Replicated | ReplicationControllerSpec

_SHARES_OF_REPLICAS = ("readyReplicas", "availableReplicas", "updatedReplicas", "currentReplicas")
READY = Column("Ready", lambda obj: f"{obj['status'].get('readyReplicas', 0)}/{obj['spec']['replicas']}")
REPLICA_COUNTS = [
    number_column("Desired", "spec.replicas"),
    number_column("Current", "status.replicas"),
    number_column("Ready", "status.readyReplicas"),
]
ZERO = (0, "0%")
_check_counts = fields(replicas=non_negative, minReadySeconds=non_negative, revisionHistoryLimit=non_negative)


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
    yield from _check_counts(spec, path)


def check_replicated(spec: Replicated, path: str) -> Errors:
    if spec.get("selector") == {}:
        yield invalid(f"{path}.selector", {}, "empty selector is invalid")
    yield from check_selects_template(Selector.from_api(spec.get("selector")), spec, path)
    yield from check_runs_forever(spec, path)


def default_rolling_update(strategy: Any, **limits: object) -> None:
    if strategy.setdefault("type", "RollingUpdate") == "RollingUpdate":
        constants(**limits)(strategy.setdefault("rollingUpdate", {}))


def _validate_counts(new: Object, _: Object) -> Errors:
    status = new["status"]
    for name, count in status.items():
        if type(count) is int and count < 0:
            yield invalid(f"status.{name}", count, "must be greater than or equal to 0")
        elif name in _SHARES_OF_REPLICAS and "replicas" in new["spec"] and count > status.get("replicas", 0):
            yield invalid(f"status.{name}", count, "cannot be greater than status.replicas")


COUNTING_STATUS = {"status": Part(take_status, _validate_counts)}


def selector_text(selector: LabelSelector | None) -> str:
    return str(Selector.from_api(selector or {}))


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
