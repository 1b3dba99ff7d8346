"""Tells which requests change what is stored.

Many a write changes nothing: an operator applies the same object again, or creates one that exists. Only the store
knows, so this one reports each change to whoever is observing the request that makes it.
"""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Literal, TypedDict

from kubekit.apiserver.storage.entry import Entry, Key
from kubekit.apiserver.storage.store import Store


class Change(TypedDict):
    what: Literal["created", "updated", "deleted"]
    key: tuple[str, str, str]
    version: int


@dataclass
class Observer:
    # That of the request's own resource. What the server writes on the side, such as a claim on a port, is elsewhere.
    collection: str
    # Called before the first change. It may raise, and then there is none.
    before_first: Callable[[], None] | None
    changes: list[Change] = field(default_factory=list)


OBSERVER: ContextVar[Observer | None] = ContextVar("observer", default=None)


class ObservedStore(Store):
    async def put(self, key: Key, body: bytes, old: Entry | None, writer: str) -> Entry:
        changes = _announce(key)
        entry = await super().put(key, body, old, writer)
        changes.append(Change(what="updated" if old else "created", key=(*key,), version=entry.version))
        return entry

    async def delete(self, old: Entry, deleter: str = "") -> Entry:
        changes = _announce(old.key)
        entry = await super().delete(old, deleter)
        changes.append(Change(what="deleted", key=(*old.key,), version=entry.version))
        return entry


def _announce(key: Key) -> list[Change]:
    """Returns the list on which to note the change."""
    observer = OBSERVER.get()
    if observer is None or observer.collection != key.collection:
        return []
    if first := observer.before_first:
        observer.before_first = None
        first()
    return observer.changes
