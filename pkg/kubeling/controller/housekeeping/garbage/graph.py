"""Who owns whom, across every kind, and which objects a change makes worth a look."""

from collections import OrderedDict
from collections.abc import Iterator
from typing import NamedTuple

from kubekit.api.meta_v1 import OwnerReference
from kubekit.api.resource import Resource
from kubekit.apimachinery.objects import AnyObject, Object, is_terminating
from kubeling.controller.metadata import finalizers_of, uid_of

ORPHAN = "orphan"
FOREGROUND = "foregroundDeletion"
_DELETIONS_REMEMBERED = 4096


class Item(NamedTuple):
    resource: Resource[Object]
    obj: Object


def owners_of(obj: AnyObject) -> list[OwnerReference]:
    return obj["metadata"].get("ownerReferences") or []


def awaits(obj: AnyObject, finalizer: str) -> bool:
    return is_terminating(obj) and finalizer in finalizers_of(obj)


class Graph:
    """Everything is by uid, which no two objects ever share."""

    def __init__(self) -> None:
        self.items: dict[str, Item] = {}
        self.deleted: OrderedDict[str, None] = OrderedDict()
        self._dependents: dict[str, set[str]] = {}

    def dependents_of(self, uid: str) -> list[Item]:
        return [self.items[dependent] for dependent in sorted(self._dependents.get(uid, ()))]

    def is_blocked(self, uid: str) -> bool:
        references = (ref for item in self.dependents_of(uid) for ref in owners_of(item.obj))
        return any(ref["uid"] == uid and ref.get("blockOwnerDeletion") for ref in references)

    def put(self, item: Item) -> list[str]:
        """Records an object as it now is. Returns the uids to look at."""
        uid = uid_of(item.obj)
        old = self.items.get(uid)
        if old and _state(old.obj) == _state(item.obj):
            self.items[uid] = item
            return []
        worth_a_look = self.forget(uid)
        self.items[uid] = item
        for owner in owners_of(item.obj):
            self._dependents.setdefault(owner["uid"], set()).add(uid)
        if awaits(item.obj, FOREGROUND):
            worth_a_look += sorted(self._dependents.get(uid, ()))
        return [*worth_a_look, uid] if owners_of(item.obj) or is_terminating(item.obj) else worth_a_look

    def remove(self, uid: str) -> list[str]:
        """Records that an object was deleted. Returns the uids to look at."""
        self.deleted[uid] = None
        if len(self.deleted) > _DELETIONS_REMEMBERED:
            self.deleted.popitem(last=False)
        return [*self.forget(uid), *sorted(self._dependents.get(uid, ()))]

    def forget(self, uid: str) -> list[str]:
        """Drops an object that may well still exist. Returns the owners that may have been waiting for it."""
        item = self.items.pop(uid, None)
        return list(self._unlink(uid, item.obj)) if item else []

    def _unlink(self, uid: str, obj: Object) -> Iterator[str]:
        for owner in sorted({reference["uid"] for reference in owners_of(obj)}):
            self._dependents[owner].discard(uid)
            if not self._dependents[owner]:
                del self._dependents[owner]
            if owner in self.items and is_terminating(self.items[owner].obj):
                yield owner


def _state(obj: Object) -> object:
    return owners_of(obj), awaits(obj, ORPHAN), awaits(obj, FOREGROUND)
