"""The API server's copy of everything in etcd.

A write goes to etcd, and comes back here through one watch on all keys. From here it goes on to every client that
watches (`collection.py`). Reads are served from here too, so a thousand kubelets cost etcd nothing.

A copy can be behind. But that watch sees every revision, so "has the cache reached version N?" has a plain answer.
A read that must be current asks etcd only for its newest revision, and waits until the cache has it.

Upstream's twin is the watch cache, `Cacher`, of which it has one for each resource.
"""

import asyncio
import contextlib
import heapq
import itertools
from collections import defaultdict
from collections.abc import KeysView

from kubekit.apimachinery import clock
from kubekit.apimachinery.backoff import Backoff
from kubekit.apimachinery.errors import Expired, StatusError, Timeout
from kubekit.apimachinery.klog import get_logger
from kubekit.apimachinery.tasks import run_all
from kubekit.apiserver.storage.collection import Collection, WorthKeeping
from kubekit.apiserver.storage.entry import Entry, Key
from kubekit.apiserver.storage.store import Store

log = get_logger(__name__)


class CacheBehind(Timeout):
    """The cache did not reach a version in time. Whatever it says now may be out of date."""

    def __init__(self, wanted: int, current: int) -> None:
        super().__init__(
            f"Timeout: Too large resource version: {wanted}, current: {current}",
            causes=[{"reason": "ResourceVersionTooLarge", "message": "Too large resource version"}],
            retryAfterSeconds=1,
        )
        self.reason = Timeout.reason


class Cache:
    def __init__(self, store: Store, worth_keeping: WorthKeeping | None = None) -> None:
        self.store = store
        self._worth_keeping = worth_keeping
        self.version = 0
        self._loaded_version = 0
        # Our newest write that was answered before the cache had it.
        self._owed_version = 0
        self._collections: dict[str, Collection] = {}
        self._waiters: list[tuple[int, int, asyncio.Future[bool]]] = []
        self._sequence = itertools.count()
        self._version_readers: list[asyncio.Future[int]] = []
        self._version_wanted = asyncio.Event()

    def collection(self, name: str) -> Collection:
        if name not in self._collections:
            self._collections[name] = Collection(self._loaded_version, self._worth_keeping)
        return self._collections[name]

    def collection_names(self) -> KeysView[str]:
        return self._collections.keys()

    async def load(self) -> None:
        """Fills the cache with all that is stored at one version."""
        version = await self.store.version()
        found: dict[str, dict[Key, Entry]] = defaultdict(dict)
        async for entry in self.store.scan_everything(version):
            found[entry.key.collection][entry.key] = entry
        self._loaded_version = version
        for name in sorted(self._collections.keys() | found.keys()):
            self.collection(name).reload(version, found[name])
        self._advance(version)

    async def run(self) -> None:
        """Keeps the cache current, forever. It must have been loaded."""
        await run_all(self._follow(), self._read_versions())

    def close_watchers(self) -> None:
        for collection in self._collections.values():
            collection.close_watchers()

    async def latest_version(self) -> int:
        """etcd's version, as of some moment after this call. Concurrent callers share one request."""
        reader = asyncio.get_running_loop().create_future()
        self._version_readers.append(reader)
        self._version_wanted.set()
        return int(await reader)

    async def reach(self, version: int, patience: float = 1) -> None:
        """Waits for the cache to include a version. Raises CacheBehind if that takes too long."""
        if self.version >= version:
            return
        loop = asyncio.get_running_loop()
        reached: asyncio.Future[bool] = loop.create_future()
        waiter = version, next(self._sequence), reached
        heapq.heappush(self._waiters, waiter)
        timer = loop.call_later(patience, lambda: None if reached.done() else reached.set_result(False))
        try:
            if not await reached:
                raise CacheBehind(version, self.version)
        finally:
            timer.cancel()
            if self.version < version:
                self._waiters.remove(waiter)
                heapq.heapify(self._waiters)

    async def catch_up(self) -> None:
        """Waits until the cache has all that etcd had when this was called. Raises CacheBehind."""
        await self.reach(await self.latest_version())

    async def await_own_write(self, version: int) -> None:
        """Waits for a write that etcd has committed to come back through the watch.

        The write has happened, so a slow cache is no reason to report a failure. It becomes a debt instead:
        `catch_up_with_own_writes` holds later requests back until it is paid.
        """
        try:
            await self.reach(version)
        except CacheBehind:
            self._owed_version = max(self._owed_version, version)

    async def catch_up_with_own_writes(self) -> None:
        """Raises CacheBehind while the cache lacks a write that this server has acknowledged."""
        await self.reach(self._owed_version, patience=3)

    async def read(self, key: Key) -> Entry | None:
        """The current entry, never a stale one."""
        try:
            await self.catch_up()
        except CacheBehind:
            return await self.store.get(key)
        self.store.require_readable(*key)
        return self.collection(key.collection).get(key.namespace, key.name)

    async def compact_periodically(self, interval: float) -> None:
        """Keeps between one and two intervals of history in etcd."""
        while True:
            version = self.version
            await asyncio.sleep(interval)
            try:
                with contextlib.suppress(Expired):  # nothing new, or another server was first
                    await self.store.compact(version)
            except StatusError as error:
                log.error("Could not compact etcd", error)

    async def expire_history(self, ttl: float) -> None:
        while True:
            await asyncio.sleep(ttl / 4)
            for collection in self._collections.values():
                collection.forget_history(before=clock.now() - ttl)

    async def _follow(self) -> None:
        """Applies each change as it comes. If etcd has forgotten some that we missed, it loads everything anew."""
        backoff = Backoff(0.05, 1)
        must_load = False
        while True:
            try:
                if must_load:
                    await self.load()
                    must_load = False
                async for version, key, entry, deleter in self.store.follow(self.version):
                    # A damaged value comes with no entry, and perhaps never had one.
                    if key and (entry or self.collection(key.collection).get(key.namespace, key.name)):
                        self.collection(key.collection).apply(version, key, entry, deleter)
                    self._advance(version)
                    backoff.reset()
            except StatusError as error:
                must_load = must_load or isinstance(error, Expired)
                log.warning("Lost the watch on etcd", err=str(error))
                await asyncio.sleep(backoff.next_delay())

    def _advance(self, version: int) -> None:
        """Notes that the cache has reached a version, and wakes those who wait for it."""
        self.version = version
        while self._waiters and self._waiters[0][0] <= version:
            reached = heapq.heappop(self._waiters)[2]
            if not reached.done():
                reached.set_result(True)

    async def _read_versions(self) -> None:
        """Answers the callers of `latest_version`, with one request for all who are waiting."""
        while True:
            await clock.wait(self._version_wanted, None)
            readers = self._version_readers
            self._version_readers = []
            try:
                version = await self.store.version()
            except StatusError as error:
                # Those who came meanwhile would only wait out a second timeout.
                readers = readers + self._version_readers
                self._version_readers = []
                for reader in readers:
                    if not reader.done():
                        reader.set_exception(error)
            else:
                for reader in readers:
                    if not reader.done():
                        reader.set_result(version)
