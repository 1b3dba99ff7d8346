"""CEL's values as Python's, and what it means for two of them to be equal.

JSON is used as it is: None, bool, int, float, str, list and dict. The classes here are for the rest. No value is
ever changed.
"""

from __future__ import annotations

import contextlib
import re
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from kubekit.apimachinery.costly import stop_if_abandoned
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


class Struct(dict[str, Any]):
    """An object with a schema. An expression spells its fields' names as identifiers, and a null is no field."""

    __slots__ = ()

    def member(self, spelled: Any) -> Any:
        value = self.get(unescaped(spelled)) if type(spelled) is str else None
        return ABSENT if value is None else value


class Unordered(list[Any]):
    """A list whose schema calls it a `set` or a `map`. Its order means nothing to `==`, and `+` merges."""

    __slots__ = ("keys",)

    def __init__(self, items: Sequence[Any], keys: Sequence[str]) -> None:
        super().__init__(items)
        self.keys = keys

    def identity(self, item: Any) -> Hashable:
        if self.keys and isinstance(item, dict):
            return _hashable([item.get(key) for key in self.keys])
        return _hashable(item)


def _hashable(value: Any) -> Hashable:
    if isinstance(value, list):
        stop_if_abandoned()
        return tuple(map(_hashable, value))
    if isinstance(value, dict):
        stop_if_abandoned()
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
    Unordered: types.LIST,
    dict: types.MAP,
    Struct: types.MAP,
    Type: types.TYPE,
}
_HOLDERS = (list, dict, Optional)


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
        return bool(left == right) and (type(left) is bool) == (type(right) is bool)
    if type(left) is Optional:
        return type(right) is Optional and equal(left.value, right.value)
    stop_if_abandoned()
    if isinstance(left, dict):
        if not isinstance(right, dict) or len(left) != len(right):
            return False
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
    if any(isinstance(part, _HOLDERS) for part in parts):
        yield from (index for index, item in enumerate(items) if equal(item, wanted))
        return
    # For a flat value, Python's own search misses nothing, and is many times faster.
    index = -1
    with contextlib.suppress(ValueError):
        while True:
            index = items.index(wanted, index + 1)
            if equal(items[index], wanted):
                yield index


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
