"""`int(x)`, `string(x)` and their like. CEL never converts by itself, so every conversion is a call."""

import contextlib
import math
import re
from decimal import Decimal
from typing import Any

from kubekit.cel.library import prices
from kubekit.cel.library.operators import as_int, as_uint
from kubekit.cel.library.overload import function
from kubekit.cel.values import UInt, type_of

_TRUE = ("1", "t", "T", "true", "TRUE", "True")
_FALSE = ("0", "f", "F", "false", "FALSE", "False")
# Python reads a decimal number as Go does, but also takes spaces and the digits of other scripts.
_DECIMAL = re.compile("[-+0-9._eE]+")
_HEXADECIMAL = re.compile("[+-]?0x[0-9a-f.]+p[+-]?[0-9]+", re.IGNORECASE | re.ASCII)
_NOT_FINITE = re.compile("[+-]?inf(?:inity)?|nan", re.IGNORECASE)


def double_text(number: float) -> str:
    """The fewest digits that tell it from its neighbours, and an exponent from a million on."""
    if math.isnan(number):
        return "NaN"
    if math.isinf(number):
        return "+Inf" if number > 0 else "-Inf"
    digits = Decimal(repr(number)).normalize()
    if -4 <= digits.adjusted() < 6:
        return f"{digits:f}"
    return f"{digits.scaleb(-digits.adjusted()):f}e{digits.adjusted():+03d}"


def bytes_text(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        raise ValueError("invalid UTF-8 in bytes, cannot convert to string") from None


def _unreadable(wanted: str) -> ValueError:
    return ValueError(f"type conversion error from 'string' to '{wanted}'")


def _int_of_text(text: str) -> int:
    match = re.fullmatch("([+-]?)0*([0-9]{1,19})", text)
    if not match:
        raise _unreadable("int")
    return as_int(int(match[1] + match[2]))


def _uint_of_text(text: str) -> UInt:
    match = re.fullmatch("0*([0-9]{1,20})", text)
    if not match:
        raise _unreadable("uint")
    return as_uint(int(match[1]))


def _double_of_text(text: str) -> float:
    with contextlib.suppress(ValueError, OverflowError):
        if _HEXADECIMAL.fullmatch(text):
            return float.fromhex(text)
        if _NOT_FINITE.fullmatch(text) or (_DECIMAL.fullmatch(text) and math.isfinite(float(text))):
            return float(text)
    raise _unreadable("double")


def _bool_of_text(text: str) -> bool:
    if text not in _TRUE + _FALSE:
        raise _unreadable("bool")
    return text in _TRUE


def _int_of_double(number: float) -> int:
    if not -(2**63) < number < 2**63:
        raise ValueError("integer overflow")
    return int(number)


def _uint_of_double(number: float) -> UInt:
    if not 0 <= number < 2**64:
        raise ValueError("unsigned integer overflow")
    return UInt(number)


def _same(value: Any) -> Any:
    return value


_ENCODES = prices.by_sizes(prices.reading, lambda bounds: bounds[0].size * 4)

OVERLOADS = [
    *(
        function(name, f"{name} -> {name}", _same)
        for name in ("bool", "bytes", "double", "duration", "int", "string", "timestamp", "uint")
    ),
    function("dyn", "$A -> dyn", _same),
    function("type", "$A -> type($A)", type_of),
    function("bool", "string -> bool", _bool_of_text),
    function("bytes", "string -> bytes", str.encode, _ENCODES),
    function("double", "int -> double", float),
    function("double", "uint -> double", float),
    function("double", "string -> double", _double_of_text),
    function("int", "uint -> int", as_int),
    function("int", "double -> int", _int_of_double),
    function("int", "string -> int", _int_of_text),
    function("uint", "int -> uint", as_uint),
    function("uint", "double -> uint", _uint_of_double),
    function("uint", "string -> uint", _uint_of_text),
    function("string", "bool -> string", lambda value: str(value).lower()),
    function("string", "int -> string", str),
    function("string", "uint -> string", str),
    function("string", "double -> string", double_text),
    function("string", "bytes -> string", bytes_text, prices.COPIES_FIRST),
]
