"""StatefulSets: numbered pods, each of which keeps its name and its claims."""

from collections.abc import Iterator

from kubekit.api.apps_v1 import StatefulSet, StatefulSetSpec
from kubekit.api.core_v1 import Volume
from kubekit.api.resources import STATEFUL_SETS
from kubekit.apimachinery import names
from kubekit.apimachinery.field_errors import Errors, forbidden, invalid
from kubekit.apimachinery.objects import Object, clone
from kubekit.apiserver.admission import Write
from kubekit.apiserver.endpoints.tables import AGE, NAME
from kubekit.apiserver.registry.strategy import ScaleFields, Strategy, spec_of
from kubekit.component_helpers.pod_defaults import constants
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies
from kubeling.controlplane.kinds.common.pod_features import switched_off_in_pod
from kubeling.controlplane.kinds.common.workloads import (
    COUNTING_STATUS,
    READY,
    TEMPLATE_COLUMNS,
    default_rolling_update,
    replicated,
    selector_of,
    template_warnings,
)
from kubeling.validation.claims import claim_warnings
from kubeling.validation.common import all_of, choice, fields, items_of, non_negative, one_of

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


def _check_stateful_set(spec: StatefulSetSpec, path: str) -> Errors:
    yield from fields(serviceName=names.dns_label)(spec, path)
    strategy = spec["updateStrategy"]
    where = f"{path}.updateStrategy"
    yield from one_of(strategy["type"], where, "OnDelete", "RollingUpdate")
    if strategy["type"] == "RollingUpdate":
        yield from fields(partition=non_negative)(strategy.get("rollingUpdate", {}), f"{where}.rollingUpdate")
    elif strategy["type"] == "OnDelete" and "rollingUpdate" in strategy:
        yield invalid(
            f"{where}.rollingUpdate",
            strategy["rollingUpdate"],
            "only allowed for updateStrategy 'RollingUpdate'",
        )


def _warn(write: Write) -> Iterator[str]:
    yield from template_warnings(write)
    if not write.subresource:
        for claim, where in items_of(write.new["spec"], "volumeClaimTemplates", "spec"):
            yield from claim_warnings(claim["spec"], where)
        if write.new["spec"]["revisionHistoryLimit"] < 0:
            yield "spec.revisionHistoryLimit: with a negative value, every revision is kept"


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
    volumes: list[Volume] = [
        {"name": name, "persistentVolumeClaim": {"claimName": name}} for name in sorted(claims)
    ]
    pod["volumes"] = volumes + [volume for volume in pod.get("volumes", ()) if volume["name"] not in claims]
    # The controller sets these in each pod.
    pod.pop("hostname", None)
    pod.pop("subdomain", None)
    return dict(checked)


def _strategies(_: ControlPlane) -> Strategies:
    return {
        STATEFUL_SETS: Strategy(
            rechecks_prefix=False,
            switched_off=switched_off_in_pod(
                "spec.template.spec", "spec.updateStrategy.rollingUpdate.maxUnavailable"
            ),
            warn=_warn,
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
        "apps.v1.StatefulSetSpec": replicated(_check_stateful_set),
        "apps.v1.StatefulSetOrdinals": fields(start=non_negative),
        "apps.v1.StatefulSetPersistentVolumeClaimRetentionPolicy": all_of(
            choice("whenDeleted", "Retain", "Delete"), choice("whenScaled", "Retain", "Delete")
        ),
    },
)
