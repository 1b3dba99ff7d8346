"""Reading a client's JSON, with a bound on how much of it there is to build.

The parser is fast, but it cannot be interrupted, and three megabytes of `{}` are a million objects.
"""

import contextlib
import itertools
import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import orjson

from kubekit.apimachinery.costly import giving_way, load_json

# Real objects have far fewer, even with the record of who owns their fields.
MAX_PARTS = 200_000
# More than etcd would store, even if all were empty.
MAX_STRINGS = 500_000
_MARKS = (b"{", b"[", b":")
_ESCAPED_COLON = re.compile(rb"\\u003[aA]")
_STRING_OR_MARK = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|([{\[:])', re.DOTALL)


def load(text: bytes) -> Any:
    """Raises ValueError."""
    require_few_parts(text)
    return load_json(text)


def require_few_parts(text: bytes) -> None:
    """Raises ValueError."""
    # The quick count includes what is inside strings. Only if that is too high are those skipped.
    if len(text) > MAX_PARTS and sum(map(text.count, _MARKS)) > MAX_PARTS:
        marks = (found for found in _STRING_OR_MARK.finditer(text) if found[1])
        if next(itertools.islice(marks, MAX_PARTS, None), None):
            raise ValueError(f"more than {MAX_PARTS} objects, lists and keys")
    if len(text) > MAX_STRINGS and _count_strings(text) > MAX_STRINGS:
        raise ValueError(f"more than {MAX_STRINGS} strings")


def _count_strings(text: bytes) -> int:
    # A backslash that is itself escaped does not escape the quote after it.
    text = text.replace(b"\\\\", b"")
    quotes = text.count(b'"') - text.count(b'\\"')
    return quotes // 2


def duplicate_keys(text: bytes, loaded: Any) -> Iterator[str]:
    """Their paths. Raises ValueError.

    `load` silently keeps the last of two equal keys, so this takes a second, slower reading.
    """
    # Each key has a colon, so none was dropped if none of those was. An escaped one could hide the loss.
    with contextlib.suppress(orjson.JSONEncodeError):
        if not _ESCAPED_COLON.search(text) and text.count(b":") == orjson.dumps(loaded).count(b":"):
            return
    try:
        with giving_way():
            pairs = json.loads(text, object_pairs_hook=tuple)
        for path in _duplicates(pairs, ""):
            yield path.removeprefix(".")
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def _duplicates(value: Any, path: str) -> Iterator[str]:
    if type(value) is list:
        for index, item in enumerate(value):
            yield from _duplicates(item, f"{path}[{index}]")
    elif type(value) is tuple:
        yield from (f"{path}.{key}" for key, count in Counter(key for key, _ in value).items() if count > 1)
        for key, item in value:
            yield from _duplicates(item, f"{path}.{key}")
