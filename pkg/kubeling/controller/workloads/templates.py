"""Naming a pod template by its content, and reading counts that may be percentages."""

import zlib

import orjson

from kubekit.apimachinery.objects import NAME_ALPHABET


def template_hash(template: object, collisions: int = 0) -> str:
    """Part of stored names and labels, but never needed to recognise a template: contents are compared."""
    checksum = zlib.crc32(orjson.dumps([template, collisions], option=orjson.OPT_SORT_KEYS))
    return "".join(NAME_ALPHABET[ord(digit) % len(NAME_ALPHABET)] for digit in str(checksum))


def scaled(count: int | str, total: int, *, round_up: bool) -> int:
    """A count as it is, or a percentage such as `25%` of the total."""
    if isinstance(count, int):
        return count
    hundredths = int(count.removesuffix("%")) * total
    return -(-hundredths // 100) if round_up else hundredths // 100
