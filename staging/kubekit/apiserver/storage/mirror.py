"""Decoded objects of one resource, for the parts of the server that consult them on every request."""

from collections.abc import Callable
from typing import Generic, cast

from kubekit.api.resource import Resource, T
from kubekit.apimachinery.klog import get_logger
from kubekit.apiserver.storage.cache import Cache
from kubekit.apiserver.storage.entry import Entry, Key

log = get_logger(__name__)


def collection_name(group: str, plural: str) -> str:
    return f"{group or 'core'}/{plural}"


class Mirror(Generic[T]):
    """As recent as the cache, which includes every write that this server has answered. Never change its objects."""

    def __init__(self, cache: Cache, resource: Resource[T]) -> None:
        self._cache = cache
        self._collection = collection_name(resource.group, resource.plural)
        self._objects: dict[str, dict[str, T]] = {}
        self._handlers: list[Callable[[T | None, T | None], object]] = []
        cache.collection(self._collection).listen(self._update)

    def get(self, namespace: str, name: str) -> T | None:
        return self._objects.get(namespace, {}).get(name)

    async def find(self, namespace: str, name: str) -> T | None:
        """Like `get`, but makes sure of an absence, in case another server has just written the object."""
        if found := self.get(namespace, name):
            return found
        entry = await self._cache.read(Key(self._collection, namespace, name))
        return cast(T, entry.decode()) if entry else None

    def in_namespace(self, namespace: str) -> list[T]:
        return list(self._objects.get(namespace, {}).values())

    def all(self) -> list[T]:
        return [obj for objects in self._objects.values() for obj in objects.values()]

    def on_change(self, handler: Callable[[T | None, T | None], object]) -> None:
        """Called with (old, new), for what is there already too."""
        self._handlers.append(handler)
        for obj in self.all():
            self._tell(handler, None, obj)

    def _update(self, old_entry: Entry | None, new_entry: Entry | None) -> None:
        entry = new_entry or old_entry
        if entry is None:
            return
        _, namespace, name = entry.key
        objects = self._objects.setdefault(namespace, {})
        old = objects.pop(name, None)
        if new_entry:
            objects[name] = cast(T, new_entry.decode())
        elif not objects:
            del self._objects[namespace]
        for handler in self._handlers:
            self._tell(handler, old, objects.get(name))

    def _tell(self, handler: Callable[[T | None, T | None], object], old: T | None, new: T | None) -> None:
        try:
            handler(old, new)
        except Exception as error:  # one odd object must not keep the others from their handlers
            log.error("A handler of changes failed", error, trace=True, collection=self._collection)
