"""Optionals: a value, or none. `self.?limit.orValue(10)` says in one step what takes `has()` and a `?:` otherwise."""

from typing import Any

from kubekit.cel.library.overload import function, method
from kubekit.cel.library.times import parse_timestamp
from kubekit.cel.values import NONE, Duration, Optional, no_such_overload

_ZERO_TIMES = (Duration(0), parse_timestamp("0001-01-01T00:00:00Z"))


def _value(optional: Optional) -> Any:
    if optional is NONE:
        raise ValueError("optional.none() dereference")
    return optional.value


def _unless_zero(value: Any) -> Optional:
    return NONE if not value or value in _ZERO_TIMES else Optional(value)


def _unwrap(items: list[Any]) -> list[Any]:
    if any(type(item) is not Optional for item in items):
        raise no_such_overload()
    return [item.value for item in items if item is not NONE]


OVERLOADS = [
    function("optional.of", "$A -> optional($A)", Optional),
    function("optional.ofNonZeroValue", "$A -> optional($A)", _unless_zero),
    function("optional.none", "-> optional($A)", lambda: NONE),
    method("hasValue", "optional($A) -> bool", lambda optional: optional is not NONE),
    method("value", "optional($A) -> $A", _value),
    method("first", "list($A) -> optional($A)", lambda items: Optional(items[0]) if items else NONE),
    method("last", "list($A) -> optional($A)", lambda items: Optional(items[-1]) if items else NONE),
    function("optional.unwrap", "list(optional($A)) -> list($A)", _unwrap),
    method("unwrapOpt", "list(optional($A)) -> list($A)", _unwrap),
]
