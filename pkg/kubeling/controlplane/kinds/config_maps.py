"""ConfigMaps: settings for pods."""

from kubekit.api.core_v1 import ConfigMap
from kubekit.api.resources import CONFIG_MAPS
from kubekit.apimachinery.field_errors import Errors, invalid, too_long
from kubekit.apiserver.endpoints.tables import AGE, NAME
from kubekit.apiserver.registry.strategy import Strategy
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies
from kubeling.controlplane.kinds.common.data import MAX_BYTES, count_column, decoded_size, validate_update
from kubeling.validation.common import data_key, keys_of


def _check_config_map(config_map: ConfigMap, _: str) -> Errors:
    text = config_map.get("data", {})
    binary = config_map.get("binaryData", {})
    yield from keys_of(text, "data", data_key)
    yield from keys_of(binary, "binaryData", data_key)
    for key in sorted(text.keys() & binary.keys()):
        yield invalid(f"data[{key}]", key, "duplicate of key present in binaryData")
    if (
        sum(len(value.encode()) for value in text.values()) + sum(map(decoded_size, binary.values()))
        > MAX_BYTES
    ):
        yield too_long("[]", MAX_BYTES)


def _strategies(_: ControlPlane) -> Strategies:
    return {
        CONFIG_MAPS: Strategy(
            validate_update=validate_update, columns=[NAME, count_column("Data", "data", "binaryData"), AGE]
        )
    }


RULES = KindRules(_strategies, checks={"core.v1.ConfigMap": _check_config_map})
