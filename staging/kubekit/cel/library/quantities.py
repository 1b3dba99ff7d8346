"""`quantity('1Gi').isLessThan(quantity('2G'))`: resource amounts, which text alone cannot compare."""

import re
from dataclasses import dataclass, field

from kubekit.apimachinery.quantity import Quantity, with_digits
from kubekit.cel.library.overload import function, method, succeeds
from kubekit.cel.library.prices import READS_FIRST
from kubekit.cel.types import Type
from kubekit.cel.values import Value

_BILLION = 10**9
_PARTS = re.compile(r"[+-]?0*([0-9]*)\.?([0-9]*)(.*)")
_POWERS = {"n": -9, "u": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
# By suffix: the most digits before it that upstream keeps in an int.
_BINARY_DIGITS = {"Ki": 11, "Mi": 8, "Gi": 5, "Ti": 2, "Pi": 0, "Ei": 0}


@dataclass(frozen=True, slots=True)
class Amount(Value):
    TYPE = Type("kubernetes.Quantity")
    nanos: int
    # Upstream goes by how an amount was written: `1000m` is no integer to it.
    is_written_whole: bool = field(default=True, compare=False)


def _parse(text: str) -> Amount:
    text = with_digits(text)
    return Amount(Quantity.parse(text).nanos, _is_written_whole(text))


def _is_written_whole(text: str) -> bool:
    match = _PARTS.fullmatch(text)
    assert match
    whole, fraction, suffix = match.groups()
    digits = max(len(whole), 1) + len(fraction)
    if suffix in _BINARY_DIGITS:
        return not fraction and digits <= _BINARY_DIGITS[suffix]
    power = _POWERS[suffix] if suffix in _POWERS else int(suffix[1:])
    return digits <= 18 and len(fraction) <= power


def _as_integer(amount: Amount) -> int:
    units = amount.nanos // _BILLION
    if not amount.is_written_whole or not -(2**63) <= units < 2**63:
        raise ValueError("cannot convert value to integer")
    return units


def _sum(left: Amount, right: Amount | int, sign: int = 1) -> Amount:
    if isinstance(right, int):
        right = Amount(right * _BILLION)
    return Amount(left.nanos + sign * right.nanos, left.is_written_whole and right.is_written_whole)


def _difference(left: Amount, right: Amount | int) -> Amount:
    return _sum(left, right, -1)


def _sign(amount: Amount) -> int:
    return (amount.nanos > 0) - (amount.nanos < 0)


_Q = Amount.TYPE.name

OVERLOADS = [
    function("quantity", f"string -> {_Q}", _parse, READS_FIRST),
    function("isQuantity", "string -> bool", succeeds(_parse), READS_FIRST),
    function("sign", f"{_Q} -> int", _sign),
    method("isInteger", f"{_Q} -> bool", succeeds(_as_integer)),
    method("asInteger", f"{_Q} -> int", _as_integer),
    method("asApproximateFloat", f"{_Q} -> double", lambda amount: amount.nanos / _BILLION),
    method("add", f"{_Q}, {_Q} -> {_Q}", _sum),
    method("add", f"{_Q}, int -> {_Q}", _sum),
    method("sub", f"{_Q}, {_Q} -> {_Q}", _difference),
    method("sub", f"{_Q}, int -> {_Q}", _difference),
    method("compareTo", f"{_Q}, {_Q} -> int", lambda left, right: _sign(_difference(left, right))),
    method("isGreaterThan", f"{_Q}, {_Q} -> bool", lambda left, right: left.nanos > right.nanos),
    method("isLessThan", f"{_Q}, {_Q} -> bool", lambda left, right: left.nanos < right.nanos),
]

STORED_ONLY = [method("sign", f"{_Q} -> int", _sign)]
