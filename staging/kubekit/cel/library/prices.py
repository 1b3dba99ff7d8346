"""What steps and functions cost, in upstream's units: about 1 for an operation, and 1 for reading ten characters.

Every price is asked twice. The estimate asks for the worst, from bounds on the arguments' sizes. The interpreter asks
for the actual cost, from the arguments themselves. Mostly one formula of the sizes serves both.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from kubekit.apimachinery.costly import checkpoint
from kubekit.cel.types import Type
from kubekit.cel.values import size_of

# The size of a value about which nothing is known.
UNBOUNDED = 2**64 - 1
NEW_LIST = 10
NEW_MAP = 30
# By macro: one round, apart from its body. Upstream spells a macro out in simpler steps, and these are their sum.
ROUND = {
    "all": 3,
    "exists": 4,
    "exists_one": 2,
    "map": 2 + NEW_LIST,
    "sortBy": 2 + NEW_LIST,
    "transformMap": 3,
    "transformMapEntry": 2,
}


class Bounds(NamedTuple):
    """What the estimate knows of an argument."""

    type: Type
    size: int
    # Of a list's items.
    item_size: int
    # Its value, if it is a literal.
    constant: Any


@dataclass(frozen=True, slots=True)
class Price:
    worst: Callable[[Sequence[Bounds]], int]
    actual: Callable[[Sequence[Any]], int]
    # The largest size of the result. Without it, the estimate knows nothing about that.
    result: Callable[[Sequence[Bounds]], int] | None = None
    # Whether the result is a new string or list, which takes memory.
    builds: bool = False
    # Whether `actual` can be asked about values of any type.
    needs_only_sizes: bool = False
    # In place of `actual`, where the checker could not tell which overload it would be.
    untyped: Callable[[Sequence[Any]], int] | None = None


def fixed(cost: int) -> Price:
    return Price(lambda _: cost, lambda _: cost, needs_only_sizes=True)


def by_sizes(
    formula: Callable[..., int], result: Callable[[Sequence[Bounds]], int] | None = None, builds: bool = False
) -> Price:
    """The formula is given the size of each argument."""
    return Price(
        worst=lambda bounds: formula(*[each.size for each in bounds]),
        actual=lambda arguments: formula(*map(size_of, arguments)),
        result=result,
        builds=builds,
        needs_only_sizes=True,
    )


def reading(size: int, times: int = 1) -> int:
    """In floats, as upstream has it: 30 characters cost 4, because 30 * 0.1 is a little more than 3."""
    return math.ceil(size * (times * 0.1))


def matching(text_size: int, pattern_size: int, *_: int) -> int:
    return reading(text_size + 1) * math.ceil(pattern_size * 0.25)


def size_of_first(bounds: Sequence[Bounds]) -> int:
    return bounds[0].size


def _worst_traversal(bounds: Sequence[Bounds]) -> int:
    subject = bounds[0]
    if not subject.type.parameters:
        return reading(subject.size)
    has_texts = subject.type.parameters[0].name in ("string", "bytes")
    return subject.size * (1 + (reading(subject.item_size) if has_texts else 0))


def _traversal(value: Any) -> int:
    if isinstance(value, str | bytes):
        return int(len(value.encode() if isinstance(value, str) else value) * 0.1)
    if isinstance(value, list):
        checkpoint()
        return sum(map(_traversal, value))
    if isinstance(value, dict):
        return _traversal(list(value)) + _traversal(list(value.values()))
    return 1


UNIT = fixed(1)
READS_FIRST = by_sizes(lambda size, *_: reading(size))
READS_FIRST_TWICE = by_sizes(lambda size, *_: reading(size, 2))
# For a result that is no larger than the first argument.
COPIES_FIRST = by_sizes(lambda size, *_: reading(size), size_of_first)
READS_SHORTER = by_sizes(lambda left, right: reading(min(left, right)))
# Looks at every part of the first argument.
TRAVERSES = Price(_worst_traversal, lambda arguments: _traversal(arguments[0]))
