"""The values of `format` that an OpenAPI schema can ask of a string. Any other format allows everything.

Several are looser or stricter than their standards. A custom resource must get upstream's verdict, so they stay so.
"""

import contextlib
import re
import unicodedata
from collections.abc import Callable
from datetime import date
from ipaddress import ip_address

from kubekit.apimachinery.request_uri import parse_request_uri
from kubekit.apimachinery.times import parse_duration_nanos

_SECOND = 10**9
# A unit is one of its short forms, or any word that begins with the long one.
_UNITS = {
    "ns|nano.*": 1,
    "us|\u00b5s|micro.*": 10**3,
    "ms|milli.*": 10**6,
    "s|sec.*": _SECOND,
    "m|min.*": 60 * _SECOND,
    "h|hr|hour.*": 3600 * _SECOND,
    "d|day.*": 86400 * _SECOND,
    "w|wk|week.*": 7 * 86400 * _SECOND,
}
_LONGEST = 1024
_UUID = "[0-9a-f]{{8}}-?[0-9a-f]{{4}}-?{}[0-9a-f]{{3}}-?{}[0-9a-f]{{3}}-?[0-9a-f]{{12}}"
_BYTE = r"\s*(?:25[0-5]|2[0-4][0-9]|1[0-9]{2}|[1-9]?[0-9])\s*"
_TIME = "(?:[01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9](?:.[0-9]+)?(?:z|[+-][0-9]{2}:[0-9]{2})"
_ATOMS = r"""[^\x00-\x20\x7f()<>\[\]:;@\\,".]++(?:\.[^\x00-\x20\x7f()<>\[\]:;@\\,".]++)*"""
_MAILBOX = rf"""(?:{_ATOMS}|"(?:[^"\\]|\\.)+")@(?:{_ATOMS}|\[[0-9a-f.:]++\])"""
# By the first digits: the lengths that such a card's number has.
_CARDS = {
    "4": (13, 16),
    "5[1-5]|6011|65|35": (16,),
    "3[47]|2131|1800": (15,),
    "30[0-5]|3[68]": (14,),
}


def duration_nanos(text: str) -> int:
    """Go's form, or one with words such as `3 days`. Raises ValueError."""
    with contextlib.suppress(ValueError):
        return parse_duration_nanos(text)
    terms = [
        int(count) * nanos
        for count, word in re.findall(r"([0-9]+)\s*([a-z\u00b5]+)", text[:_LONGEST].lower())
        for unit, nanos in _UNITS.items()
        if re.fullmatch(unit, word)
    ]
    if not terms or sum(terms) >= 2**63:
        raise ValueError(f"{text[:64]!r} is not a duration")
    return sum(terms)


def _parsed_by(parse: Callable[[str], object]) -> Callable[[str], bool]:
    def check(text: str) -> bool:
        try:
            return parse(text) is not False
        except ValueError:
            return False

    return check


def _matches(pattern: str, text: str) -> bool:
    return len(text) < _LONGEST and re.fullmatch(pattern, text, re.IGNORECASE | re.ASCII) is not None


def _matching(pattern: str) -> Callable[[str], bool]:
    return lambda text: _matches(pattern, text)


def _is_base64(text: str) -> bool:
    return len(text) % 4 == 0 and re.fullmatch("[A-Za-z0-9+/]++={0,2}", text) is not None


def _is_date(text: str) -> bool:
    # Python has no year 0, which has the same days as 2000.
    is_shaped = _matches("[0-9]{4}-[0-9]{2}-[0-9]{2}", text)
    return is_shaped and _parsed_by(date.fromisoformat)(text.replace("0000", "2000"))


def _is_date_time(text: str) -> bool:
    day, *rest = text.lower().split("t", 2)
    return _is_date(day) and bool(rest) and _matches(_TIME, rest[0])


def _address_bits(text: str, allow_leading_zeros: bool) -> int:
    """32 or 128, or 0 if it is no IP address."""
    if len(text) > _LONGEST or "%" in text:
        return 0
    with contextlib.suppress(ValueError):
        return ip_address(re.sub(r"\b0+(?=\w)", "", text) if allow_leading_zeros else text).max_prefixlen
    return 0


def _is_cidr(text: str) -> bool:
    address, _, length = text.partition("/")
    bits = _address_bits(address, allow_leading_zeros=True)
    return bits > 0 and _matches("[0-9]+", length) and int(length) <= bits


def _is_hostname(text: str) -> bool:
    """Letters and symbols of any script count. A lone label may have one dash, and only in second place."""
    labels = text.split(".")
    if len(text.encode()) > 255 or any(len(label.encode()) > 63 for label in labels):
        return False
    # `a` stands for any letter, and `0` for any symbol.
    plain = "".join({"L": "a", "S": "0"}.get(unicodedata.category(each)[0], each) for each in text)
    return _matches(r"[a0-9]-?[a0-9]*|(?:[a0-9](?:[-a0-9]*[a0-9])?\.)+a{2,}", plain)


def _is_card_number(text: str) -> bool:
    number = re.sub("[^0-9]", "", text[:_LONGEST])
    if not any(re.match(start, number) and len(number) in lengths for start, lengths in _CARDS.items()):
        return False
    digits = [int(digit) for digit in reversed(number)]
    doubled = (sum(divmod(2 * digit, 10)) for digit in digits[1::2])
    return (sum(digits[::2]) + sum(doubled)) % 10 == 0


def _is_isbn(length: int) -> Callable[[str], bool]:
    def check(text: str) -> bool:
        bare = re.sub(r"[\s-]", "", text[:_LONGEST])
        if len(bare) != length or not re.fullmatch("[0-9]{9}X|[0-9]+", bare):
            return False
        weights, modulus = (range(1, 11), 11) if length == 10 else ([1, 3] * 7, 10)
        return sum(w * "0123456789X".index(c) for w, c in zip(weights, bare, strict=False)) % modulus == 0

    return check


def _is_mac(text: str) -> bool:
    """Of 6, 8 or 20 bytes."""
    is_grouped = _matches(
        r"[0-9a-f]{2}([:-])[0-9a-f]{2}(?:\1[0-9a-f]{2})*|[0-9a-f]{4}(?:\.[0-9a-f]{4})*", text
    )
    return is_grouped and len(re.sub("[-:.]", "", text)) in (12, 16, 40)


# By name, without its hyphens.
_FORMATS: dict[str, Callable[[str], bool]] = {
    "bsonobjectid": _matching("[0-9a-f]{24}"),
    "byte": _is_base64,
    "cidr": _is_cidr,
    "creditcard": _is_card_number,
    "date": _is_date,
    "datetime": _is_date_time,
    "duration": _parsed_by(duration_nanos),
    "email": _matching(
        rf"""\s*+(?:{_MAILBOX}|(?:"[^"]*+"|[^<>@,;:"\[\]\\])*<{_MAILBOX}>)\s*+(?:\(.*\)\s*)?"""
    ),
    "hexcolor": _matching("#?(?:[0-9a-f]{3}){1,2}"),
    "hostname": _is_hostname,
    "ipv4": lambda text: "." in text and _address_bits(text, allow_leading_zeros=True) > 0,
    "ipv6": lambda text: ":" in text and _address_bits(text, allow_leading_zeros=False) > 0,
    "isbn": lambda text: _is_isbn(10)(text) or _is_isbn(13)(text),
    "isbn10": _is_isbn(10),
    "isbn13": _is_isbn(13),
    "mac": _is_mac,
    "password": lambda _: True,
    "rgbcolor": _matching(rf"(?-i:rgb)\({_BYTE},{_BYTE},{_BYTE}\)"),
    "ssn": _matching("[0-9]{3}[- ][0-9]{2}[- ][0-9]{4}"),
    "uri": _parsed_by(parse_request_uri),
    "uuid": _matching(_UUID.format("[0-9a-f]", "[0-9a-f]")),
    "uuid3": _matching(_UUID.format("3", "[0-9a-f]")),
    "uuid4": _matching(_UUID.format("4", "[89ab]")),
    "uuid5": _matching(_UUID.format("5", "[89ab]")),
}


def is_known_format(name: str) -> bool:
    return name.replace("-", "") in _FORMATS


def has_format(text: str, name: str) -> bool:
    check = _FORMATS.get(name.replace("-", ""))
    return check is None or check(text)
