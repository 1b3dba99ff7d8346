"""What pods are configured with: ConfigMaps, Secrets and ServiceAccounts."""

import base64
from functools import partial

from kubekit.api.core_v1 import Secret
from kubekit.api.resources import CONFIG_MAPS, SECRETS, SERVICE_ACCOUNTS
from kubekit.apimachinery.field_errors import Errors, forbidden
from kubekit.apimachinery.objects import Object
from kubekit.apiserver.endpoints.tables import AGE, NAME, text_column
from kubekit.apiserver.registry.strategy import Column, Strategy, immutable_paths, selectable_paths
from kubeling.controlplane.context import ControlPlane, Strategies
from kubeling.controlplane.kinds.token_requests import request_token


def _default_secret(secret: Secret) -> None:
    secret.setdefault("type", "Opaque")
    for key, text in secret.pop("stringData", {}).items():
        secret.setdefault("data", {})[key] = base64.b64encode(text.encode()).decode()
    if "data" in secret:
        secret["data"] = {key: value or "" for key, value in sorted(secret["data"].items())}


DEFAULTS = {"core.v1.Secret": _default_secret}


def _validate_update(new: Object, old: Object) -> Errors:
    yield from immutable_paths("type")(new, old)
    for name in ("immutable", "data", "binaryData") if old.get("immutable") else ():
        if new.get(name) != old.get(name):
            yield forbidden(name, "field is immutable when `immutable` is set")


def _count_column(name: str, *fields: str) -> Column:
    return Column(name, lambda obj: sum(len(obj.get(field, ())) for field in fields))


def strategies(plane: ControlPlane) -> Strategies:
    return {
        CONFIG_MAPS: Strategy(
            validate_update=_validate_update, columns=[NAME, _count_column("Data", "data", "binaryData"), AGE]
        ),
        SECRETS: Strategy(
            validate_update=_validate_update,
            selectable=selectable_paths("type"),
            columns=[NAME, text_column("Type", "type"), _count_column("Data", "data"), AGE],
        ),
        SERVICE_ACCOUNTS: Strategy(
            returns_deleted_object=True,
            handlers={"token": partial(request_token, plane)},
            columns=[NAME, _count_column("Secrets", "secrets"), AGE],
        ),
    }
