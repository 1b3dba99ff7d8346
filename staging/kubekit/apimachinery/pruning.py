"""Decoding by a custom resource's OpenAPI schema: unknown fields go, and defaults come.

A value of the wrong type is left as it is, for validation to report.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from kubekit.apimachinery.objects import Object, clone

PRESERVE = "x-kubernetes-preserve-unknown-fields"
EMBEDDED = "x-kubernetes-embedded-resource"
INT_OR_STRING = "x-kubernetes-int-or-string"
LIST_TYPE = "x-kubernetes-list-type"
LIST_KEYS = "x-kubernetes-list-map-keys"
MAP_TYPE = "x-kubernetes-map-type"
RULES = "x-kubernetes-validations"


def property_of(schema: Object, name: str) -> Object | None:
    """The schema of an object's field, or None if it has none."""
    found = schema.get("properties", {}).get(name, schema.get("additionalProperties"))
    return found if type(found) is dict else None


@dataclass
class Pruner:
    # Receives the path of each field that is dropped.
    unknown: list[str]
    with_defaults: bool
    # Of a value and its path.
    decode_metadata: Callable[[Any, str], Object]

    def prune(self, schema: Object, value: Any, path: str = "", is_resource: bool = False) -> Any:
        """The result may share parts with `value`."""
        if type(value) is dict:
            return self._object(schema, value, path, is_resource or EMBEDDED in schema)
        if type(value) is list and "items" in schema:
            items = schema["items"] | {PRESERVE: True} if schema.get(PRESERVE) else schema["items"]
            return [
                self.prune(items, self._or_default(items, item), f"{path}[{index}]")
                for index, item in enumerate(value)
            ]
        return int(value) if type(value) is float and value.is_integer() and abs(value) < 2**53 else value

    def _object(self, schema: Object, value: Object, path: str, is_resource: bool) -> Object:
        if self.with_defaults:
            properties = schema.get("properties", {}).items()
            value = {
                name: clone(inner["default"]) for name, inner in properties if "default" in inner
            } | value
        result = {}
        for name, item in sorted(value.items()):
            if is_resource and name in ("apiVersion", "kind", "metadata"):
                result[name] = self.decode_metadata(item, f"{path}.{name}") if name == "metadata" else item
            elif (inner := property_of(schema, name)) is not None:
                item = self._or_default(inner, item)
                if item is not None or inner.get("nullable"):
                    result[name] = self.prune(inner, item, f"{path}.{name}")
            elif schema.get(PRESERVE) or schema.get("additionalProperties"):
                result[name] = item
            else:
                self.unknown.append(f"{path}.{name}"[1:])
        return result

    def _or_default(self, schema: Object, value: Any) -> Any:
        is_absent = value is None and not schema.get("nullable")
        return clone(schema.get("default")) if is_absent and self.with_defaults else value
