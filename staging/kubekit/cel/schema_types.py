"""The type of `self` in a rule, from its OpenAPI schema.

Each type also says how large a value can be, for `estimate`. Without `maxLength`, `maxItems` or `maxProperties`,
that is as much as fits in one request.
"""

import dataclasses

from kubekit.apimachinery.objects import Object
from kubekit.apimachinery.pruning import EMBEDDED, INT_OR_STRING
from kubekit.cel import types
from kubekit.cel.types import Type
from kubekit.cel.values import unescaped

_LARGEST_BODY = 3 * 2**20
# Without the quotes or brackets around it.
_LARGEST_CONTENT = _LARGEST_BODY - 2
_BYTES_OF_A_CHARACTER = 4
_SCALARS = {"boolean": types.BOOL, "integer": types.INT, "number": types.DOUBLE}
# By format: the type, and the length of its shortest and its longest JSON.
_TIMES = {
    "duration": (types.DURATION, 3, 32),
    "date": (types.TIMESTAMP, 12, 12),
    "date-time": (types.TIMESTAMP, 21, 32),
}
_STRING = {"type": "string"}
_OF_RESOURCE: dict[str, Object] = {
    "apiVersion": _STRING,
    "kind": _STRING,
    "metadata": {"type": "object", "properties": {"name": _STRING, "generateName": _STRING}},
}


def type_of_schema(schema: Object, name: str) -> Type | None:
    """None for a schema that states no type: rules cannot see such a value. `name` tells objects apart."""
    kind = schema.get("type", "")
    if schema.get(INT_OR_STRING):
        return _text_type(types.DYN, schema)
    if kind == "string":
        return _string_type(schema)
    if kind == "array":
        item = type_of_schema(schema.get("items", {}), f"{name}.@idx")
        return item and types.LIST.of(item, max_size=_most_items(schema))
    if kind == "object" and type(schema.get("additionalProperties")) is dict:
        value = type_of_schema(schema["additionalProperties"], f"{name}.@elem")
        return value and types.MAP.of(types.STRING, value, max_size=_most_entries(schema))
    if kind == "object":
        return Type(name, field_type=_Fields(schema, name).type_of)
    return _SCALARS.get(kind)


def visible_properties(schema: Object) -> dict[str, Object]:
    """A resource always shows its kind and its name. It shows more of its metadata only if it declares all that."""
    properties: dict[str, Object] = schema.get("properties", {})
    if not schema.get(EMBEDDED):
        return properties
    metadata = properties.get("metadata", {}).get("properties", {})
    declares_all = {"apiVersion", "kind"} <= properties.keys() and {"name", "generateName"} <= metadata.keys()
    return properties if declares_all else properties | _OF_RESOURCE


def most_in_a_body(schema: Object) -> int:
    """How many values of a schema one request can have."""
    return _LARGEST_BODY // (_shortest_json(schema) + 1)


class _Fields:
    """Each is made when it is first asked for. An object may have thousands, of which a rule reads few."""

    def __init__(self, schema: Object, name: str) -> None:
        self._properties = visible_properties(schema)
        self._name = name
        self._made: dict[str, Type | None] = {}

    def type_of(self, spelled: str) -> Type | None:
        name = unescaped(spelled)
        is_spelled_right = "__" not in name or "__underscores__" in spelled
        if name not in self._properties or not is_spelled_right:
            return None
        if name not in self._made:
            self._made[name] = type_of_schema(self._properties[name], f"{self._name}.{name}")
        return self._made[name]


def _string_type(schema: Object) -> Type:
    format = schema.get("format", "")
    if format in _TIMES:
        found, _, longest = _TIMES[format]
        return dataclasses.replace(found, max_size=longest)
    if format == "byte":
        return Type(types.BYTES.name, max_size=max(0, schema.get("maxLength", _LARGEST_CONTENT)))
    if "enum" in schema and "maxLength" not in schema:
        lengths = [len(each.encode()) for each in schema["enum"] if type(each) is str]
        return Type(types.STRING.name, max_size=max(lengths, default=0))
    return _text_type(types.STRING, schema)


def _text_type(plain: Type, schema: Object) -> Type:
    if "maxLength" in schema:
        return Type(plain.name, max_size=max(0, schema["maxLength"]) * _BYTES_OF_A_CHARACTER)
    return Type(plain.name, max_size=_LARGEST_CONTENT)


def _most_items(schema: Object) -> int:
    if "maxItems" in schema:
        return max(0, int(schema["maxItems"]))
    return _LARGEST_CONTENT // (_shortest_json(schema["items"]) + len(","))


def _most_entries(schema: Object) -> int:
    if "maxProperties" in schema:
        return max(0, int(schema["maxProperties"]))
    return _LARGEST_CONTENT // (_shortest_json(schema["additionalProperties"]) + len('"ab":,'))


def _shortest_json(schema: Object) -> int:
    kind = schema.get("type")
    if schema.get(INT_OR_STRING) or kind in ("integer", "number"):
        return 1
    if kind == "boolean":
        return len("true")
    if kind == "string" and schema.get("format") in _TIMES:
        return _TIMES[schema["format"]][1]
    length = 2
    properties = visible_properties(schema) if kind == "object" else {}
    for name in set(schema.get("required", ())) & properties.keys():
        inner = properties[name]
        if "default" not in inner and _has_a_type(inner):
            length += len(f'"{name}":,') + _shortest_json(inner)
    return length


def _has_a_type(schema: Object) -> bool:
    inner = schema.get("items", schema.get("additionalProperties"))
    if type(inner) is dict:
        return _has_a_type(inner)
    return "type" in schema or INT_OR_STRING in schema
