"""Deployments, as the API server sees them: their defaults, their checks and their columns.

Nothing here makes a pod. The API server only sees to it that what it stores is complete and makes sense, so that
the Deployment controller can rely on that. A Deployment without `replicas` has 1 by the time anyone reads it.

This is a typical kind's file. Upstream's twins are pkg/apis/apps and pkg/registry/apps/deployment.
"""

from kubekit.api.apps_v1 import DeploymentSpec, RollingUpdateDeployment
from kubekit.api.resources import DEPLOYMENTS
from kubekit.apimachinery.field_errors import Errors, forbidden, invalid
from kubekit.apimachinery.objects import annotations_of
from kubekit.apiserver.endpoints.tables import AGE, NAME, number_column
from kubekit.apiserver.registry.strategy import ScaleFields, Strategy, immutable_paths
from kubekit.component_helpers.pod_defaults import constants
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies
from kubeling.controlplane.kinds.common.workloads import (
    COUNTING_STATUS,
    READY,
    SELECTOR_COLUMN,
    TEMPLATE_COLUMNS,
    ZERO,
    check_replicated,
    default_rolling_update,
    selector_of,
)
from kubeling.validation.common import all_of, count_or_percent, count_or_share, fields


def _default_deployment(spec: DeploymentSpec) -> None:
    constants(replicas=1, revisionHistoryLimit=10, progressDeadlineSeconds=600)(spec)
    default_rolling_update(spec["strategy"], maxUnavailable="25%", maxSurge="25%")


def _check_deployment(spec: DeploymentSpec, path: str) -> Errors:
    deadline = spec["progressDeadlineSeconds"]
    if deadline <= spec.get("minReadySeconds", 0):
        yield invalid(f"{path}.progressDeadlineSeconds", deadline, "must be greater than minReadySeconds")
    if spec["strategy"]["type"] == "Recreate" and "rollingUpdate" in spec["strategy"]:
        yield forbidden(
            f"{path}.strategy.rollingUpdate", "may not be specified when strategy `type` is 'Recreate'"
        )


def _check_deployment_rollout(limits: RollingUpdateDeployment, path: str) -> Errors:
    if limits.get("maxUnavailable") in ZERO and limits.get("maxSurge") in ZERO:
        yield invalid(f"{path}.maxUnavailable", limits["maxUnavailable"], "may not be 0 when `maxSurge` is 0")


def _strategies(_: ControlPlane) -> Strategies:
    return {
        DEPLOYMENTS: Strategy(
            validate_update=immutable_paths("spec.selector"),
            # Annotations count because the controller copies them to the ReplicaSet.
            generation_of=lambda deployment: (deployment["spec"], annotations_of(deployment)),
            parts=COUNTING_STATUS,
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
    checks={
        "apps.v1.DeploymentSpec": all_of(check_replicated, _check_deployment),
        "apps.v1.RollingUpdateDeployment": all_of(
            _check_deployment_rollout, fields(maxUnavailable=count_or_share, maxSurge=count_or_percent)
        ),
    },
)
