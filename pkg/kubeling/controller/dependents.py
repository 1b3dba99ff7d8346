"""The objects that a controller's objects control: finding them, adopting strays, and letting go."""

from collections.abc import Callable
from typing import Any, Generic

from kubekit.api.resource import Resource, T
from kubekit.apimachinery.errors import Conflict
from kubekit.apimachinery.objects import (
    AnyObject,
    controller_of,
    controller_reference,
    is_terminating,
    join_key,
    key_of,
    labels_of,
)
from kubekit.apimachinery.selectors import Selector
from kubekit.apimachinery.tasks import gather_all
from kubekit.controller import Controller
from kubeling.controller.metadata import name_of, namespace_of, patch_metadata, uid_of


def selector_of(owner: AnyObject) -> Selector:
    selector = owner["spec"].get("selector")
    if selector and owner.get("kind") == "ReplicationController":
        return Selector.from_labels(selector)
    return Selector.from_api(selector)


def by_controller(obj: AnyObject) -> list[str]:
    """An informer index: objects by their controller's uid, and those that have none by namespace."""
    owner = controller_of(obj)
    return [_slot(obj, owner["uid"] if owner else "")]


def controlled_by(owner: AnyObject) -> str:
    """Where the `by_controller` index keeps this owner's dependents."""
    return _slot(owner, uid_of(owner))


def _slot(obj: AnyObject, owner_uid: str) -> str:
    return f"{namespace_of(obj)}/{owner_uid}"


class Dependents(Generic[T]):
    """A change to a dependent queues its owner, and a change to a stray every owner that could adopt it."""

    def __init__(self, controller: Controller[Any], resource: Resource[T]) -> None:
        self._controller = controller
        self._resource = resource
        self.cache = controller.follow(resource, self._owner_keys)
        controller.follow(resource, self._suitor_keys, only=lambda obj: (labels_of(obj), controller_of(obj)))
        self._index = self.cache.index(by_controller)

    def of(self, owner: AnyObject) -> list[T]:
        return self._index.get(controlled_by(owner))

    async def claim(self, owner: AnyObject, belongs: Callable[[T], bool] = lambda _: True) -> list[T]:
        """Adopts the strays that the owner's selector matches, and releases what it no longer does."""
        selector = selector_of(owner)

        def matches(obj: T) -> bool:
            return selector.matches(labels_of(obj)) and belongs(obj)

        kept: list[T] = []
        released: list[T] = []
        for obj in self.of(owner):
            (kept if matches(obj) else released).append(obj)
        self._controller.space_out(owner, len(kept))
        if is_terminating(owner):
            return kept
        strays = [
            obj for obj in self._index.get(_slot(owner, "")) if matches(obj) and not is_terminating(obj)
        ]
        if released:
            await gather_all(self._set_controller(obj, owner, adopt=False) for obj in released)
        if strays:
            await self._require_alive(owner)
            kept += await gather_all(self._set_controller(obj, owner, adopt=True) for obj in strays)
        return kept

    async def _require_alive(self, owner: AnyObject) -> None:
        """The strays may be this owner's own orphans, and our cache not yet aware that it was deleted."""
        resource = self._controller.resource
        live = await self._controller.client.find(resource, namespace_of(owner), name_of(owner))
        if not live or uid_of(live) != uid_of(owner) or is_terminating(live):
            raise Conflict.of(resource, name_of(owner), "it has just been deleted, and cannot adopt")

    async def _set_controller(self, obj: T, owner: AnyObject, *, adopt: bool) -> T:
        owners = [ref for ref in obj["metadata"].get("ownerReferences", ()) if ref["uid"] != uid_of(owner)]
        if adopt:
            owners.append(controller_reference(self._controller.resource, owner))
        return await patch_metadata(self._controller.client, self._resource, obj, ownerReferences=owners)

    def _owner_keys(self, obj: T) -> list[str]:
        owner = controller_of(obj)
        ours = owner and owner["kind"] == self._controller.resource.kind
        return [join_key(namespace_of(obj), owner["name"])] if owner and ours else []

    def _suitor_keys(self, obj: T) -> list[str]:
        if controller_of(obj):
            return []
        owners = self._controller.cache.in_namespace(namespace_of(obj))
        return [key_of(owner) for owner in owners if selector_of(owner).matches(labels_of(obj))]
