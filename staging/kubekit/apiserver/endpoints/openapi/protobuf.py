"""Writes an OpenAPI version 2 document as protobuf, which is the only form that kubectl and helm ask for.

The messages and their field numbers are those of the package `openapi.v2`, as gnostic defines it. Each function
here returns the bytes of one message. In protobuf, a message is just its fields one after another.
"""

import struct
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

import orjson

from kubekit.apimachinery import yaml_codec
from kubekit.apimachinery.objects import Object

_METHODS = {"get": 2, "put": 3, "post": 4, "delete": 5, "patch": 8}
# The keywords of a schema that hold a single value, by its type.
_TEXTS = {"$ref": 1, "format": 2, "title": 3, "description": 4, "pattern": 13}
_DOUBLES = {"multipleOf": 6, "maximum": 7, "minimum": 9}
_WHOLE_NUMBERS = {
    "exclusiveMaximum": 8,
    "exclusiveMinimum": 10,
    "maxLength": 11,
    "minLength": 12,
    "maxItems": 14,
    "minItems": 15,
    "uniqueItems": 16,
    "maxProperties": 17,
    "minProperties": 18,
}


def encode(document: Object) -> bytes:
    info = document["info"]
    fields = [
        _text(1, document["swagger"]),
        _nested(2, _text(1, info["title"]) + _text(2, info["version"])),
        _nested(8, _named(2, document["paths"], _path)),
        _nested(9, _named(1, document["definitions"], _schema)),
    ]
    return b"".join(fields)


def _path(path: Object) -> bytes:
    fields = [
        _nested(number, _operation(path[method])) for method, number in _METHODS.items() if method in path
    ]
    fields += [_nested(9, _parameter(parameter)) for parameter in path["parameters"]]
    return b"".join(fields)


def _operation(operation: Object) -> bytes:
    fields = [_text(3, operation["description"]), _text(5, operation["operationId"])]
    fields += [_text(6, media_type) for media_type in operation["produces"]]
    fields += [_text(7, media_type) for media_type in operation["consumes"]]
    fields += [_nested(8, _parameter(parameter)) for parameter in operation["parameters"]]
    fields.append(_nested(9, _named(1, operation["responses"], _response)))
    fields.append(_extensions(13, operation))
    return b"".join(fields)


def _parameter(parameter: Object) -> bytes:
    """It comes in a wrapper for each choice: not a reference; in the body or not; in the query or the path."""
    name = parameter["name"]
    place = parameter["in"]
    required = parameter.get("required", False)
    if place == "body":
        fields = (
            _text(2, name) + _text(3, place) + _whole(4, required) + _nested(5, _schema(parameter["schema"]))
        )
        return _nested(1, _nested(1, fields))
    fields = _whole(1, required) + _text(2, place) + _text(3, parameter["description"]) + _text(4, name)
    if place == "query":
        return _nested(1, _nested(2, _nested(3, fields + _text(6, parameter["type"]))))
    return _nested(1, _nested(2, _nested(4, fields + _text(5, parameter["type"]))))


def _response(response: Object) -> bytes:
    return _nested(1, _text(1, response["description"]) + _nested(2, _nested(1, _schema(response["schema"]))))


def _schema(schema: Object) -> bytes:
    fields = [_keyword(keyword, value) for keyword, value in schema.items()]
    return b"".join([*fields, _extensions(31, schema)])


def _keyword(keyword: str, value: Any) -> bytes:
    if keyword in _TEXTS:
        return _text(_TEXTS[keyword], value)
    if keyword in _DOUBLES:
        return _varint(_DOUBLES[keyword] << 3 | 1) + struct.pack("<d", value)
    if keyword in _WHOLE_NUMBERS:
        return _whole(_WHOLE_NUMBERS[keyword], value)
    match keyword:
        case "required":
            return b"".join([_text(19, name) for name in value])
        case "enum":
            return b"".join([_nested(20, _anything(choice)) for choice in value])
        case "additionalProperties":
            return _nested(21, _whole(2, value) if isinstance(value, bool) else _nested(1, _schema(value)))
        case "type":
            return _nested(22, _text(1, value))
        case "items":
            return _nested(23, _nested(1, _schema(value)))
        case "properties":
            return _nested(25, _named(1, value, _schema))
    return b""


def _extensions(number: int, owner: Object) -> bytes:
    return _named(number, {key: value for key, value in owner.items() if key.startswith("x-")}, _anything)


def _anything(value: Any) -> bytes:
    """A value of no fixed type travels as YAML text."""
    return _text(2, _as_yaml(orjson.dumps(value)))


@lru_cache(maxsize=64)  # most values are "atomic", or the kind that the operation before had
def _as_yaml(json_text: bytes) -> str:
    return yaml_codec.dump(orjson.loads(json_text))


def _named(number: int, values: Mapping[str, Any], write: Callable[[Any], bytes]) -> bytes:
    """A map is a repeated field of messages, each with a name and a value."""
    return b"".join(
        [_nested(number, _text(1, name) + _nested(2, write(value))) for name, value in values.items()]
    )


def _text(number: int, text: str) -> bytes:
    return _nested(number, text.encode())


def _nested(number: int, data: bytes) -> bytes:
    return _varint(number << 3 | 2) + _varint(len(data)) + data


def _whole(number: int, value: int) -> bytes:
    return _varint(number << 3) + _varint(value % 2**64)


@lru_cache(maxsize=1024)
def _varint(value: int) -> bytes:
    """Seven bits to a byte, the lowest first. The eighth says that more follow."""
    written = bytearray()
    while value > 0x7F:
        written.append(value & 0x7F | 0x80)
        value >>= 7
    written.append(value)
    return bytes(written)
