"""Lists: `+` and `in`, Kubernetes' `sum`, `min` and their like, and lists taken as sets."""

import itertools
from collections.abc import Callable
from typing import Any

from kubekit.apimachinery.costly import checkpoint
from kubekit.cel.errors import CelError
from kubekit.cel.library import prices
from kubekit.cel.library.operators import ORDERED_TYPES, as_int, as_uint
from kubekit.cel.library.overload import function, method
from kubekit.cel.library.prices import TRAVERSES, Price
from kubekit.cel.library.times import add_durations
from kubekit.cel.values import (
    ABSENT,
    Duration,
    SchemaList,
    Timestamp,
    UInt,
    Unordered,
    contains,
    no_such_overload,
    positions,
    require_room,
    type_of,
)

_NUMBERS = {int, UInt, float}
_ORDERED = {bool, str, bytes, Duration, Timestamp}
_ZEROS = {"int": 0, "uint": UInt(0), "double": 0.0, "duration": Duration(0)}
_ADDITIONS: dict[type, Callable[[Any, Any], Any]] = {
    int: lambda left, right: as_int(left + right),
    UInt: lambda left, right: as_uint(left + right),
    float: lambda left, right: left + right,
    Duration: add_durations,
}


def item_at(items: list[Any], index: Any) -> Any:
    """ABSENT beyond its ends."""
    allowed = {int} if isinstance(items, SchemaList) else _NUMBERS
    if type(index) not in allowed or index % 1:
        raise CelError(f"unsupported index type '{type_of(index)}' in list")
    return items[int(index)] if 0 <= index < len(items) else ABSENT


def sorted_by(items: list[Any], keys: list[Any]) -> list[Any]:
    _require_comparable(keys)
    return [items[index] for index in sorted(range(len(keys)), key=keys.__getitem__)]


def _concatenate(left: list[Any], right: list[Any]) -> list[Any]:
    require_room(8 * (len(left) + len(right)))
    if type(left) is not Unordered:
        return left + right
    # An item that is there already keeps its place, and gets the later value.
    merged = {left.identity(item): item for item in itertools.chain(left, right)}
    return Unordered(list(merged.values()), left.keys)


def _require_comparable(items: list[Any]) -> None:
    classes = {type(item) for item in items}
    if not (classes <= _NUMBERS or (len(classes) == 1 and classes <= _ORDERED)):
        raise no_such_overload()


def _require_ordered_types(items: list[Any]) -> None:
    if not {type(item) for item in items} <= _NUMBERS | _ORDERED:
        raise no_such_overload()


def _are_alike(one: Any, other: Any) -> bool:
    """Kubernetes' functions pass over two items that cannot be compared with each other."""
    return type(one) is type(other) or {type(one), type(other)} <= _NUMBERS


def _is_sorted(items: list[Any]) -> bool:
    _require_ordered_types(items)
    return not any(_are_alike(left, right) and left > right for left, right in itertools.pairwise(items))


def _extreme(choose: Callable[..., Any]) -> Callable[[list[Any]], Any]:
    def extreme(items: list[Any]) -> Any:
        if not items:
            raise ValueError(f"{choose.__name__} called on empty list")
        _require_ordered_types(items)
        return choose(item for item in items if _are_alike(item, items[0]))

    return extreme


def _sum_from(zero: Any) -> Callable[[list[Any]], Any]:
    def total(items: list[Any]) -> Any:
        if not items:
            return zero
        result = items[0]
        add = _ADDITIONS.get(type(result))
        if add is None or any(type(item) is not type(result) for item in items):
            raise no_such_overload()
        for item in items[1:]:
            result = add(result, item)
        return result

    return total


def _has_all(items: list[Any], wanted: list[Any]) -> bool:
    return all(contains(items, each) for each in wanted)


def _has_any(items: list[Any], wanted: list[Any]) -> bool:
    return any(contains(items, each) for each in wanted)


def _is_in(wanted: Any, items: list[Any]) -> bool:
    return contains(items, wanted)


def _distinct(items: list[Any]) -> list[Any]:
    kept: list[Any] = []
    for item in items:
        if not contains(kept, item):
            kept.append(item)
    return kept


def _flatten(items: list[Any], depth: int = 1) -> list[Any]:
    if depth < 0:
        raise ValueError("level must be non-negative")
    checkpoint()
    flat = []
    for item in items:
        flat += _flatten(item, depth - 1) if depth and isinstance(item, list) else [item]
        require_room(8 * len(flat))
    return flat


def _slice(items: list[Any], start: int, end: int) -> list[Any]:
    if not 0 <= start <= end <= len(items):
        raise ValueError(f"cannot slice({start}, {end}) a list of length {len(items)}")
    return items[start:end]


_JOINS = Price(lambda _: 1, lambda _: 1, lambda bounds: bounds[0].size + bounds[1].size, builds=True)
_EACH_PAIR = prices.by_sizes(lambda left, right: 1 + left * right)
_EACH_PAIR_TWICE = prices.by_sizes(lambda left, right: 1 + 2 * left * right)
_NEW_LIST = prices.by_sizes(lambda size, *_: 1 + prices.NEW_LIST + size, prices.size_of_first, builds=True)
_EACH_WITH_EACH = prices.by_sizes(lambda size: 1 + prices.NEW_LIST + 2 * size * size, prices.size_of_first)
_COUNTS_UP = Price(lambda _: 1, lambda arguments: 1 + prices.NEW_LIST + max(arguments[0], 0))
_TWO_LISTS = "list($A), list($A) -> bool"

# Upstream makes a set of a literal list beforehand, and takes nothing for a look into that.
IN_CONSTANTS = function("@in", "$A, list($A) -> bool", _is_in, prices.fixed(0))

OVERLOADS = [
    function("_+_", "list($A), list($A) -> list($A)", _concatenate, _JOINS),
    function("@in", "$A, list($A) -> bool", _is_in, prices.by_sizes(lambda _, size: size)),
    *(method("isSorted", f"list({each}) -> bool", _is_sorted, TRAVERSES) for each in ORDERED_TYPES),
    *(method("min", f"list({each}) -> {each}", _extreme(min), TRAVERSES) for each in ORDERED_TYPES),
    *(method("max", f"list({each}) -> {each}", _extreme(max), TRAVERSES) for each in ORDERED_TYPES),
    *(method("sum", f"list({each}) -> {each}", _sum_from(zero), TRAVERSES) for each, zero in _ZEROS.items()),
    method("indexOf", "list($A), $A -> int", lambda *both: next(positions(*both), -1), TRAVERSES),
    method("lastIndexOf", "list($A), $A -> int", lambda *both: max(positions(*both), default=-1), TRAVERSES),
    function("sets.contains", _TWO_LISTS, _has_all, _EACH_PAIR),
    function("sets.intersects", _TWO_LISTS, _has_any, _EACH_PAIR),
    function("sets.equivalent", _TWO_LISTS, lambda a, b: _has_all(a, b) and _has_all(b, a), _EACH_PAIR_TWICE),
]

STORED_ONLY = [
    method("distinct", "list($A) -> list($A)", _distinct, _EACH_WITH_EACH),
    method("flatten", "list(list($A)) -> list($A)", _flatten, _NEW_LIST),
    method("flatten", "list(dyn), int -> list(dyn)", _flatten, _NEW_LIST),
    method("reverse", "list($A) -> list($A)", lambda items: items[::-1], _NEW_LIST),
    method("slice", "list($A), int, int -> list($A)", _slice, _NEW_LIST),
    method("sort", "list($A) -> list($A)", lambda items: sorted_by(items, items), _EACH_WITH_EACH),
    function("lists.range", "int -> list(int)", lambda count: list(range(count)), _COUNTS_UP),
]
