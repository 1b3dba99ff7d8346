"""How objects lie in etcd. docs/storage.md describes the format, which every later release must read."""

import contextlib
import sys
from collections.abc import AsyncGenerator
from functools import lru_cache
from typing import NamedTuple

import orjson

from kubekit.apimachinery.config_files import ConfigError
from kubekit.apimachinery.errors import Expired
from kubekit.apimachinery.klog import get_logger
from kubekit.apiserver.storage.encryption import Encryption, Unreadable
from kubekit.apiserver.storage.entry import Entry, Key
from kubekit.apiserver.storage.etcd import Etcd, KeyValue

log = get_logger(__name__)

FORMAT = 1
_UNREADABLE_LOGGED = 10
_PAGE = 500


class Mutation(NamedTuple):
    """What one revision did. `key` is None when it concerned none of our objects."""

    version: int
    key: Key | None
    entry: Entry | None  # None for a deletion
    deleter: str = ""


class Stale(Exception):
    """A write lost its compare-and-swap."""

    def __init__(self, current: Entry | None) -> None:
        self.current = current


class Store:
    """Speaks in versions, which are etcd's revisions plus an offset that a restore raises."""

    def __init__(self, etcd: Etcd, prefix: str = "/registry", encryption: Encryption | None = None) -> None:
        self._etcd, self._encryption = etcd, encryption or Encryption()
        self._prefix = prefix.rstrip("/").encode() + b"/"
        self._offset = 0
        self._deleter_path = self._prefix + b"deleter"
        # Whether other servers use this etcd. A deletion leaves no value to tell them whose it was.
        self.shared = False
        # What the cache lacks because we cannot decrypt it, and why. Asking for it is an error, not an absence.
        self.unreadable: dict[Key, str] = {}

    async def open(self) -> None:
        """Marks an empty store with our format, or checks the mark. Raises ConfigError."""
        mark = orjson.dumps({"format": FORMAT, "versionOffset": 0})
        key = self._prefix + b"format"
        # Read first: an etcd that is full refuses even a write that would lose.
        stored = next(iter((await self._etcd.range(key)).values), None)
        stored = stored or (await self._etcd.swap(key, 0, mark)).current
        found = None
        with contextlib.suppress(orjson.JSONDecodeError):
            found = orjson.loads(stored.value if stored else mark)
        match found:
            case {"format": int(newer)} if newer > FORMAT:
                raise ConfigError(
                    f"etcd holds data of format {newer}, and this release reads up to {FORMAT}:"
                    " use the release that wrote it, or a later one"
                )
            case {"format": int(), "versionOffset": int(offset)}:
                self._offset = offset
            case _:
                raise ConfigError(f"etcd's key {key.decode()} is damaged, or was written by another program")

    async def version(self) -> int:
        return await self._etcd.revision() + self._offset

    async def get(self, key: Key) -> Entry | None:
        found = await self._etcd.range(self._path(key))
        return self._entry(key, found.values[0]) if found.values else None

    async def scan(
        self, version: int, collection: str = "", namespace: str = "", after: Key | None = None
    ) -> AsyncGenerator[Entry]:
        """The entries as they were at a version, in key order. Raises Expired."""
        if version <= self._offset:
            raise Expired("the resourceVersion is from before the store was restored")
        start = self._prefix + "".join(f"{part}/" for part in (collection, namespace) if part).encode()
        end = start[:-1] + b"0"  # the character after "/"
        start = max(start, self._path(after) + b"\0") if after else start
        while True:
            page = await self._etcd.range(start, end, revision=version - self._offset, limit=_PAGE)
            for stored in page.values:
                key = self._key(stored.key)
                if key and (entry := (self._entry if collection else self._entry_for_cache)(key, stored)):
                    yield entry
            if not page.more:
                return
            start = page.values[-1].key + b"\0"

    async def put(self, key: Key, body: bytes, old: Entry | None, writer: str) -> Entry:
        """Replaces `old`, or creates for None. Raises Stale."""
        header = orjson.dumps({"format": FORMAT, "writer": writer})
        value = header + b"\n" + self._encryption.seal(key.collection, self._path(key), body)
        return Entry.of(
            key, await self._swap(key, old, value), body, self._encryption.prefix_for(key.collection)
        )

    def has_old_seal(self, entry: Entry) -> bool:
        """If so, even a write that changes nothing must be stored: that is how keys are rotated."""
        return entry.seal != self._encryption.prefix_for(entry.key.collection)

    async def delete(self, old: Entry, deleter: str = "") -> Entry:
        """Raises Stale."""
        note = (self._deleter_path, deleter.encode()) if deleter and self.shared else None
        return old.at(await self._swap(old.key, old, None, note))

    async def compact(self, version: int) -> None:
        await self._etcd.compact(version - self._offset)

    async def follow(self, after: int) -> AsyncGenerator[Mutation]:
        """Every revision after a version, in order. Raises Expired."""
        noted_at, deleter = 0, ""
        async for changes in self._etcd.watch(after - self._offset):
            for change in changes:
                revision = change.kv.mod_revision
                if change.kv.key == self._deleter_path:
                    noted_at, deleter = revision, change.kv.value.decode(errors="replace")
                key = self._key(change.kv.key)
                entry = None
                if key and change.type:
                    self.unreadable.pop(key, None)
                elif key and not (entry := self._entry_for_cache(key, change.kv)):
                    key = None
                yield Mutation(revision + self._offset, key, entry, deleter if revision == noted_at else "")

    def require_readable(self, collection: str, namespace: str = "", name: str | None = None) -> None:
        for key, reason in self.unreadable.items():
            if key.collection == collection and namespace in ("", key.namespace) and name in (None, key.name):
                raise Unreadable(reason)

    async def _swap(
        self, key: Key, old: Entry | None, value: bytes | None, note: tuple[bytes, bytes] | None = None
    ) -> int:
        outcome = await self._etcd.swap(
            self._path(key), old.version - self._offset if old else 0, value, note
        )
        if not outcome.won:
            raise Stale(self._entry(key, outcome.current) if outcome.current else None)
        return outcome.revision + self._offset

    def _path(self, key: Key) -> bytes:
        return self._prefix + "/".join(filter(None, key)).encode()

    def _key(self, path: bytes) -> Key | None:
        parts = path[len(self._prefix) :].decode(errors="replace").split("/")
        if not path.startswith(self._prefix) or len(parts) not in (3, 4):
            return None
        namespace = sys.intern(parts[2]) if len(parts) == 4 else ""
        return Key(sys.intern(f"{parts[0]}/{parts[1]}"), namespace, parts[-1])

    def _entry_for_cache(self, key: Key, stored: KeyValue) -> Entry | None:
        self.unreadable.pop(key, None)
        try:
            return self._entry(key, stored)
        except Unreadable as error:
            if len(self.unreadable) < _UNREADABLE_LOGGED:
                log.error("A stored object cannot be decrypted", error)
            self.unreadable[key] = error.message
            return None

    def _entry(self, key: Key, stored: KeyValue) -> Entry:
        header, _, sealed = stored.value.partition(b"\n")
        body, seal = self._encryption.unseal(key.collection, stored.key, sealed)
        return Entry.of(key, stored.mod_revision + self._offset, body, seal, _writer_in(header))


@lru_cache(maxsize=1024)
def _writer_in(header: bytes) -> str:
    return sys.intern(orjson.loads(header).get("writer", ""))
