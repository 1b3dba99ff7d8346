"""How objects lie in etcd. docs/storage.md describes the format, which every later release must read."""

import asyncio
import contextlib
import re
import sys
from collections.abc import AsyncGenerator
from functools import lru_cache
from typing import NamedTuple

import orjson

from kubekit.apimachinery.config_files import ConfigError
from kubekit.apimachinery.errors import Expired, InternalError
from kubekit.apimachinery.klog import get_logger
from kubekit.apiserver.storage.backend import DELETE, Backend, KeyValue
from kubekit.apiserver.storage.encryption import OWN_GROUP, Encryption, Unreadable
from kubekit.apiserver.storage.entry import Entry, Key

log = get_logger(__name__)

FORMAT = 1
_UNREADABLE_LOGGED = 10
_PAGE = 500
_BYTES_PER_TURN = 256 * 1024
# How every stored object begins. `Entry` relies on it.
_OPENING = re.compile(rb'\{"kind":"[^"]*","apiVersion":"[^"]*","metadata":\{"')
# How upstream's values begin, plain and encrypted, and a key that its every cluster has.
_UPSTREAM_VALUES = (b"k8s\0", b"k8s:enc:")
_UPSTREAM_KEY = b"namespaces/kube-system"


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


class Damaged(InternalError):
    """A stored value is not an object. Lists leave it out, and it can be deleted."""

    def __init__(self, stored: KeyValue, why: str) -> None:
        self.path = stored.key
        self.revision = stored.mod_revision
        place = stored.key.decode(errors="replace")
        super().__init__(f"the value of {place} in etcd is damaged ({why}): delete the object, or restore it")
        self.reason = InternalError.reason


class Store:
    """Speaks in versions, which are etcd's revisions plus an offset that a restore raises."""

    def __init__(
        self, backend: Backend, prefix: str = "/registry", encryption: Encryption | None = None
    ) -> None:
        self._backend = backend
        self._encryption = encryption or Encryption()
        self._prefix = prefix.rstrip("/").encode() + b"/"
        self._offset = 0
        self._deleter_path = self._prefix + b"deleter"
        # Whether other servers use this etcd. A deletion leaves no value to tell them whose it was.
        self.shared = False
        # What the cache lacks because we cannot decrypt it, and why. Asking for it is an error, not an absence.
        self.unreadable: dict[Key, str] = {}
        self.damaged: dict[Key, Damaged] = {}
        # What we have written needs no check when it comes back through the watch.
        self._own_values: dict[Key, bytes] = {}

    async def open(self) -> None:
        """Marks an empty store with our format, or checks the mark. Raises ConfigError."""
        mark = orjson.dumps({"format": FORMAT, "versionOffset": 0})
        key = self._prefix + b"format"
        # Read first: an etcd that is full refuses even a write that would lose.
        stored = next(iter((await self._backend.range(key)).values), None)
        await self._refuse_upstreams_data(is_marked=stored is not None)
        stored = stored or (await self._backend.swap(key, 0, mark)).current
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
        return await self._backend.revision() + self._offset

    async def get(self, key: Key) -> Entry | None:
        found = await self._backend.range(self._path(key))
        return self._entry(key, found.values[0]) if found.values else None

    async def scan(
        self, version: int, collection: str, namespace: str = "", after: Key | None = None
    ) -> AsyncGenerator[Entry]:
        """A collection's entries as they were at a version, in key order. Raises Expired."""
        async for key, stored in self._values(version, collection, namespace, after):
            try:
                entry = self._entry(key, stored)
            except Damaged:
                continue
            yield entry

    async def count(self, version: int, collection: str, namespace: str, after: Key) -> int:
        """How many values such a scan would meet. Raises Expired."""
        start, end = self._bounds(collection, namespace, after)
        return await self._backend.count(start, end, version - self._offset)

    async def scan_everything(self, version: int) -> AsyncGenerator[Entry]:
        """Every entry, for filling the cache. What cannot be read is noted afresh. Raises Expired."""
        self._own_values.clear()
        gone = self.unreadable.keys() | self.damaged.keys()
        async for key, stored in self._values(version):
            gone.discard(key)
            if entry := self._entry_for_cache(key, stored):
                yield entry
        for key in gone:
            self._forget_trouble(key)

    async def _values(
        self, version: int, collection: str = "", namespace: str = "", after: Key | None = None
    ) -> AsyncGenerator[tuple[Key, KeyValue]]:
        if version <= self._offset:
            raise Expired("the resourceVersion is from before the store was restored")
        start, end = self._bounds(collection, namespace, after)
        bytes_in_this_turn = 0
        while True:
            page = await self._backend.range(start, end, revision=version - self._offset, limit=_PAGE)
            for stored in page.values:
                if key := self._key(stored.key):
                    yield key, stored
                bytes_in_this_turn += len(stored.value)
                if (
                    bytes_in_this_turn > _BYTES_PER_TURN
                ):  # each is decoded and checked, and a page may be large
                    bytes_in_this_turn = 0
                    await asyncio.sleep(0)
            if not page.more:
                return
            start = page.values[-1].key + b"\0"

    async def put(self, key: Key, body: bytes, old: Entry | None, writer: str) -> Entry:
        """Replaces `old`, or creates for None. Raises Stale."""
        header = orjson.dumps({"format": FORMAT, "writer": writer})
        value = header + b"\n" + self._encryption.seal(key.collection, self._path(key), body)
        self._own_values[key] = value
        try:
            version = await self._swap(key, old, value)
        except BaseException:
            self._own_values.pop(key, None)
            raise
        return Entry.of(key, version, body, self._encryption.prefix_for(key.collection))

    def has_old_seal(self, entry: Entry) -> bool:
        """If so, even a write that changes nothing must be stored: that is how keys are rotated."""
        return entry.seal != self._encryption.prefix_for(entry.key.collection)

    async def delete(self, old: Entry, deleter: str = "") -> Entry:
        """Raises Stale."""
        note = (self._deleter_path, deleter.encode()) if deleter and self.shared else None
        return old.at(await self._swap(old.key, old, None, note))

    async def delete_damaged(self, damaged: Damaged) -> int:
        """Returns a version at which that value is gone, whether by this call or by someone else's write."""
        outcome = await self._backend.swap(damaged.path, damaged.revision, None)
        return outcome.revision + self._offset

    def damaged_in(self, collection: str, namespace: str = "") -> list[Key]:
        return [
            key for key in self.damaged if key.collection == collection and namespace in ("", key.namespace)
        ]

    async def compact(self, version: int) -> None:
        await self._backend.compact(version - self._offset)

    async def follow(self, after: int) -> AsyncGenerator[Mutation]:
        """Every revision after a version, in order. Raises Expired."""
        noted_at = 0
        deleter = ""
        async for changes in self._backend.watch(after - self._offset):
            for change in changes:
                revision = change.kv.mod_revision
                if change.kv.key == self._deleter_path:
                    noted_at = revision
                    deleter = change.kv.value.decode(errors="replace")
                key = self._key(change.kv.key)
                entry = None
                if key and change.type == DELETE:
                    self._forget_trouble(key)
                elif key:
                    entry = self._entry_for_cache(key, change.kv)
                if key in self.unreadable:  # it is still there, so watchers must not hear that it has gone
                    key = None
                yield Mutation(revision + self._offset, key, entry, deleter if revision == noted_at else "")

    def require_readable(self, collection: str, namespace: str = "", name: str | None = None) -> None:
        """Raises what keeps an object out of the cache. Without a name, it is about a whole list."""
        if name is not None and (damaged := self.damaged.get(Key(collection, namespace, name))):
            raise damaged.with_traceback(None)
        for key, reason in self.unreadable.items():
            if key.collection == collection and namespace in ("", key.namespace) and name in (None, key.name):
                raise Unreadable(reason)

    async def _refuse_upstreams_data(self, is_marked: bool) -> None:
        """Before anything is written. In a store of ours, a stray value of upstream's is merely damaged."""
        found = list((await self._backend.range(self._prefix + _UPSTREAM_KEY)).values)
        if not is_marked:
            page = await self._backend.range(self._prefix, self._prefix[:-1] + b"0", limit=_PAGE)
            found += [stored for stored in page.values if stored.value.startswith(_UPSTREAM_VALUES)]
        if found:
            raise ConfigError(
                f"etcd holds the data of upstream Kubernetes, such as {found[0].key.decode(errors='replace')},"
                " which Kubeling cannot read and has not changed: use another etcd, or another --etcd-prefix"
            )

    async def _swap(
        self, key: Key, old: Entry | None, value: bytes | None, note: tuple[bytes, bytes] | None = None
    ) -> int:
        outcome = await self._backend.swap(
            self._path(key), old.version - self._offset if old else 0, value, note
        )
        if not outcome.won:
            raise Stale(self._entry(key, outcome.current) if outcome.current else None)
        return outcome.revision + self._offset

    def _bounds(self, collection: str, namespace: str, after: Key | None) -> tuple[bytes, bytes]:
        start = self._prefix + "".join(f"{part}/" for part in (collection, namespace) if part).encode()
        end = start[:-1] + b"0"  # the character after "/"
        return max(start, self._path(after) + b"\0") if after else start, end

    def _path(self, key: Key) -> bytes:
        return self._prefix + "/".join(filter(None, key)).encode()

    def _key(self, path: bytes) -> Key | None:
        parts = path[len(self._prefix) :].decode(errors="replace").split("/")
        if not path.startswith(self._prefix) or len(parts) not in (3, 4):
            return None
        namespace = sys.intern(parts[2]) if len(parts) == 4 else ""
        return Key(sys.intern(f"{parts[0]}/{parts[1]}"), namespace, parts[-1])

    def _entry_for_cache(self, key: Key, stored: KeyValue) -> Entry | None:
        self._forget_trouble(key)
        try:
            return self._entry(key, stored)
        except Damaged as error:
            log.error("Skipping a stored value", error)
            self.damaged[key] = error
            return None
        except Unreadable as error:
            if len(self.unreadable) < _UNREADABLE_LOGGED:
                log.error("A stored object cannot be decrypted", error)
            self.unreadable[key] = error.message
            return None

    def _forget_trouble(self, key: Key) -> None:
        self.unreadable.pop(key, None)
        self.damaged.pop(key, None)

    def _entry(self, key: Key, stored: KeyValue) -> Entry:
        """Raises Damaged, or Unreadable if we lack its encryption key."""
        header, _, sealed = stored.value.partition(b"\n")
        try:
            writer = _writer_in(header)
            body, seal = self._encryption.unseal(key.collection, stored.key, sealed)
            if self._own_values.pop(key, None) != stored.value:
                _check_object(key, body)
        except ValueError as error:
            raise Damaged(stored, str(error)) from None
        return Entry.of(key, stored.mod_revision + self._offset, body, seal, writer)


@lru_cache(maxsize=1024)
def _writer_in(header: bytes) -> str:
    with contextlib.suppress(orjson.JSONDecodeError):
        match orjson.loads(header):
            case {"format": int(), "writer": str(writer)}:
                return sys.intern(writer)
            case {"format": int()}:
                return ""
    raise ValueError("its first line is not a header")


def _check_object(key: Key, body: bytes) -> None:
    """Clients are sent these bytes unread, so one bad value would spoil every list. Raises ValueError."""
    if not _OPENING.match(body):
        raise ValueError("it does not begin with kind, apiVersion and metadata")
    metadata = orjson.loads(body)["metadata"]
    if not isinstance(metadata, dict) or metadata.get("name") != key.name:
        raise ValueError("it does not have the name that its key has")
    if metadata.get("namespace", "") != key.namespace:
        raise ValueError("it is not in the namespace that its key names")
    if "creationTimestamp" not in metadata and not key.collection.startswith(f"{OWN_GROUP}/"):
        raise ValueError("it has no creationTimestamp, so no API server has checked it")
    labels = metadata.get("labels") or {}
    if not isinstance(labels, dict) or not all(isinstance(value, str) for value in labels.values()):
        raise ValueError("its labels are not a map of strings")
