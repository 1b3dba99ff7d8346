"""The workloads that keep pods running: Deployments, ReplicaSets, StatefulSets and DaemonSets."""

from collections.abc import Callable
from typing import Any

from kubekit.api.apps_v1 import (
    ControllerRevision,
    DaemonSetSpec,
    DeploymentSpec,
    StatefulSet,
    StatefulSetSpec,
)
from kubekit.api.core_v1 import ReplicationController
from kubekit.api.resources import (
    CONTROLLER_REVISIONS,
    DAEMON_SETS,
    DEPLOYMENTS,
    POD_TEMPLATES,
    REPLICA_SETS,
    REPLICATION_CONTROLLERS,
    STATEFUL_SETS,
)
from kubekit.apimachinery import names
from kubekit.apimachinery.field_errors import Errors, forbidden, invalid
from kubekit.apimachinery.objects import Object, annotations_of, clone, controller_of, dig
from kubekit.apimachinery.selectors import Selector
from kubekit.apiserver.admission import Write
from kubekit.apiserver.endpoints.tables import AGE, NAME, NONE, joined, label_text, number_column
from kubekit.apiserver.registry.strategy import (
    Column,
    Part,
    ScaleFields,
    Strategy,
    immutable_paths,
    selectable_paths,
    spec_of,
    take_status,
)
from kubekit.component_helpers.pod_defaults import constants
from kubeling.controlplane.context import ControlPlane, Strategies

_TEMPLATE_GENERATION = "deprecated.daemonset.template.generation"
_SHARES_OF_REPLICAS = ("readyReplicas", "availableReplicas", "updatedReplicas", "currentReplicas")
_CHANGEABLE_IN_STATEFUL_SET = (
    "replicas",
    "ordinals",
    "template",
    "updateStrategy",
    "revisionHistoryLimit",
    "persistentVolumeClaimRetentionPolicy",
    "minReadySeconds",
)


def _default_rolling_update(strategy: Any, **limits: object) -> None:
    if strategy.setdefault("type", "RollingUpdate") == "RollingUpdate":
        constants(**limits)(strategy.setdefault("rollingUpdate", {}))


def _default_deployment(spec: DeploymentSpec) -> None:
    constants(replicas=1, revisionHistoryLimit=10, progressDeadlineSeconds=600)(spec)
    _default_rolling_update(spec["strategy"], maxUnavailable="25%", maxSurge="25%")


def _default_daemon_set(spec: DaemonSetSpec) -> None:
    spec.setdefault("revisionHistoryLimit", 10)
    _default_rolling_update(spec["updateStrategy"], maxUnavailable=1, maxSurge=0)


def _default_stateful_set(spec: StatefulSetSpec) -> None:
    constants(replicas=1, revisionHistoryLimit=10, podManagementPolicy="OrderedReady")(spec)
    strategy = spec["updateStrategy"]
    if "type" not in strategy or (strategy["type"] == "RollingUpdate" and "rollingUpdate" in strategy):
        _default_rolling_update(strategy, partition=0)
    constants(whenDeleted="Retain", whenScaled="Retain")(
        spec.setdefault("persistentVolumeClaimRetentionPolicy", {})
    )
    for claim in spec.get("volumeClaimTemplates", ()):
        claim.update({"apiVersion": "v1", "kind": "PersistentVolumeClaim"})


def _default_replication_controller(controller: ReplicationController) -> None:
    if labels := dig(controller, "spec", "template", "metadata", "labels"):
        controller["spec"].setdefault("selector", dict(labels))
        controller["metadata"].setdefault("labels", dict(labels))


DEFAULTS: dict[str, Callable[[Any], None]] = {
    "apps.v1.DeploymentSpec": _default_deployment,
    "apps.v1.ReplicaSetSpec": constants(replicas=1),
    "apps.v1.DaemonSetSpec": _default_daemon_set,
    "apps.v1.StatefulSetSpec": _default_stateful_set,
    "core.v1.ReplicationController": _default_replication_controller,
}


def _count_template_changes(write: Write) -> None:
    before = annotations_of(write.old).get(_TEMPLATE_GENERATION, "") if write.old else ""
    count = int(before) if before.isdecimal() else 0
    changed = not write.old or write.new["spec"]["template"] != write.old["spec"]["template"]
    write.new["metadata"].setdefault("annotations", {})[_TEMPLATE_GENERATION] = str(count + changed)


def _validate_stateful_set_update(new: StatefulSet, old: StatefulSet) -> Errors:
    fixed = (new["spec"].keys() | old["spec"].keys()).difference(_CHANGEABLE_IN_STATEFUL_SET)
    if any(new["spec"].get(name) != old["spec"].get(name) for name in fixed):
        allowed = ", ".join(f"'{name}'" for name in _CHANGEABLE_IN_STATEFUL_SET)
        yield forbidden("spec", f"updates to statefulset spec for fields other than {allowed} are forbidden")


def _validate_counts(new: Object, _: Object) -> Errors:
    status = new["status"]
    for name, count in status.items():
        if type(count) is int and count < 0:
            yield invalid(f"status.{name}", count, "must be greater than or equal to 0")
        elif name in _SHARES_OF_REPLICAS and "replicas" in new["spec"] and count > status.get("replicas", 0):
            yield invalid(f"status.{name}", count, "cannot be greater than status.replicas")


COUNTING_STATUS = {"status": Part(take_status, _validate_counts)}


def selector_text(selector: Object | None) -> str:
    return str(Selector.from_api(selector or {}))


def _selector(obj: Object) -> str:
    return selector_text(obj["spec"].get("selector"))


def _plain_selector(controller: ReplicationController) -> str:
    return str(Selector.from_labels(controller["spec"].get("selector", {})))


def template_columns(*path: str, wide: bool = True) -> list[Column]:
    def listing(field: str) -> Callable[[Any], str]:
        return lambda obj: joined(
            (c.get(field, "") for c in dig(obj, *path, "spec", "containers", default=())), ""
        )

    return [Column("Containers", listing("name"), wide=wide), Column("Images", listing("image"), wide=wide)]


def _owner(revision: ControllerRevision) -> str:
    owner = controller_of(revision)
    if not owner:
        return NONE
    group = owner["apiVersion"].rpartition("/")[0]
    return f"{owner['kind'].lower()}{'.' if group else ''}{group}/{owner['name']}"


TEMPLATE_COLUMNS = template_columns("spec", "template")
SELECTOR_COLUMN = Column("Selector", lambda obj: _selector(obj) or NONE, wide=True)
_READY = Column("Ready", lambda obj: f"{obj['status'].get('readyReplicas', 0)}/{obj['spec']['replicas']}")
_REPLICA_COUNTS = [
    number_column("Desired", "spec.replicas"),
    number_column("Current", "status.replicas"),
    number_column("Ready", "status.readyReplicas"),
]


def _with_claim_volumes(stateful_set: Object) -> Object:
    """Containers may mount the claim templates, each of which replaces the volume of its name."""
    checked = clone(stateful_set)
    pod = checked["spec"]["template"]["spec"]
    claims = {
        dig(claim, "metadata", "name", default="")
        for claim in checked["spec"].get("volumeClaimTemplates", ())
    }
    volumes = pod.setdefault("volumes", [])
    for name in sorted(claims - {volume.get("name") for volume in volumes}):
        volumes.append({"name": name, "persistentVolumeClaim": {"claimName": name}})
    return checked


def strategies(_: ControlPlane) -> Strategies:
    return {
        DEPLOYMENTS: Strategy(
            validate_update=immutable_paths("spec.selector"),
            # Annotations count because the controller copies them to the ReplicaSet.
            generation_of=lambda deployment: (deployment["spec"], annotations_of(deployment)),
            parts=COUNTING_STATUS,
            scale=ScaleFields(_selector),
            columns=[
                NAME,
                _READY,
                number_column("Up-to-date", "status.updatedReplicas", "string"),
                number_column("Available", "status.availableReplicas", "string"),
                AGE,
                *TEMPLATE_COLUMNS,
                SELECTOR_COLUMN,
            ],
        ),
        REPLICA_SETS: Strategy(
            validate_update=immutable_paths("spec.selector"),
            generation_of=spec_of,
            parts=COUNTING_STATUS,
            scale=ScaleFields(_selector),
            selectable=selectable_paths("status.replicas"),
            columns=[NAME, *_REPLICA_COUNTS, AGE, *TEMPLATE_COLUMNS, SELECTOR_COLUMN],
        ),
        REPLICATION_CONTROLLERS: Strategy(
            generation_of=spec_of,
            orphans_by_default=True,
            parts=COUNTING_STATUS,
            scale=ScaleFields(_plain_selector),
            selectable=selectable_paths("status.replicas"),
            columns=[
                NAME,
                *_REPLICA_COUNTS,
                AGE,
                *TEMPLATE_COLUMNS,
                Column("Selector", _plain_selector, wide=True),
            ],
        ),
        STATEFUL_SETS: Strategy(
            check_name=names.dns_label,
            checked_as=_with_claim_volumes,
            validate_update=_validate_stateful_set_update,
            generation_of=spec_of,
            parts=COUNTING_STATUS,
            scale=ScaleFields(_selector),
            columns=[NAME, _READY, AGE, *TEMPLATE_COLUMNS],
        ),
        DAEMON_SETS: Strategy(
            prepare=_count_template_changes,
            parts=COUNTING_STATUS,
            validate_update=immutable_paths("spec.selector"),
            generation_of=spec_of,
            columns=[
                NAME,
                number_column("Desired", "status.desiredNumberScheduled"),
                number_column("Current", "status.currentNumberScheduled"),
                number_column("Ready", "status.numberReady"),
                number_column("Up-to-date", "status.updatedNumberScheduled"),
                number_column("Available", "status.numberAvailable"),
                Column(
                    "Node Selector",
                    lambda obj: label_text(obj["spec"]["template"]["spec"].get("nodeSelector")),
                ),
                AGE,
                *TEMPLATE_COLUMNS,
                SELECTOR_COLUMN,
            ],
        ),
        CONTROLLER_REVISIONS: Strategy(
            validate_update=immutable_paths("data"),
            escapes_as_go=True,
            columns=[
                NAME,
                Column("Controller", _owner),
                number_column("Revision", "revision", "string"),
                AGE,
            ],
        ),
        POD_TEMPLATES: Strategy(
            generation_of=lambda obj: obj["template"],
            returns_deleted_object=True,
            columns=[
                NAME,
                *template_columns("template", wide=False),
                Column("Pod Labels", lambda obj: label_text(obj["template"]["metadata"].get("labels"))),
            ],
        ),
    }
