"""ConfigMaps and Secrets."""

import base64

import orjson

from kubekit.api.core_v1 import ConfigMap, Secret
from kubekit.apimachinery.field_errors import Errors, invalid, required, too_long
from kubekit.apimachinery.objects import annotations_of
from kubeling.validation.common import Check, data_key, keys_of

_MAX_BYTES = 2**20
_ACCOUNT_NAME = "kubernetes.io/service-account.name"
_JSON_KEYS = {"kubernetes.io/dockercfg": ".dockercfg", "kubernetes.io/dockerconfigjson": ".dockerconfigjson"}
_REQUIRED_KEYS = {
    "kubernetes.io/tls": ["tls.crt", "tls.key"],
    "kubernetes.io/ssh-auth": ["ssh-privatekey"],
    **{secret_type: [key] for secret_type, key in _JSON_KEYS.items()},
}


def _decoded_size(encoded: str | None) -> int:
    return len((encoded or "").rstrip("=")) * 3 // 4


def _config_map(config_map: ConfigMap, _: str) -> Errors:
    text, binary = config_map.get("data", {}), config_map.get("binaryData", {})
    yield from keys_of(text, "data", data_key)
    yield from keys_of(binary, "binaryData", data_key)
    for key in sorted(text.keys() & binary.keys()):
        yield invalid(f"data[{key}]", key, "duplicate of key present in binaryData")
    if (
        sum(len(value.encode()) for value in text.values()) + sum(map(_decoded_size, binary.values()))
        > _MAX_BYTES
    ):
        yield too_long("[]", _MAX_BYTES)


def _secret(secret: Secret, _: str) -> Errors:
    """No message here quotes a value."""
    data, secret_type = secret.get("data", {}), secret["type"]
    yield from keys_of(data, "data", data_key)
    if sum(map(_decoded_size, data.values())) > _MAX_BYTES:
        yield too_long("data", _MAX_BYTES)
    yield from (required(f"data[{key}]") for key in _REQUIRED_KEYS.get(secret_type, ()) if key not in data)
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


CHECKS: dict[str, Check] = {"core.v1.ConfigMap": _config_map, "core.v1.Secret": _secret}
