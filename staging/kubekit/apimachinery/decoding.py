"""Brings a client's JSON into the one form that is stored, in a single walk over its schema.

The walk checks types, drops nulls, unknown fields and meaningless zeros, adds the fields that the
wire form always has, writes quantities and times canonically, and applies defaults. Two objects
that mean the same are equal afterwards, which is how a write that changes nothing is recognised.

Upstream gets the same from decoding into Go structs (`runtime.Serializer`) and its `SetDefaults_` functions.
"""

import base64
import contextlib
import re
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache, partial
from typing import Any

import orjson

from kubekit.api.schema import Schema, schema_of
from kubekit.apimachinery.costly import load_json
from kubekit.apimachinery.objects import Object, clone
from kubekit.apimachinery.pruning import Pruner
from kubekit.apimachinery.quantity import Quantity, with_digits
from kubekit.apimachinery.times import (
    format_duration,
    format_micro_time,
    format_time,
    parse_duration,
    parse_time,
)

# By type name: a function that fills in the defaults of one struct, after its fields are decoded.
Defaults = Mapping[str, Callable[[Any], None]]

MAX_DEPTH = 200
# Far more than fit in etcd with any content; a body of bare `{}` would otherwise take seconds to refuse.
MAX_STRUCTS = 50_000
_ZEROS: dict[str, Any] = {
    "string": "",
    "bool": False,
    "int32": 0,
    "int64": 0,
    "double": 0,
    "IntOrString": 0,
    "Quantity": "0",
    "Duration": "0s",
}
# Each with what it may be instead.
_HOLD_A_SCHEMA = {"JSONSchemaPropsOrArray": list, "JSONSchemaPropsOrBool": bool}
_JSON_TYPES = {str: "string", bool: "bool", int: "number", float: "number", list: "array", dict: "object"}


class DecodeError(ValueError):
    def __init__(self, path: str, problem: str) -> None:
        super().__init__(f"{path.lstrip('.') or 'the body'}: {problem}")


class Decoder:
    """Decodes one value. Afterwards `unknown` holds the paths of the fields that it dropped.

    `emptied` holds those of the lists and maps that were sent without items, and so count as left out.
    """

    def __init__(
        self,
        defaults: Defaults | None = None,
        is_stored: bool = False,
        keeps_nulls: bool = False,
        decoded_before: Iterable[object] = (),
    ) -> None:
        """Where it meets one of the dicts and lists in `decoded_before`, it only makes a copy."""
        self._decoded_before = {id(part): part for part in decoded_before if part}
        self._keeps_nulls = keeps_nulls
        self._is_stored = is_stored
        self._defaults = defaults
        self.unknown: list[str] = []
        self.emptied: list[str] = []
        self._structs = 0

    def decode(self, schema: Schema, value: Any, path: str = "", depth: int = 0) -> Any:
        """Returns a new value and leaves the given one alone. Raises DecodeError."""
        kind = schema.kind
        if depth > MAX_DEPTH:
            raise DecodeError(path[:100], f"nested more than {MAX_DEPTH} levels deep")
        if id(value) in self._decoded_before:
            return clone(value)
        if kind == "struct":
            return self._struct(schema, {} if value is None else value, path, depth + 1)
        if value is None:
            return _ZEROS.get(kind)
        element = schema.element
        if element is None:
            if kind not in _SCALARS:
                return self._free_form(schema, value, path, depth)
            try:
                return _SCALARS[kind](value)
            except (ValueError, OverflowError, OSError) as error:
                raise DecodeError(path, str(error)) from None
        container: Any = list if kind == "list" else dict
        if not isinstance(value, container):
            raise DecodeError(path, _mismatch(value, "array" if kind == "list" else "object"))
        if kind == "list":
            return [self.decode(element, item, f"{path}[{i}]", depth + 1) for i, item in enumerate(value)]
        items = {}
        for key in sorted(value):
            item = value[key]
            is_as_wanted = type(item) is str and element.kind == "string"
            items[key] = item if is_as_wanted else self.decode(element, item, f"{path}.{key}", depth + 1)
        if element.kind == "Quantity":
            return {key: _rounded_to_millis(item) for key, item in items.items()}
        return items

    def _free_form(self, schema: Schema, value: Any, path: str, depth: int) -> Any:
        if schema.kind in _HOLD_A_SCHEMA and type(value) is not _HOLD_A_SCHEMA[schema.kind]:
            # Upstream reads these with a decoder of their own, which does not report unknown fields.
            reported = len(self.unknown)
            inner = self._struct(schema_of("apiextensions.v1.JSONSchemaProps"), value, path, depth + 1)
            del self.unknown[reported:]
            return inner
        try:
            value = _untyped(value, depth)
        except ValueError as error:
            raise DecodeError(path, str(error)) from None
        if schema.openapi is None:
            return value
        if type(value) is not dict:
            raise DecodeError(path, _mismatch(value, "object"))
        decode_metadata = partial(self.decode, schema.child("metadata"))
        pruner = Pruner(
            self.unknown, self._defaults is not None, decode_metadata, self._is_stored, self._keeps_nulls
        )
        try:
            return pruner.prune(schema.openapi, {"metadata": {}} | value, path, is_resource=True)
        except DecodeError:
            raise
        except ValueError as error:
            raise DecodeError(path, str(error)) from None

    def _struct(self, schema: Schema, value: Any, path: str, depth: int) -> Object:
        if type(value) is not dict:
            raise DecodeError(path, _mismatch(value, "object"))
        self._structs += 1
        if self._structs > MAX_STRUCTS:
            raise DecodeError(path, f"the body has more than {MAX_STRUCTS} objects in it")
        result = {}
        fields = schema.fields
        for name, item in value.items():
            field = fields.get(name)
            if field is None:
                self.unknown.append(f"{path}.{name}"[1:])
            elif item is not None:
                if type(item) is not field.plain_type:
                    if field.schema.kind == "JSONSchemaPropsOrArray" and _is_no_schema(item):
                        continue
                    item = self.decode(field.schema, item, f"{path}.{name}", depth)
                if item:
                    result[name] = item
                elif field.schema.element:
                    self.emptied.append(f"{path}.{name}"[1:])
                elif not field.drops_zero:
                    result[name] = item
        for field in schema.always_present:
            if field.name not in result:
                result[field.name] = self.decode(field.schema, None, path, depth)
        if self._defaults is not None:
            for field in schema.defaulted:
                result.setdefault(field.name, field.default)
            if apply_defaults := self._defaults.get(schema.name):
                apply_defaults(result)
        return result


def _is_no_schema(value: Any) -> bool:
    """As the `items` of a definition's schema, anything but an object or a list of some counts as left out."""
    return type(value) not in (dict, list) or value == []


def _mismatch(value: Any, wanted: str) -> str:
    return f"cannot unmarshal {_JSON_TYPES.get(type(value), 'value')} into a field of type {wanted}"


def _exactly(python_type: type, name: str) -> Callable[[Any], Any]:
    def check(value: Any) -> Any:
        if type(value) is not python_type:
            raise ValueError(_mismatch(value, name))
        return value

    return check


def _integer(bits: int) -> Callable[[Any], int]:
    limit = 1 << (bits - 1)

    def check(value: Any) -> int:
        if type(value) is not int or not -limit <= value < limit:
            raise ValueError(_mismatch(value, f"int{bits}"))
        return value

    return check


_string = _exactly(str, "string")
_int32 = _integer(32)


def _double(value: Any) -> Any:
    if type(value) not in (int, float):
        raise ValueError(_mismatch(value, "number"))
    return value


def _bytes(value: Any) -> str:
    if type(value) is list and all(type(each) is int and 0 <= each < 256 for each in value):
        return base64.b64encode(bytes(value)).decode()  # Go reads this form too
    try:
        raw = base64.b64decode(_string(value).replace("\n", "").replace("\r", ""), validate=True)
    except ValueError as error:
        raise ValueError(f"illegal base64 data: {error}") from None
    return base64.b64encode(raw).decode()


def _quantity(value: Any) -> str:
    return _canonical_quantity(str(value) if type(value) in (int, float) else _string(value).strip())


@lru_cache(maxsize=1024)
def _canonical_quantity(text: str) -> str:
    return str(Quantity.parse(with_digits(text)))


@lru_cache(maxsize=1024)
def _rounded_to_millis(text: str) -> str:
    """Resource lists count in thousandths at the finest."""
    quantity = Quantity.parse(text)
    return str(Quantity.of_millis(quantity.millis, quantity.notation))


@lru_cache(maxsize=256)
def _canonical_time(text: str) -> str:
    return format_time(parse_time(text))


def _micro_time(value: Any) -> str:
    if not re.search(r"\.[0-9]{6}(?![0-9])", _string(value)):
        raise ValueError(
            f"{value[:64]!r} is not a time with six decimals, such as 2006-01-02T15:04:05.000000Z"
        )
    return format_micro_time(parse_time(value))


def _untyped(value: Any, depth: int) -> Any:
    """A copy. Counting brackets settles the depth of all but large values without a walk."""
    with contextlib.suppress(orjson.JSONEncodeError):
        text = orjson.dumps(value)
        if depth + text.count(b"{") + text.count(b"[") <= MAX_DEPTH or depth + _depth_of(value) <= MAX_DEPTH:
            return load_json(text)
    raise ValueError(f"nested more than {MAX_DEPTH} levels deep")


def _depth_of(value: Any) -> int:
    if type(value) not in (dict, list):
        return 0
    return 1 + max(map(_depth_of, value.values() if type(value) is dict else value), default=0)


_SCALARS: dict[str, Callable[[Any], Any]] = {
    "string": _string,
    "bool": _exactly(bool, "bool"),
    "int32": _int32,
    "int64": _integer(64),
    "double": _double,
    "bytes": _bytes,
    "IntOrString": lambda value: value if type(value) is str else _int32(value),
    "Quantity": _quantity,
    "Time": lambda value: _canonical_time(_string(value)),
    "MicroTime": _micro_time,
    "Duration": lambda value: format_duration(parse_duration(_string(value))),
}
