"""`'%s has %d'.format([name, count])`, which most messages are made with.

A clause is `%`, perhaps a precision, and a letter. Numbers are written as in American English, with commas.
"""

import math
import re
from collections.abc import Iterator, Sequence
from typing import Any

from kubekit.apimachinery.costly import checkpoint
from kubekit.cel import types
from kubekit.cel.errors import CelError
from kubekit.cel.library import prices
from kubekit.cel.library.conversions import bytes_text, double_text
from kubekit.cel.library.overload import method
from kubekit.cel.library.strings import quote
from kubekit.cel.library.times import duration_text, timestamp_text
from kubekit.cel.types import Type
from kubekit.cel.values import Duration, Timestamp, entries_of, require_room, type_of

_CLAUSE = re.compile(r"%%|%(?:\.([0-9]{1,3}))?(.?)|[^%]+", re.DOTALL)
_WHOLE = ("int", "uint")
_PLAIN = ("bool", "bytes", "double", "string", "list", "map", "type", "null_type")
# By letter: the types that it takes.
_TAKES = {
    "s": (*_WHOLE, *_PLAIN, types.DURATION.name, types.TIMESTAMP.name),
    "d": _WHOLE,
    "o": _WHOLE,
    "b": (*_WHOLE, "bool"),
    "x": (*_WHOLE, "string", "bytes"),
    "X": (*_WHOLE, "string", "bytes"),
    "f": ("double", "string"),
    "e": ("double", "string"),
}
_RAISED = str.maketrans("-0123456789", "\u207b\u2070\xb9\xb2\xb3\u2074\u2075\u2076\u2077\u2078\u2079")


def check_format(template: str, given: Sequence[Type]) -> None:
    """For a template and a list that are both literals. Raises CelError."""
    letters = [match[2] for match in _CLAUSE.finditer(template) if match[2] is not None]
    if len(letters) != len(given):
        raise CelError(f"the format has {len(letters)} clauses, and {len(given)} arguments")
    for letter, argument in zip(letters, given, strict=True):
        _require_taken(letter, argument)


def _require_taken(letter: str, argument: Type) -> None:
    if letter not in _TAKES:
        raise CelError(f'unrecognized formatting clause "{letter}"')
    if not argument.is_dynamic and argument.name not in _TAKES[letter]:
        raise CelError(f"the clause %{letter} cannot be used on a value of type {argument}")


def _format(template: str, arguments: list[Any]) -> str:
    pieces = []
    size = 0
    for piece in _pieces(template, arguments):
        size += len(piece)
        require_room(size)
        pieces.append(piece)
    return "".join(pieces)


def _pieces(template: str, arguments: list[Any]) -> Iterator[str]:
    used = 0
    for match in _CLAUSE.finditer(template):
        if match[2] is None:
            yield "%" if match[0] == "%%" else match[0]
            continue
        if used == len(arguments):
            raise CelError(f"index {used} out of range")
        _require_taken(match[2], type_of(arguments[used]))
        yield _clause(match[2], int(match[1] or 6), arguments[used])
        used += 1


def _clause(letter: str, precision: int, value: Any) -> str:
    if letter == "s":
        return _text(value)
    if letter in "fe":
        return _real(letter, precision, value)
    if isinstance(value, str | bytes):
        digits = (value.encode() if isinstance(value, str) else value).hex()
        return digits.upper() if letter == "X" else digits
    return format(int(value), letter)


def _real(letter: str, precision: int, value: float | str) -> str:
    if isinstance(value, str) and value not in ("NaN", "Infinity", "-Infinity"):
        raise CelError(f"the clause %{letter} cannot be used on a value of type string")
    number = float(value)
    if not math.isfinite(number):
        text = double_text(number).replace("Inf", "\u221e").removeprefix("+")
        return text.rjust(precision) if letter == "e" else text
    if letter == "f":
        return f"{number:,.{precision}f}"
    digits, _, exponent = f"{number:.6e}".partition("e")
    # Upstream takes the precision of `%e` for a width.
    return f"{digits}\N{MULTIPLICATION SIGN}10{exponent.removeprefix('+').translate(_RAISED)}".rjust(
        precision
    )


def _text(value: Any) -> str:
    match value:
        case None:
            return "null"
        case bool():
            return str(value).lower()
        case float():
            return double_text(value)
        case bytes():
            return bytes_text(value)
        case Duration():
            return duration_text(value)
        case Timestamp():
            return timestamp_text(value)
        case Type():
            return value.name
        case list():
            return f"[{_listed(_quoted(item) for item in value)}]"
        case dict():
            entries = sorted(entries_of(value), key=lambda entry: _key_text(entry[0]))
            return "{" + _listed(f"{_key_text(key)}:{_quoted(item)}" for key, item in entries) + "}"
    _require_taken("s", type_of(value))
    return str(value)


def _listed(items: Iterator[str]) -> str:
    checkpoint()
    pieces = []
    size = 0
    for item in items:
        size += len(item) + len(", ")
        require_room(size)
        pieces.append(item)
    return ", ".join(pieces)


def _key_text(key: Any) -> str:
    if not isinstance(key, str | int):
        raise CelError(f"a map with a key of type {type_of(key)} cannot be formatted")
    return _quoted(key)


def _string_literal(text: str) -> str:
    quoted = quote(text)
    return quoted if quoted.isprintable() else "".join(map(_visible, quoted))


def _visible(character: str) -> str:
    code = ord(character)
    if character.isprintable():
        return character
    if code < 0x80:
        return f"\\x{code:02x}"
    return f"\\u{code:04x}" if code <= 0xFFFF else f"\\U{code:08x}"


def _quoted(value: Any) -> str:
    """Within a list or a map, a value looks as it would in an expression."""
    match value:
        case str():
            return _string_literal(value)
        case bytes():
            return "b" + _string_literal(bytes_text(value))
        case float():
            return f"{value:.6f}" if math.isfinite(value) else quote(double_text(value))
        case Duration() | Timestamp():
            return f"{type_of(value)}({quote(_text(value))})"
    return _text(value)


_FORMATS = prices.by_sizes(lambda size, _: prices.reading(size), builds=True)

OVERLOADS = [method("format", "string, list(dyn) -> string", _format, _FORMATS)]
