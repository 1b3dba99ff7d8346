"""PodDisruptionBudgets: how many of a group of pods may be evicted at once."""

from kubekit.api.policy_v1 import PodDisruptionBudgetSpec
from kubekit.api.resources import POD_DISRUPTION_BUDGETS
from kubekit.apimachinery.field_errors import Errors, invalid
from kubekit.apiserver.endpoints.tables import AGE, NAME, number_column, text_column
from kubekit.apiserver.registry.strategy import Strategy, spec_of
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies
from kubeling.validation.common import all_of, count_or_share, fields


def _check_budget(spec: PodDisruptionBudgetSpec, path: str) -> Errors:
    if "minAvailable" in spec and "maxUnavailable" in spec:
        yield invalid(path, spec, "minAvailable and maxUnavailable cannot be both set")


def _strategies(_: ControlPlane) -> Strategies:
    return {
        POD_DISRUPTION_BUDGETS: Strategy(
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
            _check_budget, fields(minAvailable=count_or_share, maxUnavailable=count_or_share)
        )
    },
)
