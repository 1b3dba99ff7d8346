"""What the API server needs of a database: five operations on keys and values, with one history.

Every write makes a new *revision*, a number that counts the writes to all keys together. That one number
gives Kubernetes its `resourceVersion`, its conflicts and its watches. A backend remembers past revisions
until it is told to *compact* them.

There are two backends. `etcd.Etcd` is what every program runs on. `memory.Memory` is for tests and
simulations. One test holds both to this contract. Upstream's twin is `storage.Interface`, a layer higher.

Every failure is a StatusError.
"""

from collections.abc import AsyncGenerator, Sequence
from dataclasses import dataclass
from typing import Protocol

from kubekit.apimachinery.errors import ServiceUnavailable

PUT = 0
DELETE = 1
FULL = "etcd is full (database space exceeded): delete objects, or raise its --quota-backend-bytes"
COMPACTED = "the resourceVersion is too old: etcd has compacted it"
TOO_LARGE = "the object is larger than etcd accepts"


class StorageFull(ServiceUnavailable):
    """There is no room for a write. Deletions still work."""

    def __init__(self) -> None:
        super().__init__(FULL, retryAfterSeconds=5)
        self.reason = ServiceUnavailable.reason


class KeyValue(Protocol):
    key: bytes
    value: bytes
    mod_revision: int  # the revision that last changed it


class Change(Protocol):
    @property
    def type(self) -> int:
        """PUT or DELETE."""

    @property
    def kv(self) -> KeyValue:
        """The key as the change left it. After a DELETE its value is empty."""


@dataclass
class Range:
    values: Sequence[KeyValue]
    revision: int
    more: bool  # whether the limit has left some out


@dataclass
class Outcome:
    """Of a compare-and-swap: the revision that it made or, if it lost, what the key holds now."""

    won: bool
    revision: int
    current: KeyValue | None


class Backend(Protocol):
    async def revision(self) -> int:
        """The newest revision."""

    async def range(self, key: bytes, end: bytes = b"", *, revision: int = 0, limit: int = 0) -> Range:
        """Reads one key or, in order, the keys from it up to but not including `end`.

        With a `revision` it reads them as they were then. Raises Expired if that one is compacted.
        """

    async def count(self, key: bytes, end: bytes, revision: int) -> int:
        """How many keys `range` would read. Raises Expired."""

    async def swap(
        self, key: bytes, expected_revision: int, value: bytes | None, note: tuple[bytes, bytes] | None = None
    ) -> Outcome:
        """Writes the value, or deletes for None, if the key's last change was at that revision (0: absent).

        A note is another key and its value, which watchers see just before, in the same revision.
        """

    async def compact(self, revision: int) -> None:
        """Forgets all revisions before this one. Raises Expired if that is done already."""

    def watch(self, after: int) -> AsyncGenerator[Sequence[Change]]:
        """Every change to every key after a revision. Raises Expired if that one is compacted."""

    async def is_full(self) -> bool:
        """Whether writes are being refused for lack of room."""
