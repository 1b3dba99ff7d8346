"""Exact resource amounts such as `500m` and `1.5Gi`, with their one canonical spelling."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal

Notation = Literal["decimal", "binary", "exponent"]

_NANO = 10**9
_DECIMAL = {"n": -9, "u": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_SUFFIX_OF_EXPONENT = {exponent: suffix for suffix, exponent in _DECIMAL.items()}
_BINARY = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]
_SYNTAX = re.compile(r"([+-]?)([0-9]*)(?:\.([0-9]*))?(?:([KMGTPE]i)|[eE]([+-]?[0-9]{1,3})|([numkMGTPE]?))")
_WITHOUT_DIGITS = re.compile(r"^([+-]|(?![+-]))(?!\.?[0-9])")
_LONGEST = 128
_TOO_LARGE = 10**100 * _NANO  # so that every quantity, and every sum, can be spelled within _LONGEST
_LARGEST_BINARY = (2**63 - 1) * _NANO


def with_digits(text: str) -> str:
    """In the API, unlike in a flag, a quantity may leave its digits out: `Mi` is `0Mi`."""
    filled = _WITHOUT_DIGITS.sub(r"\g<1>0", text)
    return filled if text and _SYNTAX.fullmatch(filled) else text


@dataclass(frozen=True, order=True, slots=True)
class Quantity:
    nanos: int = 0
    notation: Notation = field(default="decimal", compare=False)

    @staticmethod
    @lru_cache(maxsize=4096)
    def parse(text: str) -> Quantity:
        """Raises ValueError. Anything finer than a billionth is rounded away from zero."""
        match = _SYNTAX.fullmatch(text) if len(text) <= _LONGEST else None
        if not match or not (match[2] or match[3]):
            raise ValueError(
                f"{text[:_LONGEST]!r} is not a quantity: quantities must be a number with an optional suffix"
                " (m, k, M, G, T, P, E, Ki, Mi, Gi, Ti, Pi, Ei) or exponent"
            )
        sign, whole, fraction, binary, exponent, decimal = match.groups(default="")
        digits = int(whole + fraction) * 1024 ** _BINARY.index(binary)
        scale = (int(exponent) if exponent else _DECIMAL[decimal]) + 9 - len(fraction)
        nanos = digits * 10**scale if scale >= 0 else _divide_up(digits, 10**-scale)
        if binary:
            nanos = min(nanos, _LARGEST_BINARY)
        if nanos >= _TOO_LARGE:
            raise ValueError(f"{text!r} is too large: quantities must be less than 1e100")
        notation: Notation = "binary" if binary else "exponent" if exponent else "decimal"
        return Quantity(-nanos if sign == "-" else nanos, notation)

    @staticmethod
    def of(units: int, notation: Notation = "decimal") -> Quantity:
        return Quantity(units * _NANO, notation)

    @staticmethod
    def of_millis(millis: int, notation: Notation = "decimal") -> Quantity:
        return Quantity(millis * 10**6, notation)

    @property
    def value(self) -> int:
        """In whole units, rounded up."""
        return _divide_up(self.nanos, _NANO)

    @property
    def millis(self) -> int:
        """In thousandths, rounded up."""
        return _divide_up(self.nanos, 10**6)

    def __add__(self, other: Quantity) -> Quantity:
        return Quantity(self.nanos + other.nanos, self.notation if self.nanos else other.notation)

    def __sub__(self, other: Quantity) -> Quantity:
        return self + Quantity(-other.nanos, other.notation)

    def __bool__(self) -> bool:
        return self.nanos != 0

    def __str__(self) -> str:
        if not self.nanos:
            return "0"
        if self.notation == "binary" and self.nanos % _NANO == 0 and abs(self.nanos) >= 1024 * _NANO:
            number = self.nanos // _NANO
            power = 0
            while number % 1024 == 0 and power < len(_BINARY) - 1:
                number = number // 1024
                power = power + 1
            return f"{number}{_BINARY[power]}"
        number = self.nanos
        exponent = -9
        while number % 1000 == 0:
            number = number // 1000
            exponent = exponent + 3
        if exponent and (self.notation == "exponent" or exponent not in _SUFFIX_OF_EXPONENT):
            return f"{number}e{exponent}"
        return f"{number}{_SUFFIX_OF_EXPONENT[exponent]}"


def _divide_up(number: int, divisor: int) -> int:
    """Rounds away from zero."""
    return -(-number // divisor) if number >= 0 else number // divisor
