"""Reads the protobuf bodies that kubectl and helm send, into the JSON form, from the schema table."""

import base64
import struct
from collections.abc import Iterator
from functools import cache
from typing import Any

import orjson

from kubekit.api.schema import facts
from kubekit.apimachinery.objects import Object
from kubekit.apimachinery.times import format_duration, format_micro_time, format_time

MAGIC = b"k8s\0"
_MAX_DEPTH = 100
_VARINT = 0
_FIXED_64 = 1
_DELIMITED = 2
_FIXED_32 = 5
_VARINT_TYPES = ("bool", "int32", "int64")


def decode_body(body: bytes, type_name: str) -> Object:
    """Raises ValueError. Zero values stay in the result; `decoding.Decoder` drops them."""
    if not body.startswith(MAGIC):
        raise ValueError("a protobuf body must begin with k8s\\0")
    envelope = dict(wire_fields(body[len(MAGIC) :]))
    try:
        type_meta = _message("runtime.TypeMeta", _delimited(envelope.get(1, b"")), 0)
        return type_meta | _message(type_name, _delimited(envelope.get(2, b"")), 0)
    except (OverflowError, OSError, struct.error) as error:
        raise ValueError(f"a protobuf value is out of range: {error}") from None


def _varint(data: bytes, position: int) -> tuple[int, int]:
    value = 0
    for count, byte in enumerate(data[position : position + 10]):
        value |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return value & (2**64 - 1), position + count + 1
    raise ValueError("truncated or overlong protobuf number")


def wire_fields(data: bytes) -> Iterator[tuple[int, int | bytes]]:
    position = 0
    while position < len(data):
        tag, position = _varint(data, position)
        wire_type = tag & 7
        if wire_type == _VARINT:
            number, position = _varint(data, position)
            yield tag >> 3, number
            continue
        if wire_type == _DELIMITED:
            length, position = _varint(data, position)
        elif wire_type in (_FIXED_32, _FIXED_64):
            length = 4 if wire_type == _FIXED_32 else 8
        else:
            raise ValueError(f"illegal protobuf wire type {wire_type}")
        if position + length > len(data):
            raise ValueError("truncated protobuf field")
        yield tag >> 3, data[position : position + length]
        position += length


def _delimited(raw: int | bytes) -> bytes:
    if isinstance(raw, int):
        raise ValueError("a protobuf field has the wrong wire type")
    return raw


@cache
def _rows_by_number(type_name: str) -> dict[int, dict[str, Any]]:
    return {row["pb"]: row for row in facts()["types"][type_name]["fields"] if "pb" in row}


def _message(type_name: str, data: bytes, depth: int) -> Object:
    if depth > _MAX_DEPTH:
        raise ValueError(f"nested more than {_MAX_DEPTH} levels deep")
    result: Object = {}
    rows = _rows_by_number(type_name)
    for number, raw in wire_fields(data):
        if (row := rows.get(number)) is None:
            continue
        name = row["name"]
        field_type = row["type"]
        if row.get("inline"):
            result |= _value(field_type, raw, depth)
        elif field_type.startswith("{}"):
            entry = dict(wire_fields(_delimited(raw)))
            key = _value("string", entry.get(1, b""), depth)
            absent = 0 if field_type[2:] in _VARINT_TYPES else b""
            result.setdefault(name, {})[key] = _value(field_type[2:], entry.get(2, absent), depth)
        elif field_type.startswith("[]") and not row.get("pbWrapped"):
            result.setdefault(name, []).extend(_repeated(field_type[2:], raw, depth))
        else:
            result[name] = _value(field_type, raw, depth)
    return result


def _repeated(type_name: str, raw: int | bytes, depth: int) -> Iterator[Any]:
    if type_name in _VARINT_TYPES and isinstance(raw, bytes):  # packed
        position = 0
        while position < len(raw):
            number, position = _varint(raw, position)
            yield _value(type_name, number, depth)
    else:
        yield _value(type_name, raw, depth)


def _value(type_name: str, raw: int | bytes, depth: int) -> Any:
    if type_name in _VARINT_TYPES:
        if not isinstance(raw, int):
            raise ValueError("a protobuf field has the wrong wire type")
        return bool(raw) if type_name == "bool" else raw - 2**64 if raw >= 2**63 else raw
    data = _delimited(raw)
    if type_name == "string":
        return data.decode(errors="replace")
    if type_name == "bytes":
        return base64.b64encode(data).decode()
    if type_name == "double":
        return struct.unpack("<d", data)[0]
    if type_name.startswith("[]"):  # a list that is not a field of its own sits in a wrapper message
        return [_value(type_name[2:], item, depth) for number, item in wire_fields(data) if number == 1]
    message = _message(type_name, data, depth + 1)
    special = facts()["types"][type_name].get("special")
    return _special(special, message) if special else message


def _special(special: str, message: Object) -> Any:
    """The types whose JSON form is not an object with their fields."""
    match special:
        case "Time":
            return format_time(message.get("seconds", 0)) if message else None
        case "MicroTime":
            seconds = message.get("seconds", 0) + message.get("nanos", 0) / 1e9
            return format_micro_time(seconds) if message else None
        case "Duration":
            return format_duration(message.get("duration", 0) / 1e9)
        case "Quantity":
            return message.get("string", "0")
        case "IntOrString":
            return message.get("strVal", "") if message.get("type") else message.get("intVal", 0)
        case "JSONSchemaPropsOrArray" | "JSONSchemaPropsOrBool" | "JSONSchemaPropsOrStringArray":
            alternatives = ("schema", "jSONSchemas", "property", "allows")
            return next((message[key] for key in alternatives if key in message), None)
        case _:
            raw = base64.b64decode(message.get("raw") or message.get("Raw") or "")
            return orjson.loads(raw) if raw else None
