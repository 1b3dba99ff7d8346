"""IP addresses and ranges, as the API's older fields accept them.

Those fields take `10.01.2.3` and `::ffff:10.1.2.3`, and both mean 10.1.2.3. Other software refuses the first, or
reads it as octal. So whoever acts on such a field reads it here, and passes on only the canonical spelling.
"""

import re
from ipaddress import IPv4Address, IPv4Interface, IPv6Address, IPv6Interface, ip_address, ip_interface

Address = IPv4Address | IPv6Address
# An address together with the range that it lies in.
Interface = IPv4Interface | IPv6Interface

_LEADING_ZEROS = re.compile(r"(?<![0-9a-fA-F])0+(?=[0-9a-fA-F])")
_LONGEST = 256
_MAPPED_BITS = 96


def parse_ip(text: str) -> Address | None:
    if "%" in text or len(text) > _LONGEST:  # a zone has no meaning off its host
        return None
    try:
        address = ip_address(_LEADING_ZEROS.sub("", text))
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


def parse_cidr(text: str) -> Interface | None:
    host, _, length = text.partition("/")
    address = parse_ip(host)
    if address is None or not (length.isascii() and length.isdigit()) or len(length) > _LONGEST:
        return None
    bits = int(length)
    if address.version == 4 and ":" in host:
        bits -= _MAPPED_BITS
    return ip_interface((address, bits)) if 0 <= bits <= address.max_prefixlen else None


def canonical_ip(text: str) -> str:
    """Text that is no address, such as `None`, stays as it is."""
    return str(parse_ip(text) or text)


def canonical_cidr(text: str) -> str:
    """The range, without any bits after its prefix. Text that is no range stays as it is."""
    parsed = parse_cidr(text.strip())
    return str(parsed.network) if parsed else text


def ipv4_or_none(text: str) -> str | None:
    """The canonical spelling, if it is an IPv4 address."""
    address = parse_ip(text)
    return str(address) if isinstance(address, IPv4Address) else None
