"""`semver('1.2.3')`: semantic versions, in the order that semver.org gives them."""

import re
from dataclasses import dataclass

from kubekit.cel.library.overload import function, method, succeeds
from kubekit.cel.library.prices import READS_FIRST
from kubekit.cel.types import Type
from kubekit.cel.values import Value

_NUMBER = "0|[1-9][0-9]{0,19}"
_WORDS = r"[-0-9A-Za-z]++(?:\.[-0-9A-Za-z]++)*"
_SEMVER = re.compile(rf"({_NUMBER})\.({_NUMBER})\.({_NUMBER})(?:-({_WORDS}))?(?:\+{_WORDS})?")


@dataclass(frozen=True, order=True, slots=True)
class Version(Value):
    """Its fields are compared in this order. What follows a `+` does not count."""

    TYPE = Type("kubernetes.Semver")
    major: int
    minor: int
    patch: int
    # 1.0.0 comes after 1.0.0-rc.1.
    is_release: bool
    # For each word: whether it is text, which comes after any number, and its value.
    prerelease: tuple[tuple[bool, int | str], ...]


def _parse(text: str, normalize: bool = False) -> Version:
    match = _SEMVER.fullmatch(_normalized(text) if normalize else text)
    if not match:
        raise ValueError(f"{text[:64]!r} is not a semantic version")
    major, minor, patch = map(_number, match.group(1, 2, 3))
    words = match[4].split(".") if match[4] else []
    prerelease = tuple((False, _number(word)) if word.isdigit() else (True, word) for word in words)
    return Version(major, minor, patch, not words, prerelease)


def _number(digits: str) -> int:
    if not re.fullmatch(_NUMBER, digits) or int(digits) >= 2**64:
        raise ValueError(f"{digits[:64]!r} has a leading zero, or is too large for a version")
    return int(digits)


def _signed(number: int) -> int:
    """A part may be too large for an int, and then wraps around."""
    return number - 2**64 if number >= 2**63 else number


def _normalized(text: str) -> str:
    """Makes `1.2.0` of `v01.2`."""
    parts = [re.sub("^0+(?=[0-9])", "", part) for part in text.removeprefix("v").split(".", 2)]
    return ".".join([*parts, "0", "0"][:3])


_V = Version.TYPE.name

OVERLOADS = [
    function("semver", f"string -> {_V}", _parse, READS_FIRST),
    function("semver", f"string, bool -> {_V}", _parse, READS_FIRST),
    function("isSemver", "string -> bool", succeeds(_parse), READS_FIRST),
    function("isSemver", "string, bool -> bool", succeeds(_parse), READS_FIRST),
    method("major", f"{_V} -> int", lambda version: _signed(version.major)),
    method("minor", f"{_V} -> int", lambda version: _signed(version.minor)),
    method("patch", f"{_V} -> int", lambda version: _signed(version.patch)),
    method("compareTo", f"{_V}, {_V} -> int", lambda left, right: (left > right) - (left < right)),
    method("isGreaterThan", f"{_V}, {_V} -> bool", lambda left, right: left > right),
    method("isLessThan", f"{_V}, {_V} -> bool", lambda left, right: left < right),
]
