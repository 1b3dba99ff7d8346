"""Leases: how nodes, and the leaders of components, show that they are alive."""

from kubekit.api.resources import LEASES
from kubekit.apiserver.endpoints.tables import AGE, NAME, text_column
from kubekit.apiserver.registry.strategy import Strategy
from kubekit.apiserver.registry.switched_off import SwitchedOff
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies
from kubeling.validation.common import fields, non_negative, positive


def _strategies(_: ControlPlane) -> Strategies:
    return {
        LEASES: Strategy(
            rechecks_prefix=False,
            switched_off=SwitchedOff("spec.strategy", "spec.preferredHolder"),
            create_on_update=True,
            update_needs_version=True,
            columns=[NAME, text_column("Holder", "spec.holderIdentity"), AGE],
        )
    }


RULES = KindRules(
    _strategies,
    checks={
        "coordination.v1.LeaseSpec": fields(leaseDurationSeconds=positive, leaseTransitions=non_negative)
    },
)
