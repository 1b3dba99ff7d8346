"""CEL's values as Python's, and what it means for two of them to be equal.

JSON is used as it is: None, bool, int, float, str, list and dict. The classes here are for the rest. No value is
ever changed.
"""

from __future__ import annotations

import contextlib
import re
from collections.abc import Container, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from kubekit.apimachinery.costly import checkpoint
from kubekit.cel import types
from kubekit.cel.errors import CelError, TooCostly
from kubekit.cel.types import Type

# What a look-up gives when it finds nothing. It is no value of CEL's: None is taken, for `null`.
ABSENT: Any = object()
LARGEST_VALUE_BYTES = 32 * 2**20

_ESCAPES = {"__underscores__": "__", "__dot__": ".", "__dash__": "-", "__slash__": "/"}
_ESCAPE = re.compile("|".join(_ESCAPES))
RESERVED = frozenset(
    {"true", "false", "null", "in", "as", "break", "const", "continue", "else", "for", "function"}
    | {"if", "import", "let", "loop", "package", "namespace", "return", "var", "void", "while"}
)


class Value:
    """Of a type that JSON lacks."""

    __slots__ = ()
    TYPE: ClassVar[Type]


class UInt(int, Value):
    TYPE = types.UINT


@dataclass(frozen=True, order=True, slots=True)
class Duration(Value):
    TYPE = types.DURATION
    nanos: int


@dataclass(frozen=True, order=True, slots=True)
class Timestamp(Value):
    TYPE = types.TIMESTAMP
    # Since 1970.
    nanos: int
    # In seconds east of UTC. It shows only when the timestamp is written.
    offset: int = field(default=0, compare=False)


@dataclass(frozen=True, slots=True)
class Optional(Value):
    TYPE = types.OPTIONAL
    value: Any = ABSENT


NONE = Optional()


@dataclass(frozen=True, slots=True, eq=False)
class _BoxedKey:
    """A map's key that Python would not keep apart, as it takes True for 1, or cannot hash. It equals only itself."""

    value: Any


_BOOL_KEYS = {True: _BoxedKey(True), False: _BoxedKey(False)}


class SchemaMap(dict[str, Any]):
    """Upstream is stricter with a map or a list that comes from a schema than with one that an expression makes."""

    __slots__ = ()


class SchemaList(list[Any]):
    __slots__ = ()


class Struct(SchemaMap):
    """An object with a schema. An expression spells its fields' names as identifiers, and a null is no field.

    A field that the schema does not declare cannot be read, but it counts for `size` and `==`.
    """

    __slots__ = ("declared",)

    def __init__(self, fields: Mapping[str, Any], declared: Container[str]) -> None:
        super().__init__(fields)
        self.declared = declared

    def member(self, spelled: Any) -> Any:
        if type(spelled) is not str or (name := unescaped(spelled)) not in self.declared:
            return ABSENT
        value = self.get(name)
        return ABSENT if value is None else value


class Unordered(SchemaList):
    """A list whose schema calls it a `set` or a `map`. Its order means nothing to `==`, and `+` merges."""

    __slots__ = ("keys",)

    def __init__(self, items: Sequence[Any], keys: Sequence[str]) -> None:
        super().__init__(items)
        self.keys = keys

    def identity(self, item: Any) -> Hashable:
        if self.keys and isinstance(item, dict):
            return _hashable([item.get(key) for key in self.keys])
        return _hashable(item)


def as_key(value: Any) -> Any:
    """The form in which a map holds it."""
    if type(value) is bool:
        return _BOOL_KEYS[value]
    if type(value) is bytes:
        raise CelError("unsupported key type")
    return _BoxedKey(value) if isinstance(value, _HOLDERS) else value


def entries_of(entries: dict[Any, Any]) -> Iterator[tuple[Any, Any]]:
    """A map's keys and values, as an expression sees them."""
    for key, value in entries.items():
        if type(entries) is Struct:
            yield (_escaped(key), value) if key in entries.declared else (None, None)
        else:
            yield key.value if type(key) is _BoxedKey else key, value


def _escaped(name: str) -> str:
    if name in RESERVED:
        return f"__{name}__"
    for spelled, plain in _ESCAPES.items():
        name = name.replace(plain, spelled)
    return name


def _hashable(value: Any) -> Hashable:
    if isinstance(value, list):
        checkpoint()
        return tuple(map(_hashable, value))
    if isinstance(value, dict):
        checkpoint()
        return frozenset((key, _hashable(item)) for key, item in value.items())
    if type(value) is Optional:
        return (Optional, _hashable(value.value))
    hashable: Hashable = value
    return hashable


def unescaped(spelled: str) -> str:
    """The name of a field, from the way an expression spells it: `a__dash__b` is `a-b`, and `__if__` is `if`."""
    if "__" not in spelled:
        return spelled
    if spelled == f"__{spelled[2:-2]}__" and spelled[2:-2] in RESERVED:
        return spelled[2:-2]
    return _ESCAPE.sub(lambda match: _ESCAPES[match[0]], spelled)


_TYPES: dict[type, Type] = {
    type(None): types.NULL,
    bool: types.BOOL,
    int: types.INT,
    float: types.DOUBLE,
    str: types.STRING,
    bytes: types.BYTES,
    list: types.LIST,
    SchemaList: types.LIST,
    Unordered: types.LIST,
    dict: types.MAP,
    SchemaMap: types.MAP,
    Struct: types.MAP,
    Type: types.TYPE,
}
_HOLDERS = (list, dict, Optional)
# A whole number is rounded to a double before it is compared with one. Below this size that changes nothing.
_INEXACT_PAIRS = ({int, float}, {UInt, float})
_LARGEST_EXACT = 2**53


def type_of(value: Any) -> Type:
    found: Type = _TYPES.get(type(value)) or value.TYPE
    return found


def size_of(value: Any) -> int:
    """As costs count it."""
    if isinstance(value, str | list | dict | bytes):
        return len(value)
    if type(value) is Optional:
        return size_of(value.value)
    return 1


def equal(left: Any, right: Any) -> bool:
    """Python's `==` is not enough: it takes True for 1, and it cannot be interrupted."""
    if not isinstance(left, _HOLDERS):
        if type(left) is not type(right) and {type(left), type(right)} in _INEXACT_PAIRS:
            return float(left) == float(right)
        return bool(left == right) and (type(left) is bool) == (type(right) is bool)
    if type(left) is Optional:
        return type(right) is Optional and equal(left.value, right.value)
    checkpoint()
    if isinstance(left, dict):
        if not isinstance(right, dict) or len(left) != len(right):
            return False
        if type(right) is Struct and type(left) is not Struct:
            return all(equal(item, right.member(key)) for key, item in left.items())
        return all(equal(item, right.get(key, ABSENT)) for key, item in left.items())
    assert isinstance(left, list)
    if not isinstance(right, list) or len(left) != len(right):
        return False
    if type(left) is Unordered:
        by_identity = {left.identity(item): item for item in left}
        return all(equal(by_identity.get(left.identity(item), ABSENT), item) for item in right)
    return all(equal(one, other) for one, other in zip(left, right, strict=True))


def positions(items: list[Any], wanted: Any) -> Iterator[int]:
    """Where a list has a value."""
    parts = wanted.values() if isinstance(wanted, dict) else [wanted]
    if any(map(_needs_our_equality, parts)):
        yield from (index for index, item in enumerate(items) if equal(item, wanted))
        return
    # For a flat value, Python's own search misses nothing, and is many times faster.
    index = -1
    with contextlib.suppress(ValueError):
        while True:
            index = items.index(wanted, index + 1)
            if equal(items[index], wanted):
                yield index


def _needs_our_equality(value: Any) -> bool:
    return isinstance(value, _HOLDERS) or (isinstance(value, int | float) and abs(value) >= _LARGEST_EXACT)


def contains(items: list[Any], wanted: Any) -> bool:
    return next(positions(items, wanted), None) is not None


def require_room(size_in_bytes: int) -> None:
    """Before building a value. Costs alone are no bound: they count a `+` of untyped strings as 1."""
    if size_in_bytes > LARGEST_VALUE_BYTES:
        raise TooCostly(f"operation cancelled: a value would take more than {LARGEST_VALUE_BYTES} bytes")


def require_key(key: Any) -> None:
    if not isinstance(key, str | int | float):
        raise CelError(f"a value of type {type_of(key)} cannot be an index or a key")


def no_such_overload() -> CelError:
    return CelError("no such overload")
