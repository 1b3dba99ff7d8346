"""Which unquoted YAML words are numbers or truth values to kubectl and the API server.

PyYAML decides otherwise: to it `y`, `1e3`, `08` and `0o17` are text, and `12:30` is a number.
"""

import math
import re

# The patterns cannot be interrupted, and JSON has no number this long.
LONGEST_NUMBER = 1000

TRUTH_VALUES = {
    spelling: value
    for words, value in ((("y", "yes", "on", "true"), True), (("n", "no", "off", "false"), False))
    for word in words
    for spelling in (word, word.capitalize(), word.upper())
}

_WITH_BASE = re.compile(r"[-+]?0([xX][0-9a-fA-F]+|[oO][0-7]+|[bB][01]+)")
_OCTAL = re.compile(r"[-+]?0[0-7]+")
_DECIMAL = re.compile(r"[-+]?[0-9]+")
_FRACTION = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_INTEGERS = range(-(2**63), 2**64)


def number_in(word: str) -> int | float | None:
    """None if it is text. A whole number is an int, however it is written, as it will be in JSON."""
    if not word or word[0] not in "+-.0123456789" or len(word) > LONGEST_NUMBER:
        return None
    digits = word.replace("_", "")
    for pattern, base in (_WITH_BASE, 0), (_OCTAL, 8), (_DECIMAL, 10):
        if pattern.fullmatch(digits) and int(digits, base) in _INTEGERS:
            return int(digits, base)
    if not _FRACTION.fullmatch(digits) or not math.isfinite(number := float(digits)):
        return None
    return int(number) if number.is_integer() and int(number) in _INTEGERS else number
