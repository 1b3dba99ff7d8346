"""IP addresses, ranges of them, and URLs."""

import ipaddress
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qs, quote, unquote, unquote_to_bytes

from kubekit.apimachinery.request_uri import Uri, parse_request_uri, parse_url
from kubekit.cel.library import prices
from kubekit.cel.library.overload import function, method, succeeds
from kubekit.cel.library.prices import COPIES_FIRST, READS_FIRST, READS_FIRST_TWICE, Bounds, Price
from kubekit.cel.types import Type
from kubekit.cel.values import Value

_LONGEST_ADDRESS = 64


@dataclass(frozen=True, slots=True)
class Address(Value):
    TYPE = Type("net.IP")
    ip: ipaddress.IPv4Address | ipaddress.IPv6Address


@dataclass(frozen=True, slots=True)
class Range(Value):
    """Its address need not be the first of its network: `10.0.0.1/8` is another value than `10.0.0.0/8`."""

    TYPE = Type("net.CIDR")
    address: Address
    prefix_length: int


@dataclass(frozen=True, slots=True)
class Url(Value):
    TYPE = Type("kubernetes.URL")
    parts: Uri


def _address(text: str) -> Address:
    ip = ipaddress.ip_address(text[:_LONGEST_ADDRESS])
    if isinstance(ip, ipaddress.IPv6Address) and (ip.scope_id or ip.ipv4_mapped):
        raise ValueError("an IP address with a zone, or an IPv4-mapped one, is not allowed")
    return Address(ip)


def _range(text: str) -> Range:
    before, _, length = text.partition("/")
    address = _address(before)
    if not re.fullmatch("0|[1-9][0-9]{0,2}", length) or int(length) > address.ip.max_prefixlen:
        raise ValueError(f"{text[:_LONGEST_ADDRESS]!r} has no valid prefix length")
    return Range(address, int(length))


def _masked(cidr: Range) -> Range:
    ip = cidr.address.ip
    host_bits = ip.max_prefixlen - cidr.prefix_length
    first = type(ip)(int(ip) >> host_bits << host_bits)
    return Range(Address(first), cidr.prefix_length)


def _contains_address(cidr: Range, given: Address | str) -> bool:
    address = _address(given) if isinstance(given, str) else given
    if address.ip.version != cidr.address.ip.version:
        return False
    return _masked(Range(address, cidr.prefix_length)) == _masked(cidr)


def _contains_range(cidr: Range, given: Range | str) -> bool:
    inner = _range(given) if isinstance(given, str) else given
    return cidr.prefix_length <= inner.prefix_length and _contains_address(cidr, inner.address)


def _is_global_unicast(address: Address) -> bool:
    ip = address.ip
    is_broadcast = str(ip) == "255.255.255.255"
    return not (ip.is_unspecified or ip.is_loopback or ip.is_multicast or ip.is_link_local or is_broadcast)


def _is_link_local_multicast(address: Address) -> bool:
    raw = address.ip.packed
    if address.ip.version == 4:
        return raw[:3] == bytes([224, 0, 0])
    return raw[0] == 0xFF and raw[1] & 0xF == 2


def _url(text: str) -> Url:
    parse_request_uri(text)
    return Url(parse_url(text))


def _host_and_port(url: Url) -> tuple[str, str]:
    host, colon, port = url.parts.host.rpartition(":")
    if not colon or port.endswith("]"):
        return url.parts.host.strip("[]"), ""
    return host.strip("[]"), port


def _escaped_path(url: Url) -> str:
    """As it was written, if that needs no more escapes."""
    path = url.parts.path
    if quote(path, safe="/%:@!$&'()*+,;=[]") == path:
        return path
    return quote(unquote_to_bytes(path), safe="/:@$&+,;=")


def _query(url: Url) -> dict[str, list[str]]:
    pairs = [pair for pair in url.parts.query.split("&") if not re.search(";|%(?![0-9a-fA-F]{2})", pair)]
    return parse_qs("&".join(pairs), keep_blank_values=True)


def _comparing(worst: int, more: int) -> Price:
    """Two addresses are compared, and the second may have to be read from a string first."""

    def estimate(bounds: Sequence[Bounds]) -> int:
        is_text = bounds[1].type.name in ("string", "dyn")
        return worst + (prices.reading(bounds[1].size) if is_text else 0)

    def comparison(arguments: Sequence[Any]) -> int:
        size = (arguments[0].prefix_length + 7) // 8
        return prices.reading(2 * size) + more * (prices.reading(size) + 1)

    def actual(arguments: Sequence[Any]) -> int:
        other = arguments[1]
        return comparison(arguments) + (prices.reading(len(other)) if isinstance(other, str) else 0)

    return Price(estimate, actual, untyped=comparison)


_IP = Address.TYPE.name
_CIDR = Range.TYPE.name
_URL = Url.TYPE.name

OVERLOADS = [
    function("ip", f"string -> {_IP}", _address, READS_FIRST),
    function("isIP", "string -> bool", succeeds(_address), READS_FIRST),
    function(
        "ip.isCanonical", "string -> bool", lambda text: str(_address(text).ip) == text, READS_FIRST_TWICE
    ),
    function("string", f"{_IP} -> string", lambda address: str(address.ip)),
    method("family", f"{_IP} -> int", lambda address: address.ip.version),
    method("isUnspecified", f"{_IP} -> bool", lambda address: address.ip.is_unspecified),
    method("isLoopback", f"{_IP} -> bool", lambda address: address.ip.is_loopback),
    method("isLinkLocalUnicast", f"{_IP} -> bool", lambda address: address.ip.is_link_local),
    method("isLinkLocalMulticast", f"{_IP} -> bool", _is_link_local_multicast),
    method("isGlobalUnicast", f"{_IP} -> bool", _is_global_unicast),
    function("cidr", f"string -> {_CIDR}", _range, READS_FIRST),
    function("isCIDR", "string -> bool", succeeds(_range), READS_FIRST),
    function("string", f"{_CIDR} -> string", lambda cidr: f"{cidr.address.ip}/{cidr.prefix_length}"),
    method("containsIP", f"{_CIDR}, string -> bool", _contains_address, _comparing(worst=4, more=0)),
    method("containsIP", f"{_CIDR}, {_IP} -> bool", _contains_address, _comparing(worst=4, more=0)),
    method("containsCIDR", f"{_CIDR}, string -> bool", _contains_range, _comparing(worst=7, more=1)),
    method("containsCIDR", f"{_CIDR}, {_CIDR} -> bool", _contains_range, _comparing(worst=7, more=1)),
    method("ip", f"{_CIDR} -> {_IP}", lambda cidr: cidr.address),
    method("masked", f"{_CIDR} -> {_CIDR}", _masked),
    method("prefixLength", f"{_CIDR} -> int", lambda cidr: cidr.prefix_length),
    function("url", f"string -> {_URL}", _url, COPIES_FIRST),
    # Upstream has no price for this one.
    function("isURL", "string -> bool", succeeds(parse_request_uri)),
    method("getScheme", f"{_URL} -> string", lambda url: url.parts.scheme),
    method("getHost", f"{_URL} -> string", lambda url: unquote(url.parts.host)),
    method("getHostname", f"{_URL} -> string", lambda url: unquote(_host_and_port(url)[0])),
    method("getPort", f"{_URL} -> string", lambda url: _host_and_port(url)[1]),
    method("getEscapedPath", f"{_URL} -> string", _escaped_path),
    method("getQuery", f"{_URL} -> map(string, list(string))", _query),
]
