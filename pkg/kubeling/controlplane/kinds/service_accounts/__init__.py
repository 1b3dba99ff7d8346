"""ServiceAccounts: the identities of pods."""

from collections.abc import Iterator
from functools import partial

from kubekit.api.resources import SERVICE_ACCOUNTS
from kubekit.apimachinery.objects import annotations_of
from kubekit.apiserver.admission import Write
from kubekit.apiserver.endpoints.tables import AGE, NAME
from kubekit.apiserver.registry.strategy import Strategy
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies
from kubeling.controlplane.kinds.common.data import count_column
from kubeling.controlplane.kinds.service_accounts.tokens import request_token

_MOUNTABLE_SECRETS = "kubernetes.io/enforce-mountable-secrets"


def _keep_only_names(write: Write) -> None:
    for reference in write.new.get("secrets", ()):
        for key in reference.keys() - {"name"}:
            del reference[key]


def _warn(write: Write) -> Iterator[str]:
    if _MOUNTABLE_SECRETS in annotations_of(write.new) and not (
        write.old and _MOUNTABLE_SECRETS in annotations_of(write.old)
    ):
        yield f"metadata.annotations[{_MOUNTABLE_SECRETS}]: deprecated; keep secrets apart by namespace instead"


def _strategies(plane: ControlPlane) -> Strategies:
    return {
        SERVICE_ACCOUNTS: Strategy(
            prepare=_keep_only_names,
            warn=_warn,
            returns_deleted_object=True,
            handlers={"token": partial(request_token, plane)},
            columns=[NAME, count_column("Secrets", "secrets"), AGE],
        )
    }


RULES = KindRules(_strategies)
