"""The value of `self` in a rule: only declared fields, under escaped names, and with formats decoded."""

import base64
import re
from functools import lru_cache
from typing import Any

from google.protobuf.duration_pb2 import Duration
from google.protobuf.timestamp_pb2 import Timestamp

from kubekit.apimachinery.formats import duration_seconds
from kubekit.apimachinery.objects import Object
from kubekit.apimachinery.pruning import EMBEDDED, PRESERVE, property_of
from kubekit.apimachinery.times import parse_time

_RESERVED = re.compile(
    "true|false|null|in|as|break|const|continue|else|for|function|if|import|let|loop|package|namespace|return"
    "|var|void|while"
)
_ESCAPES = {"__": "__underscores__", ".": "__dot__", "-": "__dash__", "/": "__slash__"}
_STRING = {"type": "string"}
_OF_RESOURCE: dict[str, Object] = {
    "apiVersion": _STRING,
    "kind": _STRING,
    "metadata": {"type": "object", "properties": {"name": _STRING, "generateName": _STRING}},
}
_TYPED_FORMATS = ("byte", "date", "date-time", "duration")


@lru_cache(maxsize=4096)
def spellings(name: str) -> tuple[str, ...]:
    """How an expression can name a field; not at all, for some."""
    if _RESERVED.fullmatch(name):
        return f"__{name}__", name
    escaped = re.sub("__|[-./]", lambda match: _ESCAPES[match[0]], name)
    return (escaped,) if escaped.isascii() and escaped.isidentifier() else ()


def visible_properties(schema: Object) -> dict[str, Object]:
    properties: dict[str, Object] = schema.get("properties", {})
    return properties | _OF_RESOURCE if schema.get(EMBEDDED) else properties


def value_of(schema: Object, value: Any) -> Any:
    """Raises ValueError for a string that does not have its format."""
    if type(value) is list:
        return [value_of(schema.get("items", {}), item) for item in value]
    if type(value) is dict and schema.get("type") == "object":
        if "additionalProperties" in schema:
            return {key: value_of(property_of(schema, key) or {}, item) for key, item in value.items()}
        declared = visible_properties(schema)
        # No rule can name these, but `self == oldSelf` must notice them.
        preserved = {
            name: item for name, item in value.items() if name not in declared and schema.get(PRESERVE)
        }
        return preserved | {
            spelling: value_of(declared[name], item)
            for name, item in value.items()
            if item is not None and name in declared
            for spelling in spellings(name)
        }
    if type(value) is str and schema.get("format") in _TYPED_FORMATS and schema.get("type") == "string":
        return _formatted(schema["format"], value)
    return float(value) if type(value) is int and schema.get("type") == "number" else value


def _formatted(format: str, text: str) -> Any:
    if format == "byte":
        return base64.b64decode(text)
    if format == "duration":
        duration = Duration()
        duration.FromNanoseconds(round(duration_seconds(text) * 1e9))
        return duration
    seconds, micros = divmod(round(parse_time(text.upper() + "T00:00:00Z" * (format == "date")) * 1e6), 10**6)
    return Timestamp(seconds=seconds, nanos=micros * 1000)
