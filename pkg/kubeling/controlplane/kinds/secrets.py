"""Secrets: passwords, keys and tokens for pods."""

import base64
from collections.abc import Iterator

import orjson
from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from kubekit.api.core_v1 import Secret
from kubekit.api.resources import SECRETS
from kubekit.apimachinery.field_errors import Errors, invalid, required, too_long
from kubekit.apimachinery.objects import annotations_of
from kubekit.apiserver.admission import Write
from kubekit.apiserver.endpoints.tables import AGE, NAME, text_column
from kubekit.apiserver.registry.strategy import Strategy, selectable_paths
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies
from kubeling.controlplane.kinds.common.data import MAX_BYTES, count_column, decoded_size, validate_update
from kubeling.validation.common import data_key, keys_of

_ACCOUNT_NAME = "kubernetes.io/service-account.name"
_JSON_KEYS = {"kubernetes.io/dockercfg": ".dockercfg", "kubernetes.io/dockerconfigjson": ".dockerconfigjson"}


def _default_secret(secret: Secret) -> None:
    secret.setdefault("type", "Opaque")
    for key, text in secret.pop("stringData", {}).items():
        secret.setdefault("data", {})[key] = base64.b64encode(text.encode()).decode()
    if "data" in secret:
        secret["data"] = {key: value or "" for key, value in sorted(secret["data"].items())}


_REQUIRED_KEYS = {
    "kubernetes.io/tls": ["tls.crt", "tls.key"],
    "kubernetes.io/ssh-auth": ["ssh-privatekey"],
    **{secret_type: [key] for secret_type, key in _JSON_KEYS.items()},
}


def _check_secret(secret: Secret, _: str) -> Errors:
    """No message here quotes a value."""
    data = secret.get("data", {})
    secret_type = secret["type"]
    yield from keys_of(data, "data", data_key)
    if sum(map(decoded_size, data.values())) > MAX_BYTES:
        yield too_long("data", MAX_BYTES)
    yield from (required(f"data[{key}]") for key in _REQUIRED_KEYS.get(secret_type, ()) if key not in data)
    if secret_type == "kubernetes.io/ssh-auth" and data.get("ssh-privatekey") == "":
        yield required("data[ssh-privatekey]")
    if secret_type == "kubernetes.io/basic-auth" and not data.keys() & {"username", "password"}:
        yield from (required("data[username]"), required("data[password]"))
    if secret_type == "kubernetes.io/service-account-token" and not annotations_of(secret).get(_ACCOUNT_NAME):
        yield required(f"metadata.annotations[{_ACCOUNT_NAME}]")
    if (key := _JSON_KEYS.get(secret_type, "")) and key in data and not _is_json_object(data[key]):
        yield invalid(f"data[{key}]", "<secret contents redacted>", "must be a JSON object")


def _is_json_object(encoded: str) -> bool:
    try:
        return isinstance(orjson.loads(base64.b64decode(encoded)), dict)
    except orjson.JSONDecodeError:
        return False


def _warn(write: Write) -> Iterator[str]:
    secret: Secret = write.new
    if secret["type"] != "kubernetes.io/tls":
        return
    try:
        certificate = x509.load_pem_x509_certificates(base64.b64decode(secret["data"]["tls.crt"]))[0]
        pem = base64.b64decode(secret["data"]["tls.key"])
        # Checking an RSA key's primes would take long, and nothing is done with the key.
        key = load_pem_private_key(pem, None, unsafe_skip_rsa_key_validation=True)
        if key.public_key() != certificate.public_key():
            yield "tls: the key in tls.key does not belong to the certificate in tls.crt"
    except (ValueError, TypeError, UnsupportedAlgorithm, x509.InvalidVersion):
        yield "tls: the data are not a PEM certificate in tls.crt and its key in tls.key"


def _strategies(_: ControlPlane) -> Strategies:
    return {
        SECRETS: Strategy(
            warn=_warn,
            validate_update=validate_update,
            selectable=selectable_paths("type"),
            columns=[NAME, text_column("Type", "type"), count_column("Data", "data"), AGE],
        )
    }


RULES = KindRules(
    _strategies, defaults={"core.v1.Secret": _default_secret}, checks={"core.v1.Secret": _check_secret}
)
