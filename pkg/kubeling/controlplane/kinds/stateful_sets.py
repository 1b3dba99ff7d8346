"""StatefulSets: numbered pods, each of which keeps its name and its claims."""

from kubekit.api.apps_v1 import StatefulSet, StatefulSetSpec, StatefulSetUpdateStrategy
from kubekit.api.resources import STATEFUL_SETS
from kubekit.apimachinery import names
from kubekit.apimachinery.field_errors import Errors, forbidden, invalid
from kubekit.apimachinery.objects import Object, clone
from kubekit.apiserver.endpoints.tables import AGE, NAME
from kubekit.apiserver.registry.strategy import ScaleFields, Strategy, spec_of
from kubekit.component_helpers.pod_defaults import constants
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies
from kubeling.controlplane.kinds.common.workloads import (
    COUNTING_STATUS,
    READY,
    TEMPLATE_COLUMNS,
    check_replicated,
    default_rolling_update,
    selector_of,
)
from kubeling.validation.common import all_of, choice, count_or_share, fields, non_negative

_CHANGEABLE_IN_STATEFUL_SET = (
    "replicas",
    "ordinals",
    "template",
    "updateStrategy",
    "revisionHistoryLimit",
    "persistentVolumeClaimRetentionPolicy",
    "minReadySeconds",
)


def _default_stateful_set(spec: StatefulSetSpec) -> None:
    constants(replicas=1, revisionHistoryLimit=10, podManagementPolicy="OrderedReady")(spec)
    strategy = spec["updateStrategy"]
    if "type" not in strategy or (strategy["type"] == "RollingUpdate" and "rollingUpdate" in strategy):
        default_rolling_update(strategy, partition=0)
    constants(whenDeleted="Retain", whenScaled="Retain")(
        spec.setdefault("persistentVolumeClaimRetentionPolicy", {})
    )
    for claim in spec.get("volumeClaimTemplates", ()):
        claim.update({"apiVersion": "v1", "kind": "PersistentVolumeClaim"})


def _check_stateful_rollout(strategy: StatefulSetUpdateStrategy, path: str) -> Errors:
    if strategy["type"] == "OnDelete" and "rollingUpdate" in strategy:
        yield invalid(
            f"{path}.rollingUpdate",
            strategy["rollingUpdate"],
            "only allowed for updateStrategy 'RollingUpdate'",
        )


def _validate_stateful_set_update(new: StatefulSet, old: StatefulSet) -> Errors:
    fixed = (new["spec"].keys() | old["spec"].keys()).difference(_CHANGEABLE_IN_STATEFUL_SET)
    if any(new["spec"].get(name) != old["spec"].get(name) for name in fixed):
        allowed = ", ".join(f"'{name}'" for name in _CHANGEABLE_IN_STATEFUL_SET)
        yield forbidden("spec", f"updates to statefulset spec for fields other than {allowed} are forbidden")


def _with_claim_volumes(stateful_set: StatefulSet) -> Object:
    """Containers may mount the claim templates, each of which replaces the volume of its name."""
    checked = clone(stateful_set)
    pod = checked["spec"]["template"]["spec"]
    claims = {
        claim.get("metadata", {}).get("name", "") for claim in checked["spec"].get("volumeClaimTemplates", ())
    }
    volumes = pod.setdefault("volumes", [])
    for name in sorted(claims - {volume.get("name") for volume in volumes}):
        volumes.append({"name": name, "persistentVolumeClaim": {"claimName": name}})
    return dict(checked)


def _strategies(_: ControlPlane) -> Strategies:
    return {
        STATEFUL_SETS: Strategy(
            check_name=names.dns_label,
            checked_as=_with_claim_volumes,
            validate_update=_validate_stateful_set_update,
            generation_of=spec_of,
            parts=COUNTING_STATUS,
            scale=ScaleFields(selector_of),
            columns=[NAME, READY, AGE, *TEMPLATE_COLUMNS],
        )
    }


RULES = KindRules(
    _strategies,
    defaults={"apps.v1.StatefulSetSpec": _default_stateful_set},
    checks={
        "apps.v1.StatefulSetSpec": all_of(check_replicated, fields(serviceName=names.dns_label)),
        "apps.v1.StatefulSetUpdateStrategy": _check_stateful_rollout,
        "apps.v1.RollingUpdateStatefulSetStrategy": fields(
            partition=non_negative, maxUnavailable=count_or_share
        ),
        "apps.v1.StatefulSetOrdinals": fields(start=non_negative),
        "apps.v1.StatefulSetPersistentVolumeClaimRetentionPolicy": all_of(
            choice("whenDeleted", "Retain", "Delete"), choice("whenScaled", "Retain", "Delete")
        ),
    },
)
