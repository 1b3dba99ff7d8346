"""The values of `format` that an OpenAPI schema can ask of a string. Any other format allows everything."""

import base64
import contextlib
import re
from collections.abc import Callable
from datetime import date
from email.utils import parseaddr
from ipaddress import IPv4Address, IPv6Address, ip_network
from urllib.parse import urlsplit

from kubekit.apimachinery import names
from kubekit.apimachinery.times import parse_duration, parse_time

_LONG_UNITS = {
    "ns": 1e-9,
    "us": 1e-6,
    "\u00b5s": 1e-6,
    "ms": 1e-3,
    "nano": 1e-9,
    "micro": 1e-6,
    "milli": 1e-3,
}
_LONG_UNITS |= {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_UUID = "[0-9a-f]{{8}}-?[0-9a-f]{{4}}-?{}[0-9a-f]{{3}}-?{}[0-9a-f]{{3}}-?[0-9a-f]{{12}}"
_HOST_LABEL = r"[^\W_](?:[-\w]{0,61}[^\W_])?"
_BYTE = r"\s*(?:25[0-5]|2[0-4][0-9]|1?[0-9]?[0-9])\s*"


def duration_seconds(text: str) -> float:
    """Go's form, or one with words such as `3 days`. Raises ValueError."""
    with contextlib.suppress(ValueError):
        return parse_duration(text)
    terms = [
        int(count) * next((seconds for unit, seconds in _LONG_UNITS.items() if word.startswith(unit)), -1)
        for count, word in re.findall(r"([0-9]+)\s*([a-z\u00b5]+)", text[:64].lower())
    ]
    if not terms or min(terms) < 0:
        raise ValueError(f"{text[:64]!r} is not a duration")
    return sum(terms)


def _parsed_by(parse: Callable[[str], object]) -> Callable[[str], bool]:
    def check(text: str) -> bool:
        try:
            return parse(text) is not False
        except ValueError:
            return False

    return check


def _matching(pattern: str) -> Callable[[str], bool]:
    return lambda text: len(text) < 256 and re.fullmatch(pattern, text, re.IGNORECASE) is not None


def _is_card_number(text: str) -> bool:
    digits = [int(digit) for digit in re.findall("[0-9]", text[:64])][::-1]
    doubled = (sum(divmod(2 * digit, 10)) for digit in digits[1::2])
    return 13 <= len(digits) <= 19 and (sum(digits[::2]) + sum(doubled)) % 10 == 0


def _is_isbn(length: int) -> Callable[[str], bool]:
    def check(text: str) -> bool:
        bare = re.sub(r"[\s-]", "", text)
        if len(bare) != length or not re.fullmatch("[0-9]{9}X|[0-9]+", bare):
            return False
        weights, modulus = (range(1, 11), 11) if length == 10 else ([1, 3] * 7, 10)
        return sum(w * "0123456789X".index(c) for w, c in zip(weights, bare, strict=False)) % modulus == 0

    return check


# By name, without its hyphens.
_FORMATS: dict[str, Callable[[str], bool]] = {
    "bsonobjectid": _matching("[0-9a-f]{24}"),
    "byte": _parsed_by(lambda text: base64.b64decode(text, validate=True)),
    "cidr": _parsed_by(lambda text: "/" in text and ip_network(text, strict=False)),
    "creditcard": _is_card_number,
    "date": _parsed_by(lambda text: text[4::3] == "--" and date.fromisoformat(text)),
    "datetime": _parsed_by(lambda text: parse_time(text.upper())),
    "duration": _parsed_by(duration_seconds),
    "email": lambda text: len(text) < 1024 and _matching(r"[^@\s]+@[^@\s]+")(parseaddr(text)[1]),
    "hexcolor": _matching("#?(?:[0-9a-f]{3}){1,2}"),
    "hostname": _matching(rf"{_HOST_LABEL}(?:\.{_HOST_LABEL})*"),
    "ipv4": _parsed_by(IPv4Address),
    "ipv6": _parsed_by(IPv6Address),
    "isbn": lambda text: _is_isbn(10)(text) or _is_isbn(13)(text),
    "isbn10": _is_isbn(10),
    "isbn13": _is_isbn(13),
    "k8slongname": lambda text: not names.dns_subdomain(text),
    "k8sshortname": lambda text: not names.dns_label(text),
    "mac": _matching(r"[0-9a-f]{2}(?:[:-][0-9a-f]{2}){5,19}|[0-9a-f]{4}(?:\.[0-9a-f]{4}){2,9}"),
    "rgbcolor": _matching(rf"rgb\({_BYTE},{_BYTE},{_BYTE}\)"),
    "ssn": _matching("[0-9]{3}[- ]?[0-9]{2}[- ]?[0-9]{4}"),
    "uri": _parsed_by(lambda text: text.startswith("/") or bool(urlsplit(text).scheme)),
    "uuid": _matching(_UUID.format("[0-9a-f]", "[0-9a-f]")),
    "uuid3": _matching(_UUID.format("3", "[0-9a-f]")),
    "uuid4": _matching(_UUID.format("4", "[89ab]")),
    "uuid5": _matching(_UUID.format("5", "[89ab]")),
}


def has_format(text: str, name: str) -> bool:
    check = _FORMATS.get(name.replace("-", ""))
    return check is None or check(text)
