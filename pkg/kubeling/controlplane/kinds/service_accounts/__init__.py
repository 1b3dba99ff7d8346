"""ServiceAccounts: the identities of pods."""

from functools import partial

from kubekit.api.resources import SERVICE_ACCOUNTS
from kubekit.apiserver.endpoints.tables import AGE, NAME
from kubekit.apiserver.registry.strategy import Strategy
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies
from kubeling.controlplane.kinds.common.data import count_column
from kubeling.controlplane.kinds.service_accounts.tokens import request_token


def _strategies(plane: ControlPlane) -> Strategies:
    return {
        SERVICE_ACCOUNTS: Strategy(
            returns_deleted_object=True,
            handlers={"token": partial(request_token, plane)},
            columns=[NAME, count_column("Secrets", "secrets"), AGE],
        )
    }


RULES = KindRules(_strategies)
