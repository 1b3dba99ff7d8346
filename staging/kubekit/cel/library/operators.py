"""Arithmetic, comparisons and `size`.

Numbers have 64 bits, and an overflow is an error. Division rounds toward zero. An int, a uint and a double can be
compared with each other, but not added.
"""

import itertools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

from kubekit.cel.library import prices
from kubekit.cel.library.overload import Overload, function, method
from kubekit.cel.library.prices import READS_SHORTER, UNIT, Bounds, Price
from kubekit.cel.values import (
    ABSENT,
    SchemaList,
    SchemaMap,
    Struct,
    UInt,
    as_key,
    equal,
    no_such_overload,
    require_room,
    type_of,
)

ORDERED_TYPES = ("int", "uint", "double", "bool", "duration", "timestamp", "string", "bytes")
_ORDERINGS = {"_<_": operator.lt, "_<=_": operator.le, "_>_": operator.gt, "_>=_": operator.ge}
# Two of these are compared in one step, whatever the estimate knows of their sizes.
_SMALL_TYPES = ("net.IP", "net.CIDR", "kubernetes.Quantity", "kubernetes.Semver")


def as_int(number: int) -> int:
    if not -(2**63) <= number < 2**63:
        raise ValueError("integer overflow")
    return int(number)


def as_uint(number: int) -> UInt:
    if not 0 <= number < 2**64:
        raise ValueError("unsigned integer overflow")
    return UInt(number)


def quotient(left: int, right: int) -> int:
    if right == 0:
        raise ValueError("division by zero")
    magnitude = abs(left) // abs(right)
    return magnitude if (left < 0) == (right < 0) else -magnitude


def _remainder(left: int, right: int) -> int:
    if right == 0:
        raise ValueError("modulus by zero")
    whole = quotient(left, right)
    if right == -1:
        as_int(whole)
    return left - whole * right


def _divide_doubles(left: float, right: float) -> float:
    if right == 0:
        return left * math.copysign(math.inf, right)
    return left / right


def _whole_arithmetic(name: str, calculate: Callable[[int, int], int]) -> list[Overload]:
    return [
        function(name, "int, int -> int", lambda left, right: as_int(calculate(left, right))),
        function(name, "uint, uint -> uint", lambda left, right: as_uint(calculate(left, right))),
    ]


def _concatenate(left: Any, right: Any) -> Any:
    require_room(len(left) + len(right))
    return left + right


def _of_numbers(compare: Callable[[Any, Any], bool]) -> Callable[[Any, Any], bool]:
    def ordered(left: float, right: float) -> bool:
        if math.isnan(left) or math.isnan(right):
            raise ValueError("NaN values cannot be ordered")
        if float in (type(left), type(right)):
            return compare(float(left), float(right))
        return compare(left, right)

    return ordered


def _orderings(name: str, compare: Callable[[Any, Any], bool]) -> list[Overload]:
    numbers = itertools.product(("int", "uint", "double"), repeat=2)
    return [
        *(function(name, f"{left}, {right} -> bool", _of_numbers(compare)) for left, right in numbers),
        *(function(name, f"{each}, {each} -> bool", compare) for each in ("bool", "duration", "timestamp")),
        *(function(name, f"{each}, {each} -> bool", compare, READS_SHORTER) for each in ("string", "bytes")),
    ]


def _worst_equality(bounds: Sequence[Bounds]) -> int:
    left, right = bounds
    if left.type == right.type:
        if left.type.name in _SMALL_TYPES:
            return 1
        if left.type.name == "kubernetes.NamedFormat":
            return prices.reading(64)
        if left.type.name == "kubernetes.URL":
            return 1 if right.size == prices.UNBOUNDED else prices.reading(right.size)
    return READS_SHORTER.worst(bounds)


def _equals(left: Any, right: Any) -> bool:
    """CEL's own values are unequal to one of another type. For those that Kubernetes adds, that is an error."""
    if type(left) is type(right):
        return equal(left, right)
    is_strict = isinstance(left, SchemaList | SchemaMap) or type_of(left).name.startswith(
        ("kubernetes.", "net.")
    )
    if is_strict and right is not None and type_of(left) != type_of(right):
        raise no_such_overload()
    is_beside_a_map = type(left) is Struct and type(right) in (dict, SchemaMap) and len(left) == len(right)
    if is_beside_a_map and any(name not in left.declared for name in left):
        raise no_such_overload()
    return equal(left, right)


def _has_key(key: Any, entries: dict[Any, Any]) -> bool:
    if type(entries) is Struct:
        return entries.member(key) is not ABSENT
    return isinstance(key, str | int | float) and as_key(key) in entries


def _by_the_interpreter(*_: Any) -> None:
    raise AssertionError("only the checker reads this row")


_JOINS = prices.by_sizes(
    lambda left, right: prices.reading(left + right),
    lambda bounds: bounds[0].size + bounds[1].size,
    builds=True,
)
_SIZED = ("string", "bytes", "list($A)", "map($A, $B)")

OVERLOADS = [
    *_whole_arithmetic("_+_", operator.add),
    *_whole_arithmetic("_-_", operator.sub),
    *_whole_arithmetic("_*_", operator.mul),
    *_whole_arithmetic("_/_", quotient),
    *_whole_arithmetic("_%_", _remainder),
    function("_+_", "double, double -> double", operator.add),
    function("_-_", "double, double -> double", operator.sub),
    function("_*_", "double, double -> double", operator.mul),
    function("_/_", "double, double -> double", _divide_doubles),
    function("-_", "int -> int", lambda number: as_int(-number)),
    function("-_", "double -> double", operator.neg),
    function("_+_", "string, string -> string", _concatenate, _JOINS),
    function("_+_", "bytes, bytes -> bytes", _concatenate, _JOINS),
    function("!_", "bool -> bool", operator.not_),
    function(
        "_==_", "$A, $A -> bool", _equals, Price(_worst_equality, READS_SHORTER.actual, needs_only_sizes=True)
    ),
    function("_!=_", "$A, $A -> bool", lambda left, right: not equal(left, right), READS_SHORTER),
    *(overload for name, compare in _ORDERINGS.items() for overload in _orderings(name, compare)),
    function("@in", "$A, map($A, $B) -> bool", _has_key, UNIT),
    *(function("size", f"{each} -> int", len) for each in _SIZED),
    *(method("size", f"{each} -> int", len) for each in _SIZED),
    function("_?_:_", "bool, $A, $A -> $A", _by_the_interpreter),
    function("_[_]", "list($A), int -> $A", _by_the_interpreter),
    function("_[_]", "map($A, $B), $A -> $B", _by_the_interpreter),
    function("_[_]", "optional(list($A)), int -> optional($A)", _by_the_interpreter),
    function("_[_]", "optional(map($A, $B)), $A -> optional($B)", _by_the_interpreter),
    function("_[?_]", "list($A), int -> optional($A)", _by_the_interpreter),
    function("_[?_]", "optional(list($A)), int -> optional($A)", _by_the_interpreter),
    function("_[?_]", "map($A, $B), $A -> optional($B)", _by_the_interpreter),
    function("_[?_]", "optional(map($A, $B)), $A -> optional($B)", _by_the_interpreter),
    method("or", "optional($A), optional($A) -> optional($A)", _by_the_interpreter),
    method("orValue", "optional($A), $A -> $A", _by_the_interpreter),
]
