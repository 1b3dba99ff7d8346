"""PodDisruptionBudgets: how many of a group of pods may be evicted at once."""

from kubekit.api.policy_v1 import PodDisruptionBudgetSpec
from kubekit.api.resources import POD_DISRUPTION_BUDGETS
from kubekit.apimachinery import names
from kubekit.apimachinery.field_errors import Errors, invalid
from kubekit.apiserver.endpoints.tables import AGE, NAME, number_column, text_column
from kubekit.apiserver.registry.strategy import Strategy, spec_of, status_checked_by
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies
from kubeling.validation.common import (
    all_of,
    check_conditions,
    count_or_share,
    fields,
    if_present,
    non_negative,
)


def _check_budget(spec: PodDisruptionBudgetSpec, path: str) -> Errors:
    if "minAvailable" in spec and "maxUnavailable" in spec:
        yield invalid(path, spec, "minAvailable and maxUnavailable cannot be both set")


_check_status = all_of(
    check_conditions,
    fields(
        disruptionsAllowed=non_negative,
        currentHealthy=non_negative,
        desiredHealthy=non_negative,
        expectedPods=non_negative,
    ),
)


def _strategies(_: ControlPlane) -> Strategies:
    return {
        POD_DISRUPTION_BUDGETS: Strategy(
            rechecks_prefix=False,
            check_name=names.path_segment,
            parts=status_checked_by(_check_status),
            generation_of=spec_of,
            update_needs_version=True,
            columns=[
                NAME,
                text_column("Min Available", "spec.minAvailable", "N/A"),
                text_column("Max Unavailable", "spec.maxUnavailable", "N/A"),
                number_column("Allowed Disruptions", "status.disruptionsAllowed"),
                AGE,
            ],
        )
    }


RULES = KindRules(
    _strategies,
    checks={
        "policy.v1.PodDisruptionBudgetSpec": all_of(
            _check_budget, if_present(minAvailable=count_or_share, maxUnavailable=count_or_share)
        )
    },
)
