"""A backend in memory, which behaves as etcd does. It is also the shortest account of how etcd behaves.

Nothing is overwritten. A write appends to one log, and to the history of its key. A read at a revision
takes each key's last entry up to then, and a watch reads the log from a revision on.
"""

import asyncio
import bisect
from collections.abc import AsyncGenerator, Callable, Sequence
from dataclasses import dataclass

from kubekit.apimachinery.errors import Expired, RequestEntityTooLarge, ServiceUnavailable
from kubekit.apiserver.storage.backend import COMPACTED, DELETE, PUT, TOO_LARGE, Outcome, Range

_MOST_BYTES = 3 * 2**19  # etcd's default for --max-request-bytes


@dataclass(slots=True)
class Stored:
    key: bytes
    value: bytes
    mod_revision: int


@dataclass(frozen=True, slots=True)
class Write:
    type: int
    kv: Stored


class Memory:
    def __init__(self, on_write: Callable[[Write], object] = lambda _: None) -> None:
        self._on_write = on_write
        # Every write since the last compaction, oldest first.
        self.log: list[Write] = []
        self._revision = 1
        self._compacted = 0
        self._histories: dict[bytes, list[Write]] = {}
        self._sorted_keys: list[bytes] = []
        self._written = asyncio.Event()

    async def revision(self) -> int:
        await _round_trip()
        return self._revision

    async def range(self, key: bytes, end: bytes = b"", *, revision: int = 0, limit: int = 0) -> Range:
        await _round_trip()
        revision = revision or self._revision
        self._require_known(revision)
        first = bisect.bisect_left(self._sorted_keys, key)
        last = bisect.bisect_left(self._sorted_keys, end or key + b"\0")
        values: list[Stored] = []
        for index in range(first, last):
            stored = self._as_of(self._sorted_keys[index], revision)
            if stored is None:
                continue
            if limit and len(values) == limit:
                return Range(values, revision, more=True)
            values.append(stored)
        return Range(values, revision, more=False)

    async def count(self, key: bytes, end: bytes, revision: int) -> int:
        return len((await self.range(key, end, revision=revision)).values)

    async def swap(
        self, key: bytes, expected_revision: int, value: bytes | None, note: tuple[bytes, bytes] | None = None
    ) -> Outcome:
        await _round_trip()
        if value and len(value) > _MOST_BYTES:
            raise RequestEntityTooLarge(TOO_LARGE)
        current = self._as_of(key, self._revision)
        if expected_revision != (current.mod_revision if current else 0):
            return Outcome(won=False, revision=self._revision, current=current)
        changes_key = current is not None or value is not None
        if changes_key or note:
            self._revision += 1
        if note:
            self._append(*note)
        if changes_key:
            self._append(key, value)
        return Outcome(won=True, revision=self._revision, current=None)

    async def compact(self, revision: int) -> None:
        await _round_trip()
        self._require_known(revision)
        if revision == self._compacted:
            raise Expired(COMPACTED)
        self._compacted = revision
        del self.log[: _count_up_to(self.log, revision)]
        for key, history in list(self._histories.items()):
            outdated = _count_up_to(history, revision)
            if self._as_of(key, revision):
                outdated -= 1  # a read at this very revision still needs that one
            del history[:outdated]
            if not history:
                del self._histories[key]
        self._sorted_keys = sorted(self._histories)

    async def watch(self, after: int) -> AsyncGenerator[Sequence[Write]]:
        while True:
            if after < self._compacted:
                raise Expired(COMPACTED)
            news = self.log[_count_up_to(self.log, after) :]
            if news:
                after = news[-1].kv.mod_revision
                yield news
            else:
                self._written.clear()
                await self._written.wait()

    async def is_full(self) -> bool:
        return False

    def _require_known(self, revision: int) -> None:
        if revision < self._compacted:
            raise Expired(COMPACTED)
        if revision > self._revision:
            raise ServiceUnavailable(f"revision {revision} lies in the future", retryAfterSeconds=1)

    def _as_of(self, key: bytes, revision: int) -> Stored | None:
        history = self._histories.get(key, [])
        count = _count_up_to(history, revision)
        if count == 0 or history[count - 1].type == DELETE:
            return None
        return history[count - 1].kv

    def _append(self, key: bytes, value: bytes | None) -> None:
        write = Write(DELETE if value is None else PUT, Stored(key, value or b"", self._revision))
        if key not in self._histories:
            self._histories[key] = []
            bisect.insort(self._sorted_keys, key)
        self._histories[key].append(write)
        self.log.append(write)
        self._written.set()
        self._on_write(write)


def _count_up_to(writes: list[Write], revision: int) -> int:
    return bisect.bisect_right(writes, revision, key=lambda write: write.kv.mod_revision)


async def _round_trip() -> None:
    """Other tasks run while a real database answers, and races between them must show here too."""
    await asyncio.sleep(0)
