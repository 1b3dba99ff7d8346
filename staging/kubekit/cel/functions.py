"""Kubernetes' own functions: lists, regular expressions, URLs, quantities, addresses, versions and formats.

The library has no opaque values, so a quantity, say, is a map with one entry that names its type.
"""

import contextlib
import re
from collections.abc import Callable
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_interface
from itertools import pairwise
from typing import Any
from urllib.parse import SplitResult, parse_qs, quote, urlsplit

from kubekit.apimachinery import names
from kubekit.apimachinery.formats import has_format
from kubekit.apimachinery.patterns import compile_pattern
from kubekit.apimachinery.quantity import Quantity

Tagged = dict[str, Any]

_BILLION = 10**9
_NUMBER = "(0|[1-9][0-9]{0,17})"
_WORDS = r"[-0-9A-Za-z]+(?:\.[-0-9A-Za-z]+)*"
_SEMVER = re.compile(rf"{_NUMBER}\.{_NUMBER}\.{_NUMBER}(?:-({_WORDS}))?(?:\+{_WORDS})?")


def _succeeds(parse: Callable[..., object]) -> Callable[..., bool]:
    def check(*arguments: Any) -> bool:
        with contextlib.suppress(ValueError):
            parse(*arguments)
            return True
        return False

    return check


def _find_all(text: str, pattern: str, limit: int = -1) -> list[str]:
    return compile_pattern(pattern).find_all(text, None if limit < 0 else limit)


def _url(text: str) -> Tagged:
    if not has_format(text, "uri") or " " in urlsplit(text).netloc:
        raise ValueError(f"{text[:64]!r} is neither an absolute URL nor an absolute path")
    return {"url": text}


def _parts(url: Tagged) -> SplitResult:
    return urlsplit(str(url["url"]))


def _quantity(text: str) -> Tagged:
    return {"quantity": str(Quantity.parse(text).nanos)}


def _nanos(value: Tagged | int) -> int:
    return value * _BILLION if isinstance(value, int) else int(value["quantity"])


def _as_integer(quantity: Tagged) -> int:
    units, fraction = divmod(_nanos(quantity), _BILLION)
    if fraction or abs(units) >= 2**63:
        raise ValueError("cannot convert value to integer")
    return units


def _address(value: Tagged | str) -> IPv4Address | IPv6Address:
    address = ip_address(value if isinstance(value, str) else value["ip"])
    if getattr(address, "scope_id", None) or getattr(address, "ipv4_mapped", None):
        raise ValueError("an IP address with a zone, or an IPv4-mapped one, is not allowed")
    return address


def _range(value: Tagged | str) -> Any:
    address, _, length = (value if isinstance(value, str) else value["cidr"]).partition("/")
    return ip_interface(f"{_address(address)}/{int(length)}")


def _contains_range(outer: Tagged, inner: Tagged | str) -> bool:
    large = _range(outer).network
    small = _range(inner).network
    return bool(large.version == small.version and large.supernet_of(small))


def _is_global_unicast(ip: Tagged) -> bool:
    a = _address(ip)
    return not (
        a.is_unspecified or a.is_loopback or a.is_multicast or a.is_link_local or str(a) == "255.255.255.255"
    )


def _is_link_local_multicast(ip: Tagged) -> bool:
    raw = _address(ip).packed
    return raw[:3] == b"\xe0\0\0" if len(raw) == 4 else raw[0] == 0xFF and raw[1] & 0xF == 2


def _semver(text: str, normalize: bool = False) -> Tagged:
    if normalize and (loose := re.fullmatch(r"v?([0-9]{1,18}(?:\.[0-9]{1,18}){0,2})(.*)", text)):
        text = ".".join([*(str(int(part)) for part in loose[1].split(".")), "0", "0"][:3]) + loose[2]
    if len(text) > 256 or not (match := _SEMVER.fullmatch(text)):
        raise ValueError(f"{text[:64]!r} is not a semantic version")
    return {"semver": [*map(int, match.groups()[:3]), match[4] or ""]}


def _rank(value: Tagged) -> Any:
    if "quantity" in value:
        return _nanos(value)
    *numbers, prerelease = value["semver"]
    words = [(0, int(word), "") if word.isdigit() else (1, 0, word) for word in prerelease.split(".")]
    return numbers, not prerelease, words


def _compare(left: Tagged, right: Tagged) -> int:
    return int(_rank(left) > _rank(right)) - int(_rank(left) < _rank(right))


def _prefix(check: names.NameCheck) -> names.NameCheck:
    return lambda text: check(text[:-1] + "a" if text.endswith("-") else text)


def _openapi_format(name: str) -> names.NameCheck:
    return lambda text: None if has_format(text, name) else f"invalid {name}"


_NAMED_FORMATS: dict[str, names.NameCheck] = {
    "dns1123Label": names.dns_label,
    "dns1123Subdomain": names.dns_subdomain,
    "dns1035Label": names.dns_1035_label,
    "dns1123LabelPrefix": _prefix(names.dns_label),
    "dns1123SubdomainPrefix": _prefix(names.dns_subdomain),
    "dns1035LabelPrefix": _prefix(names.dns_1035_label),
    "qualifiedName": names.qualified_name,
    "labelValue": names.label_value,
    **{name: _openapi_format(name) for name in ("uri", "uuid", "byte", "date", "datetime")},
}


def _validate(format: Tagged, text: str) -> Tagged:
    """Stands for an optional list of complaints."""
    complaint = _NAMED_FORMATS[format["format"]](text)
    return {"optional": [complaint]} if complaint else {}


# By signature: `[RECEIVER:]NAME(PARAMETERS) RESULT`.
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "list:isSorted() bool": lambda items: all(a <= b for a, b in pairwise(items)),
    "list:sum() dyn": lambda items: sum(items),
    "list:min() dyn": lambda items: min(items),
    "list:max() dyn": lambda items: max(items),
    "list:indexOf(dyn) int": lambda items, item: items.index(item) if item in items else -1,
    "list:lastIndexOf(dyn) int": lambda items, x: max((i for i, y in enumerate(items) if x == y), default=-1),
    "string:find(string) string": lambda text, pattern: "".join(_find_all(text, pattern, 1)),
    "string:findAll(string) list": _find_all,
    "string:findAll(string, int) list": _find_all,
    "url(string) map": _url,
    "isURL(string) bool": _succeeds(_url),
    "map:getScheme() string": lambda url: _parts(url).scheme,
    "map:getHost() string": lambda url: _parts(url).netloc.rpartition("@")[2],
    "map:getHostname() string": lambda url: _parts(url).hostname or "",
    "map:getPort() string": lambda url: str(_parts(url).port or ""),
    "map:getEscapedPath() string": lambda url: quote(_parts(url).path, safe="/%:@!$&'()*+,;="),
    "map:getQuery() map": lambda url: parse_qs(_parts(url).query, keep_blank_values=True),
    "quantity(string) map": _quantity,
    "isQuantity(string) bool": _succeeds(_quantity),
    "map:isInteger() bool": _succeeds(_as_integer),
    "map:asInteger() int": _as_integer,
    "map:asApproximateFloat() double": lambda quantity: _nanos(quantity) / _BILLION,
    "map:sign() int": lambda quantity: _compare(quantity, {"quantity": "0"}),
    "sign(map) int": lambda quantity: _compare(quantity, {"quantity": "0"}),
    "map:add(dyn) map": lambda left, right: {"quantity": str(_nanos(left) + _nanos(right))},
    "map:sub(dyn) map": lambda left, right: {"quantity": str(_nanos(left) - _nanos(right))},
    "map:compareTo(map) int": _compare,
    "map:isGreaterThan(map) bool": lambda left, right: _compare(left, right) > 0,
    "map:isLessThan(map) bool": lambda left, right: _compare(left, right) < 0,
    "ip(string) map": lambda text: {"ip": str(_address(text))},
    "isIP(string) bool": _succeeds(_address),
    "ip.isCanonical(string) bool": lambda text: str(_address(text)) == text,
    "map:family() int": lambda ip: _address(ip).version,
    "map:isUnspecified() bool": lambda ip: _address(ip).is_unspecified,
    "map:isLoopback() bool": lambda ip: _address(ip).is_loopback,
    "map:isLinkLocalUnicast() bool": lambda ip: _address(ip).is_link_local,
    "map:isLinkLocalMulticast() bool": _is_link_local_multicast,
    "map:isGlobalUnicast() bool": _is_global_unicast,
    "cidr(string) map": lambda text: {"cidr": str(_range(text))},
    "isCIDR(string) bool": _succeeds(_range),
    "map:containsIP(dyn) bool": lambda cidr, ip: _address(ip) in _range(cidr).network,
    "map:containsCIDR(dyn) bool": _contains_range,
    "map:ip() map": lambda cidr: {"ip": str(_range(cidr).ip)},
    "map:masked() map": lambda cidr: {"cidr": str(_range(cidr).network)},
    "map:prefixLength() int": lambda cidr: _range(cidr).network.prefixlen,
    "string(map) string": lambda value: value.get("ip") or value["cidr"],
    "semver(string) map": _semver,
    "semver(string, bool) map": _semver,
    "isSemver(string) bool": _succeeds(_semver),
    "isSemver(string, bool) bool": _succeeds(_semver),
    "map:major() int": lambda version: version["semver"][0],
    "map:minor() int": lambda version: version["semver"][1],
    "map:patch() int": lambda version: version["semver"][2],
    **{f"format.{name}() map": {"format": name}.copy for name in _NAMED_FORMATS},
    "format.named(string) map": lambda name: {"optional": {"format": name}} if name in _NAMED_FORMATS else {},
    "map:validate(string) map": _validate,
    "map:hasValue() bool": lambda optional: "optional" in optional,
    "map:value() dyn": lambda optional: optional["optional"],
}
