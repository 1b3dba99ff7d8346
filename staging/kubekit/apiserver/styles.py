"""The three ways to write an answer: compact JSON, indented JSON and YAML.

Each is made from compact JSON, which is what the cache holds. A list is written in parts, so that a long one
need not be decoded all at once: an opening, its items in batches with a separator between them, and a closing.

As with upstream, compact JSON ends with a newline, and indented JSON does not.
"""

from collections.abc import Callable
from typing import NamedTuple

import orjson

from kubekit.apimachinery import yaml_codec
from kubekit.apimachinery.costly import load_json
from kubekit.apimachinery.objects import Object


class Style(NamedTuple):
    media_type: str
    whole: Callable[[bytes], bytes]
    # From the list's other fields, and the key of its items.
    opening: Callable[[Object, str], bytes]
    # From items with commas between them.
    items: Callable[[bytes], bytes]
    separator: bytes
    closing: bytes
    weight_per_byte: int

    def weight_of(self, data: bytes) -> int:
        return len(data) * self.weight_per_byte


def _indented(data: bytes) -> bytes:
    return orjson.dumps(load_json(data), option=orjson.OPT_INDENT_2)


def _indented_opening(head: Object, key: str) -> bytes:
    return _indented(orjson.dumps(head | {key: []})).removesuffix(b"]\n}")


def _indented_items(items: bytes) -> bytes:
    two_levels_down = _indented(b"[[" + items + b"]]")
    return two_levels_down.removeprefix(b"[\n  [").removesuffix(b"\n  ]\n]")


def _yaml(data: bytes) -> bytes:
    return yaml_codec.dump(load_json(data)).encode()


COMPACT = Style(
    media_type="application/json",
    whole=lambda data: data + b"\n",
    opening=lambda head, key: orjson.dumps(head | {key: []}).removesuffix(b"]}"),
    items=bytes,
    separator=b",",
    closing=b"]}\n",
    weight_per_byte=0,
)
INDENTED = Style(
    media_type="application/json",
    whole=_indented,
    opening=_indented_opening,
    items=_indented_items,
    separator=b",",
    closing=b"\n  ]\n}",
    weight_per_byte=1,
)
YAML = Style(
    media_type="application/yaml",
    whole=_yaml,
    opening=lambda head, key: _yaml(orjson.dumps(head)) + f"{key}:\n".encode(),
    items=lambda items: _yaml(b"[" + items + b"]"),
    separator=b"",
    closing=b"",
    weight_per_byte=10,
)
