"""Deployments, as the API server sees them: their defaults, their checks and their columns.

Nothing here makes a pod. The API server only sees to it that what it stores is complete and makes sense, so that
the Deployment controller can rely on that. A Deployment without `replicas` has 1 by the time anyone reads it.

This is a typical kind's file. Upstream's twins are pkg/apis/apps and pkg/registry/apps/deployment.
"""

from kubekit.api.apps_v1 import Deployment, DeploymentSpec, RollingUpdateDeployment
from kubekit.api.resources import DEPLOYMENTS
from kubekit.apimachinery.field_errors import Errors, forbidden, invalid
from kubekit.apimachinery.objects import annotations_of
from kubekit.apiserver.endpoints.tables import AGE, NAME, number_column
from kubekit.apiserver.registry.strategy import Part, ScaleFields, Strategy, immutable_paths, take_status
from kubekit.component_helpers.pod_defaults import constants
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies
from kubeling.controlplane.kinds.common.workloads import (
    READY,
    SELECTOR_COLUMN,
    SWITCHED_OFF,
    TEMPLATE_COLUMNS,
    check_counts,
    default_rolling_update,
    is_zero,
    name_and_template_warnings,
    replicated,
    selector_of,
)
from kubeling.validation.common import (
    count_or_percent,
    count_or_share,
    fields,
    if_present,
    non_negative,
    one_of,
)


def _default_deployment(spec: DeploymentSpec) -> None:
    constants(replicas=1, revisionHistoryLimit=10, progressDeadlineSeconds=600)(spec)
    default_rolling_update(spec["strategy"], maxUnavailable="25%", maxSurge="25%")


def _check_deployment(spec: DeploymentSpec, path: str) -> Errors:
    deadline = spec["progressDeadlineSeconds"]
    if deadline < 0 or deadline <= spec.get("minReadySeconds", 0):
        yield invalid(f"{path}.progressDeadlineSeconds", deadline, "must be greater than minReadySeconds")
    yield from fields(revisionHistoryLimit=non_negative)(spec, path)
    strategy = spec["strategy"]
    yield from one_of(strategy["type"], f"{path}.strategy", "Recreate", "RollingUpdate")
    if strategy["type"] == "RollingUpdate":
        yield from _check_rollout(strategy["rollingUpdate"], f"{path}.strategy.rollingUpdate")
    elif strategy["type"] == "Recreate" and "rollingUpdate" in strategy:
        yield forbidden(
            f"{path}.strategy.rollingUpdate", "may not be specified when strategy `type` is 'Recreate'"
        )


def _check_rollout(limits: RollingUpdateDeployment, path: str) -> Errors:
    yield from if_present(maxUnavailable=count_or_share, maxSurge=count_or_percent)(limits, path)
    if is_zero(limits["maxUnavailable"]) and is_zero(limits["maxSurge"]):
        yield invalid(f"{path}.maxUnavailable", limits["maxUnavailable"], "may not be 0 when `maxSurge` is 0")


def _take_status(new: Deployment, old: Deployment) -> Deployment:
    """The controller may annotate through `status`, but not label."""
    deployment: Deployment = take_status(new, old)
    deployment["metadata"].pop("labels", None)
    if "labels" in old["metadata"]:
        deployment["metadata"]["labels"] = old["metadata"]["labels"]
    return deployment


def _strategies(_: ControlPlane) -> Strategies:
    return {
        DEPLOYMENTS: Strategy(
            rechecks_prefix=False,
            switched_off=SWITCHED_OFF,
            warn=name_and_template_warnings,
            validate_update=immutable_paths("spec.selector"),
            # Annotations count because the controller copies them to the ReplicaSet.
            generation_of=lambda deployment: (deployment["spec"], annotations_of(deployment)),
            parts={"status": Part(_take_status, check_counts, unowned_metadata=("labels",))},
            scale=ScaleFields(selector_of),
            columns=[
                NAME,
                READY,
                number_column("Up-to-date", "status.updatedReplicas", "string"),
                number_column("Available", "status.availableReplicas", "string"),
                AGE,
                *TEMPLATE_COLUMNS,
                SELECTOR_COLUMN,
            ],
        )
    }


RULES = KindRules(
    _strategies,
    defaults={"apps.v1.DeploymentSpec": _default_deployment},
    checks={"apps.v1.DeploymentSpec": replicated(_check_deployment)},
)
