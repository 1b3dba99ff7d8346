"""Get and list: from the cache where it can answer, and otherwise from etcd at a revision."""

import asyncio
import base64
import contextlib
from dataclasses import dataclass

import orjson

from kubekit.apimachinery.costly import HEAVY
from kubekit.apimachinery.errors import BadRequest, Expired, NotFound
from kubekit.apiserver.registry.kind import Kind
from kubekit.apiserver.registry.late_selection import selected_entries
from kubekit.apiserver.storage.cache import Cache, CacheBehind
from kubekit.apiserver.storage.entry import Entry, Key
from kubekit.apiserver.storage.filter import Filter


@dataclass
class Page:
    entries: list[Entry]
    version: int
    continue_token: str = ""
    remaining: int | None = None


async def get_entry(
    cache: Cache, kind: Kind, namespace: str, name: str, not_older_than: int | None = None
) -> Entry:
    key = kind.key(namespace, name)
    if not_older_than is None:
        entry = await cache.read(key)
    else:
        await wait_for_version(cache, not_older_than)
        cache.store.require_readable(*key)
        entry = cache.collection(key.collection).get(key.namespace, key.name)
    if entry is None:
        raise NotFound.of(kind.resource, name)
    return entry


async def list_entries(
    cache: Cache,
    kind: Kind,
    wanted: Filter,
    *,
    version: int | None = None,
    exact: bool = False,
    limit: int = 0,
    continue_token: str = "",
) -> Page:
    """With no `version` the list is the current one. Otherwise it is at least, or exactly, that recent."""
    if continue_token:
        return await _next_page(cache, kind, wanted, limit, continue_token)
    if version is None:
        version = await cache.latest_version()
        try:
            await cache.reach(version)
        except CacheBehind:
            exact = True  # which makes etcd answer
    else:
        await wait_for_version(cache, version)
    if exact and version != cache.version:
        return await _from_etcd(cache, kind, wanted, version, limit)
    cache.store.require_readable(kind.collection, wanted.namespace, wanted.fields.exact("metadata.name"))
    version = cache.version
    entries = await cache.collection(kind.collection).select_aside(wanted)
    entries = await selected_entries(kind, wanted, entries)
    if not 0 < limit < len(entries):
        return Page(entries, version)
    remaining = None if wanted.labels or wanted.fields or wanted.late_fields else len(entries) - limit
    return Page(entries[:limit], version, _token(version, entries[limit - 1].key), remaining)


async def _next_page(cache: Cache, kind: Kind, wanted: Filter, limit: int, token: str) -> Page:
    version, after = _read_token(kind, token)
    version = version or await cache.latest_version()
    await wait_for_version(cache, version)
    try:
        return await _from_etcd(cache, kind, wanted, version, limit, after)
    except Expired:
        expired = Expired(
            "the continue token is too old for a consistent list: start the list again, or go on"
            " with the token in this answer and see the rest as it is now"
        )
        expired.metadata = {"continue": _token(0, after)}
        raise expired from None


async def wait_for_version(cache: Cache, version: int) -> None:
    await cache.reach(version, patience=3)


async def _from_etcd(
    cache: Cache, kind: Kind, wanted: Filter, version: int, limit: int, after: Key | None = None
) -> Page:
    collection = cache.collection(kind.collection)
    page = Page([], version)
    weight_in_this_turn = 0
    async with contextlib.aclosing(
        cache.store.scan(version, kind.collection, wanted.namespace, after)
    ) as scan:
        async for entry in scan:
            weight_in_this_turn += wanted.weight_on([entry])
            if weight_in_this_turn > HEAVY:  # light matches add up
                weight_in_this_turn = 0
                await asyncio.sleep(0)
            if not await selected_entries(kind, wanted, await collection.matching_aside([entry], wanted)):
                continue
            if 0 < limit == len(page.entries):
                page.continue_token = _token(version, page.entries[-1].key)
                break
            page.entries.append(entry)
    # With a selector, there is no knowing how many more would match.
    if page.continue_token and not (wanted.labels or wanted.fields or wanted.late_fields):
        page.remaining = await cache.store.count(
            version, kind.collection, wanted.namespace, page.entries[-1].key
        )
    return page


def _token(version: int, last: Key) -> str:
    """Version 0 stands for whichever is the latest when the token is used."""
    content = orjson.dumps([version, last.namespace, last.name])
    return base64.urlsafe_b64encode(content).decode().rstrip("=")


def _read_token(kind: Kind, token: str) -> tuple[int, Key]:
    with contextlib.suppress(ValueError):
        match orjson.loads(base64.urlsafe_b64decode(token + "==")):
            case [int(version), str(namespace), str(name)] if 0 <= version < 2**63:
                return version, kind.key(namespace, name)
    raise BadRequest("the continue token is not valid")
