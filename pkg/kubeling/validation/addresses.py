"""The forms of IP addresses and ranges, and the warnings about spellings that are only tolerated."""

from collections.abc import Iterator

from kubekit.apimachinery import names
from kubekit.apimachinery.addresses import canonical_cidr, canonical_ip, parse_cidr, parse_ip


def reachable_ip(text: str) -> str | None:
    """An address that means the same on every host."""
    address = parse_ip(text)
    if address is None:
        return names.ip_address(text)
    if address.is_unspecified:
        return f"may not be unspecified ({text})"
    if address.is_loopback:
        return "may not be in the loopback range (127.0.0.0/8, ::1/128)"
    if address.version == 4:
        is_local_multicast = str(address).startswith("224.0.0.")
    else:
        is_local_multicast = address.is_multicast and address.packed[1] & 0xF == 2
    return "may not be in a link-local range" if address.is_link_local or is_local_multicast else None


def strict_ip(text: str) -> str | None:
    """Newer fields take only the canonical spelling."""
    return names.ip_address(text) or _respelling(text, canonical_ip(text))


def cidr(text: str) -> str | None:
    return None if parse_cidr(text) else "must be a valid CIDR value, (e.g. 10.9.8.0/24 or 2001:db8::/64)"


def strict_cidr(text: str) -> str | None:
    return cidr(text) or _respelling(text, canonical_cidr(text))


def address_in_range(text: str) -> str | None:
    """Such as 10.9.8.7/24."""
    return cidr(text) or _respelling(text, str(parse_cidr(text)))


def _respelling(text: str, canonical: str) -> str | None:
    return None if text == canonical else f'must be written "{canonical}"'


def one_of_each_family(texts: list[str]) -> bool:
    parsed = [parse_cidr(text) or parse_ip(text) for text in texts]
    return len(texts) == 2 and {each.version if each else 0 for each in parsed} == {4, 6}


def ip_warnings(text: str, path: str) -> Iterator[str]:
    if (canonical := canonical_ip(text)) != text:
        yield f'{path}: "{text}" is better written "{canonical}"'


def cidr_warnings(text: str, path: str) -> Iterator[str]:
    if parse_cidr(text) and (canonical := canonical_cidr(text)) != text:
        yield f'{path}: "{text}" is taken as "{canonical}", and better written so'
