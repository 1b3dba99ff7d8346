"""One version of one stored object, as the bytes that clients are sent."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import orjson

from kubekit.apimachinery.costly import load_json
from kubekit.apimachinery.objects import Object

_METADATA = b'"metadata":{'


class Key(NamedTuple):
    collection: str  # "apps/deployments" or "core/pods"
    namespace: str
    name: str


@dataclass(slots=True, eq=False)
class Entry:
    key: Key
    version: int
    # JSON that begins with kind, apiVersion and metadata.resourceVersion, in this order.
    data: bytes
    # Filled in by its collection, the first time that a selector asks.
    labels: Mapping[str, str] | None = None
    fields: Mapping[str, str] | None = None
    # The prefix of the key with which it is encrypted in etcd.
    seal: bytes = b""
    writer: str = ""  # the user whose request made this version
    # Only in an event for a watcher with `late_fields`: the version that this one replaced.
    earlier: Entry | None = None

    @staticmethod
    def of(key: Key, version: int, body: bytes, seal: bytes = b"", writer: str = "") -> Entry:
        """From the result of `encode_body`."""
        data = body.replace(_METADATA, b'%s"resourceVersion":"%d",' % (_METADATA, version), 1)
        return Entry(key, version, data, None, None, seal, writer)

    def decode(self) -> Object:
        """A new copy each time."""
        obj: Object = load_json(self.data)
        return obj

    @property
    def api_version(self) -> str:
        return self.data[: self.data.index(_METADATA)].split(b'"')[-2].decode()

    def at(self, version: int) -> Entry:
        """The same content under a later version, as a deletion shows it."""
        old, new = (b'"resourceVersion":"%d"' % number for number in (self.version, version))
        return Entry(self.key, version, self.data.replace(old, new, 1), self.labels, self.fields)


def encode_body(obj: Object) -> bytes:
    """The stored JSON. It has no resourceVersion, which etcd chooses only when it commits."""
    metadata = dict(obj["metadata"])
    metadata.pop("resourceVersion", None)
    ordered = {"kind": obj["kind"], "apiVersion": obj["apiVersion"], "metadata": None, **obj}
    ordered["metadata"] = metadata
    return orjson.dumps(ordered)


def without_type(data: bytes) -> memoryview:
    """An entry's JSON from `"metadata"` on, for lists whose items have no kind of their own."""
    return memoryview(data)[data.index(_METADATA) :]


def size_of(entries: Iterable[Entry]) -> int:
    return sum(len(entry.data) for entry in entries)
