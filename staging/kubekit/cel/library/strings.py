"""Strings: searching, cutting and joining them, and regular expressions. Every index counts characters."""

import math
from collections.abc import Sequence
from typing import Any

from kubekit.apimachinery.patterns import compile_pattern
from kubekit.cel.library import prices
from kubekit.cel.library.overload import function, method
from kubekit.cel.library.prices import COPIES_FIRST, READS_FIRST, READS_FIRST_TWICE, TRAVERSES, Bounds, Price
from kubekit.cel.values import require_room

# Unicode's white space. Python's `strip` would take four control characters too.
_SPACES = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
_ESCAPES = {"\\": "\\", '"': '"', "\a": "a", "\b": "b", "\f": "f", "\n": "n", "\r": "r", "\t": "t", "\v": "v"}


def quote(text: str) -> str:
    for character, letter in _ESCAPES.items():
        text = text.replace(character, "\\" + letter)
    return f'"{text}"'


def _require_within(index: int, last: float) -> None:
    if not 0 <= index <= last:
        raise ValueError(f"index out of range: {index}")


def _char_at(text: str, index: int) -> str:
    _require_within(index, len(text))
    return text[index : index + 1]


def _index_of(text: str, part: str, start: int = 0) -> int:
    if not part:
        return start
    _require_within(start, math.inf)
    return text.find(part, start)


def _last_index_of(text: str, part: str, start: int | None = None) -> int:
    if start is None:
        start = len(text) if not part else max(len(text) - 1, 0)
    if not part:
        return start
    _require_within(start, math.inf)
    if start >= len(text):
        return -1
    # Forward through the reversed text, because Python's `rfind` can take quadratic time.
    searched = text[: start + len(part)]
    found = searched[::-1].find(part[::-1])
    return -1 if found < 0 else len(searched) - found - len(part)


def _substring(text: str, start: int, end: int | None = None) -> str:
    if end is not None and start > end:
        raise ValueError(f"invalid substring range. start: {start}, end: {end}")
    _require_within(start, len(text))
    _require_within(end or 0, len(text))
    return text[start:end]


def _replace(text: str, old: str, new: str, limit: int = -1) -> str:
    count = text.count(old) if limit < 0 else min(limit, text.count(old))
    require_room(len(text) + count * (len(new) - len(old)))
    return text.replace(old, new, count)


def _split(text: str, separator: str, limit: int = -1) -> list[str]:
    if limit == 0:
        return []
    if separator:
        return text.split(separator, max(limit - 1, -1))
    if 0 < limit < len(text):
        return [*text[: limit - 1], text[limit - 1 :]]
    return list(text)


def _joined_size(parts: list[Any], separator: str = "") -> int:
    return sum(len(part) for part in parts if type(part) is str) + len(separator) * max(len(parts) - 1, 0)


def _join(parts: list[Any], separator: str = "") -> str:
    if any(type(part) is not str for part in parts):
        raise ValueError("join: invalid input: an item is no string")
    return separator.join(parts)


def _matches(text: str, pattern: str) -> bool:
    return compile_pattern(pattern).search(text)


def _find_all(text: str, pattern: str, limit: int = -1) -> list[str]:
    return compile_pattern(pattern).find_all(text, None if limit < 0 else limit)


def _find(text: str, pattern: str) -> str:
    return "".join(_find_all(text, pattern, 1))


def _largest_replaced(bounds: Sequence[Bounds]) -> int:
    text, old, new = bounds[:3]
    shortest_old = len(old.constant or "")
    if shortest_old == 0:
        return (text.size + 1) * new.size + text.size
    if new.size <= shortest_old:
        return text.size
    return math.ceil(text.size / shortest_old) * new.size


def _most_parts(bounds: Sequence[Bounds]) -> int:
    limit = bounds[2].constant if len(bounds) > 2 else None
    if limit is None:
        return bounds[0].size
    return prices.UNBOUNDED if limit < 0 else int(limit)


def _largest_joined(bounds: Sequence[Bounds]) -> int:
    parts = bounds[0]
    texts = parts.size * parts.item_size if parts.type.parameters else 0
    separators = bounds[1].size * max(parts.size - 1, 0) if len(bounds) > 1 else 0
    return min(texts + separators, prices.UNBOUNDED)


_COMPARES_AN_END = Price(
    lambda bounds: prices.reading(bounds[1].size), READS_FIRST.actual, needs_only_sizes=True
)
_SEARCHES = prices.by_sizes(lambda text, part: prices.reading(text) * prices.reading(part))
_MATCHES = prices.by_sizes(prices.matching)
_FINDS = prices.by_sizes(prices.matching, prices.size_of_first)
_REPLACES = Price(READS_FIRST_TWICE.worst, READS_FIRST_TWICE.actual, _largest_replaced, builds=True)
_SPLITS = Price(READS_FIRST_TWICE.worst, READS_FIRST_TWICE.actual, _most_parts, builds=True)
_JOINS = Price(
    worst=lambda bounds: prices.reading(_largest_joined(bounds)),
    actual=lambda arguments: prices.reading(_joined_size(*arguments), 2),
    result=_largest_joined,
)
_QUOTES = prices.by_sizes(prices.reading, lambda bounds: 2 * bounds[0].size + 2)

OVERLOADS = [
    method("contains", "string, string -> bool", str.__contains__, _SEARCHES),
    method("startsWith", "string, string -> bool", str.startswith, _COMPARES_AN_END),
    method("endsWith", "string, string -> bool", str.endswith, _COMPARES_AN_END),
    method("charAt", "string, int -> string", _char_at),
    method("indexOf", "string, string -> int", _index_of, TRAVERSES),
    method("indexOf", "string, string, int -> int", _index_of, TRAVERSES),
    method("lastIndexOf", "string, string -> int", _last_index_of, TRAVERSES),
    method("lastIndexOf", "string, string, int -> int", _last_index_of, TRAVERSES),
    method("lowerAscii", "string -> string", lambda text: text.encode().lower().decode(), COPIES_FIRST),
    method("upperAscii", "string -> string", lambda text: text.encode().upper().decode(), COPIES_FIRST),
    method("trim", "string -> string", lambda text: text.strip(_SPACES), COPIES_FIRST),
    method("substring", "string, int -> string", _substring, COPIES_FIRST),
    method("substring", "string, int, int -> string", _substring, COPIES_FIRST),
    method("replace", "string, string, string -> string", _replace, _REPLACES),
    method("replace", "string, string, string, int -> string", _replace, _REPLACES),
    method("split", "string, string -> list(string)", _split, _SPLITS),
    method("split", "string, string, int -> list(string)", _split, _SPLITS),
    method("join", "list(string) -> string", _join, _JOINS),
    method("join", "list(string), string -> string", _join, _JOINS),
    function("strings.quote", "string -> string", quote, _QUOTES),
    # Upstream has a price for the method only.
    function("matches", "string, string -> bool", _matches),
    method("matches", "string, string -> bool", _matches, _MATCHES),
    method("find", "string, string -> string", _find, _FINDS),
    method("findAll", "string, string -> list(string)", _find_all, _FINDS),
    method("findAll", "string, string, int -> list(string)", _find_all, _FINDS),
]

STORED_ONLY = [method("reverse", "string -> string", lambda text: text[::-1], COPIES_FIRST)]
