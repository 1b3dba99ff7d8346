"""The value of `self` in a rule: the object's JSON, with what only its schema can tell.

A `date-time` becomes a timestamp, a `number` is a double even if it was written `1`, and a list knows whether its
order matters. The result has the same shape as the JSON, so one conversion serves all the rules within it.
"""

import base64
from typing import Any

from kubekit.apimachinery.formats import duration_nanos
from kubekit.apimachinery.objects import Object
from kubekit.apimachinery.pruning import LIST_KEYS, LIST_TYPE
from kubekit.cel.library.times import parse_timestamp
from kubekit.cel.schema_types import visible_properties
from kubekit.cel.values import Duration, SchemaList, SchemaMap, Struct, Unordered


def value_of(schema: Object, value: Any) -> Any:
    if type(value) is list and "items" in schema:
        items = [value_of(schema["items"], item) for item in value]
        is_unordered = schema.get(LIST_TYPE) in ("set", "map")
        return Unordered(items, schema.get(LIST_KEYS, ())) if is_unordered else SchemaList(items)
    if type(value) is dict and type(inner := schema.get("additionalProperties")) is dict:
        return SchemaMap({key: value_of(inner, item) for key, item in value.items()})
    if type(value) is dict and "type" in schema:
        properties = visible_properties(schema)
        fields = {name: value_of(properties.get(name, {}), item) for name, item in value.items()}
        return Struct(fields, properties)
    if type(value) is str and "format" in schema and schema.get("type") == "string":
        return _decoded(schema["format"], value)
    if type(value) is int and schema.get("type") == "number":
        return float(value)
    return value


def _decoded(format: str, text: str) -> Any:
    """Text that was stored before its schema had the format stays text, and fails the rules that read it."""
    try:
        match format:
            case "byte":
                return base64.b64decode(text, validate=True)
            case "duration":
                return Duration(duration_nanos(text))
            case "date":
                return parse_timestamp(f"{text}T00:00:00Z")
            case "date-time":
                return parse_timestamp(text)
    except ValueError:
        pass
    return text
