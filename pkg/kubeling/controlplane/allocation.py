"""Cluster IPs and node ports: each one in use is a key in etcd, so no two servers can hand it out twice.

A value is claimed before its Service is written, and released after. A crash in between leaves a
claim without a user, never a user without a claim, and `repair` takes such claims back.
"""

import contextlib
import itertools
from collections.abc import Callable, Container, Iterator, Mapping
from dataclasses import dataclass

from kubekit.apimachinery import chance, clock
from kubekit.apimachinery.objects import Object, dig, join_key, labels_of, split_key
from kubekit.apimachinery.times import parse_time
from kubekit.apiserver.admission import SERVER_ITSELF
from kubekit.apiserver.storage.cache import Cache
from kubekit.apiserver.storage.entry import Entry, Key, encode_body
from kubekit.apiserver.storage.filter import Filter
from kubekit.apiserver.storage.store import Damaged, Stale

# Longer than a write can take, so that a claim whose Service is on its way is left alone.
_YOUNG_SECONDS = 60
_MANAGED_BY = "ipaddress.kubernetes.io/managed-by"
_ALLOCATOR = "ipallocator.k8s.io"


@dataclass
class Pool:
    """Owners are Services, as `namespace/name`."""

    cache: Cache
    collection: str
    kind: str
    api_version: str
    numbers: range
    spell: Callable[[int], str]
    # So many at the low end are handed out last, because users pick fixed values from there.
    reserved: int

    async def claim(self, value: str, owner: str, dry_run: bool = False) -> bool:
        key = Key(self.collection, "", value)
        if dry_run:
            return await self.cache.read(key) is None
        try:
            await self.cache.store.put(key, encode_body(self._record(value, owner)), None, SERVER_ITSELF.name)
        except (Stale, Damaged):
            return False
        return True

    async def claim_any(self, owner: str, dry_run: bool = False) -> str | None:
        """None if the pool is used up."""
        taken = self.cache.collection(self.collection)
        for value in map(self.spell, self._shuffled()):
            if not taken.get("", value) and await self.claim(value, owner, dry_run):
                return value
        return None

    async def release(self, value: str, owner: str) -> None:
        with contextlib.suppress(Damaged):  # `repair` sees to it
            entry = await self.cache.read(Key(self.collection, "", value))
            if entry and _owner_of(entry.decode()) == owner:
                await self._delete(entry)

    async def repair(self, owners: Mapping[str, str], spared: Container[str]) -> None:
        """Makes the claims match `owners`, which has the Service of each value in use.

        The claims of the Services in `spared` stay as they are.
        """
        for key in self.cache.store.damaged_in(self.collection):
            await self.cache.store.delete_damaged(self.cache.store.damaged[key])
        claims = {entry.key.name: entry for entry in self.cache.collection(self.collection).select(Filter())}
        for value, entry in claims.items():
            record = entry.decode()
            ours = labels_of(record).get(_MANAGED_BY) == _ALLOCATOR
            if not ours or _owner_of(record) == owners.get(value) or _owner_of(record) in spared:
                continue
            if clock.now() - parse_time(record["metadata"]["creationTimestamp"]) > _YOUNG_SECONDS:
                await self._delete(entry)
        for value in sorted(owners.keys() - claims.keys()):
            await self.claim(value, owners[value])

    async def _delete(self, entry: Entry) -> None:
        with contextlib.suppress(Stale):
            deleted = await self.cache.store.delete(entry)
            await self.cache.await_own_write(deleted.version)

    def _shuffled(self) -> Iterator[int]:
        for band in self.numbers[self.reserved :], self.numbers[: self.reserved]:
            start = chance.source().randrange(len(band) or 1)
            yield from itertools.chain(band[start:], band[:start])

    def _record(self, value: str, owner: str) -> Object:
        namespace, name = split_key(owner)
        return {
            "kind": self.kind,
            "apiVersion": self.api_version,
            "metadata": {
                "name": value,
                "uid": chance.uid(),
                "creationTimestamp": clock.timestamp(),
                "labels": {_MANAGED_BY: _ALLOCATOR},
            },
            "spec": {"parentRef": {"resource": "services", "namespace": namespace, "name": name}},
        }


def _owner_of(record: Object) -> str:
    parent = dig(record, "spec", "parentRef", default={})
    return join_key(parent.get("namespace", ""), parent.get("name", ""))
