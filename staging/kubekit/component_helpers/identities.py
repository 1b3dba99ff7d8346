"""The user names of service accounts and nodes, and the Secrets that hold bootstrap tokens."""

import base64
import math
import re
from collections.abc import Collection
from dataclasses import dataclass, field

from kubekit.api.core_v1 import Secret
from kubekit.apimachinery.times import parse_time

NODES_GROUP = "system:nodes"
NODE_PREFIX = "system:node:"
BOOTSTRAPPERS = "system:bootstrappers"
BOOTSTRAP_SECRET_TYPE = "bootstrap.kubernetes.io/token"
BOOTSTRAP_TOKEN = re.compile(r"([a-z0-9]{6})\.([a-z0-9]{16})")
ACCOUNT_SECRET_TYPE = "kubernetes.io/service-account-token"
ROOT_CA_CONFIG_MAP = "kube-root-ca.crt"


def account_user(namespace: str, name: str) -> str:
    return f"system:serviceaccount:{namespace}:{name}"


def split_account_user(user: str) -> tuple[str, str] | None:
    match user.split(":"):
        case ["system", "serviceaccount", namespace, name] if namespace and name:
            return namespace, name
    return None


def account_groups(namespace: str) -> tuple[str, ...]:
    return "system:serviceaccounts", f"system:serviceaccounts:{namespace}"


def node_of(user: str, groups: Collection[str]) -> str | None:
    """The node whose kubelet this user is."""
    return user.removeprefix(NODE_PREFIX) if user.startswith(NODE_PREFIX) and NODES_GROUP in groups else None


def secret_text(secret: Secret, key: str) -> str:
    return base64.b64decode(secret.get("data", {}).get(key) or "").decode(errors="replace")


@dataclass(frozen=True)
class BootstrapToken:
    id: str
    secret: str = field(repr=False)
    expires: float
    authenticates: bool
    signs: bool
    extra_groups: tuple[str, ...]


def bootstrap_token_in(secret: Secret) -> BootstrapToken | None:
    token_id = secret_text(secret, "token-id")
    token_secret = secret_text(secret, "token-secret")
    well_named = secret["metadata"]["name"] == f"bootstrap-token-{token_id}"
    if secret.get("type") != BOOTSTRAP_SECRET_TYPE or not well_named or not token_secret:
        return None
    return BootstrapToken(
        token_id,
        token_secret,
        bootstrap_expiry(secret),
        secret_text(secret, "usage-bootstrap-authentication") == "true",
        secret_text(secret, "usage-bootstrap-signing") == "true",
        tuple(filter(None, secret_text(secret, "auth-extra-groups").split(","))),
    )


def bootstrap_expiry(secret: Secret) -> float:
    """A date that cannot be read counts as past."""
    text = secret_text(secret, "expiration")
    try:
        return parse_time(text) if text else math.inf
    except ValueError:
        return 0
