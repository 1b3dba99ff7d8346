"""Decoding by a custom resource's OpenAPI schema: unknown fields go, and defaults come.

A value of the wrong type is left as it is, for validation to report.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import orjson

from kubekit.apimachinery.costly import HEAVY, leave_the_loop
from kubekit.apimachinery.objects import Object

PRESERVE = "x-kubernetes-preserve-unknown-fields"
EMBEDDED = "x-kubernetes-embedded-resource"
INT_OR_STRING = "x-kubernetes-int-or-string"
LIST_TYPE = "x-kubernetes-list-type"
LIST_KEYS = "x-kubernetes-list-map-keys"
MAP_TYPE = "x-kubernetes-map-type"
RULES = "x-kubernetes-validations"
MAX_DEFAULTED_BYTES = 3 * 2**20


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
    # A stored object must stay readable, whatever has become of its schema.
    is_stored: bool = False
    # An apply does not drop the nulls that the schema forbids, so validation refuses them.
    keeps_nulls: bool = False
    _defaulted_bytes: int = 0
    # By the identity of a schema's `properties`: those of them that have a default.
    _defaulted: dict[int, list[str]] = field(default_factory=dict)

    def prune(self, schema: Object, value: Any, path: str = "", is_resource: bool = False) -> Any:
        """The result may share parts with `value`. Raises ValueError if the defaults make it too large."""
        if type(value) is dict:
            return self._object(schema, value, path, is_resource or EMBEDDED in schema)
        if type(value) is list and ("items" in schema or not schema):
            items = schema["items"] | {PRESERVE: True} if schema.get(PRESERVE) else schema.get("items", {})
            return [
                self.prune(items, self._or_default(items, item), f"{path}[{index}]")
                for index, item in enumerate(value)
            ]
        is_whole = type(value) is float and value.is_integer() and abs(value) < 2**53
        # `multipleOf` treats 1.0 otherwise than 1.
        is_kept = "multipleOf" in schema and schema.get("type") == "number"
        return int(value) if is_whole and not is_kept else value

    def _object(self, schema: Object, value: Object, path: str, is_resource: bool) -> Object:
        if self.with_defaults and (properties := schema.get("properties")):
            if id(properties) not in self._defaulted:
                self._defaulted[id(properties)] = [
                    name for name, inner in properties.items() if "default" in inner
                ]
            absent = (name for name in self._defaulted[id(properties)] if name not in value)
            value = {name: self._default_of(properties[name], name) for name in absent} | value
        result = {}
        for name in sorted(value):
            item = value[name]
            if is_resource and name in ("apiVersion", "kind", "metadata"):
                result[name] = self._resource_field(name, item, path)
            elif (inner := property_of(schema, name)) is not None:
                item = self._or_default(inner, item)
                if item is not None or inner.get("nullable") or self.keeps_nulls:
                    result[name] = self.prune(inner, item, f"{path}.{name}")
            elif "additionalProperties" in schema:
                # `true` and `false` are no schemas. They keep the key, but nothing within its value.
                result[name] = item if self.is_stored else self.prune({}, item, f"{path}.{name}")
            elif schema.get(PRESERVE):
                result[name] = item
            else:
                self.unknown.append(f"{path}.{name}"[1:])
        return result

    def _resource_field(self, name: str, value: Any, path: str) -> Any:
        """Raises ValueError. `path` is the resource's, and empty unless that is embedded."""
        try:
            if name == "metadata":
                return self.decode_metadata(value, f"{path}.{name}")
            if path and type(value) is not str:
                raise ValueError(f"{path[1:]}.{name} must be a string")
        except ValueError:
            if not (self.is_stored and path):
                raise
        return value

    def _or_default(self, schema: Object, value: Any) -> Any:
        is_absent = value is None and not schema.get("nullable")
        return self._default_of(schema) if is_absent and self.with_defaults and "default" in schema else value

    def _default_of(self, schema: Object, name: str = "") -> Any:
        """A copy. A long list of empty objects could multiply one default until the memory is full."""
        text = orjson.dumps(schema["default"])
        self._defaulted_bytes += len(name) + len(text)
        if self._defaulted_bytes > HEAVY:
            leave_the_loop()
        if self._defaulted_bytes > MAX_DEFAULTED_BYTES:
            raise ValueError(f"the schema's defaults add more than {MAX_DEFAULTED_BYTES} bytes to it")
        return orjson.loads(text)
