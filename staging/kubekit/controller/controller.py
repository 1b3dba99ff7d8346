"""A controller: a `Loop` that looks after the objects of one resource.

It reads from informers, which are caches that a watch keeps fresh, and writes through its client. A subclass
says what it watches (`follow`), what it may do (`rules`), and what the next step is for one object
(`reconcile`).

A cache is always a little behind. A controller that has just made a pod could look, miss it, and make another.
So before each sync it waits until its informers show all that it has written. Upstream solves the same problem
by counting "expectations". The nearest twin of this class is controller-runtime's `Reconciler` and its builder.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar, Generic, TypeVar

from kubekit.api.resource import Resource, T
from kubekit.api.schema import facts
from kubekit.apimachinery.errors import Forbidden, NotFound
from kubekit.apimachinery.objects import MAX_INT32, AnyObject, key_of
from kubekit.client.events import EventRecorder
from kubekit.client.informer import Informer, Informers
from kubekit.client.rest import Client
from kubekit.controller.loop import Loop

Other = TypeVar("Other", bound=AnyObject)

_FEW_OBJECTS = 200
_SECONDS_PER_OBJECT = 0.0002


@dataclass(frozen=True)
class Context:
    """What one controller works with. The client and the recorder are its own; the rest is shared."""

    name: str
    client: Client
    events: EventRecorder
    informers: Informers


class Controller(Loop, Generic[T]):
    """Looks after the objects of one resource. The queue holds their `namespace/name` keys."""

    workers: ClassVar[int] = 5

    def __init__(self, context: Context, resource: Resource[T], fields: str = "") -> None:
        """`fields` narrows the cache. It must not hide an object that the controller writes."""
        super().__init__(context.name)
        self.resource = resource
        self.client = context.client
        self.events = context.events
        self._shared = context.informers
        self._informers: list[Informer[Any]] = []
        self.cache = self.informer(resource, fields)

    async def reconcile(self, obj: T) -> None:
        """Takes the next step toward what `obj` asks for. If it raises, it is retried with backoff."""
        raise NotImplementedError

    async def gone(self, key: str) -> None:
        """Called in place of `reconcile` when the object does not exist."""

    def concerns(self, old: T | None, new: T | None) -> bool:
        """Whether a change to one of our objects is worth a sync."""
        return True

    def informer(self, resource: Resource[Other], fields: str = "") -> Informer[Other]:
        """A resource's cache, which all controllers share. Ask for it in `__init__`; never change its objects."""
        informer = self._shared.of(resource, fields)
        if informer not in self._informers:
            self._informers.append(informer)
        return informer

    def follow(
        self,
        resource: Resource[Other],
        keys_of: Callable[[Other], Iterable[str]],
        only: Callable[[Other], object] | None = None,
        fields: str = "",
    ) -> Informer[Other]:
        """Watches another resource, as `watch` describes, and returns its cache."""
        informer = self.informer(resource, fields)
        self.watch(informer, keys_of, only)
        return informer

    def revisit(self, obj: T, delay: float | None, *, punctual: bool = False) -> None:
        """Syncs the object again after so many seconds, even if nothing changes. None asks for nothing.

        When a test skips time, the skip stops at the very moment of a `punctual` visit.
        """
        if delay is not None:
            self.queue.add_after(key_of(obj), delay, punctual=punctual)

    def space_out(self, obj: T, objects_read: int) -> None:
        """Delays the next sync after one that read many objects. One for each change of each would be quadratic."""
        if objects_read > _FEW_OBJECTS:
            self.queue.hold(key_of(obj), objects_read * _SECONDS_PER_OBJECT)

    async def write_status(self, obj: T, status: AnyObject) -> T:
        """Writes the status, unless the object has it already. Returns the object as it now is."""
        if _is_built_in(self.resource):
            status = _within_int32(status)
            unchanged = same_content(obj.get("status", {}), status)
        else:
            unchanged = (
                obj.get("status", {}) == status
            )  # in a custom resource, a zero is stored like any value
        if unchanged:
            return obj
        changed: Any = {**obj, "status": status}
        try:
            return await self.client.update(self.resource, changed, "status")
        except NotFound as error:
            if error.details.get("name"):  # it has just been deleted
                return obj
            raise NotFound(
                f"{self.resource.qualified_name} has no status subresource: add it to its definition"
            ) from None

    async def run(self) -> None:
        for informer in self._informers:
            await informer.synced.wait()
        self.cache.on_change(self._changed)
        await super().run()

    async def catch_up(self) -> None:
        """Waits until our caches show our own writes."""
        for informer in self._informers:
            await informer.reach(self.client.last_written.get(informer.resource.qualified_name, 0))

    def _changed(self, old: T | None, new: T | None) -> None:
        if (obj := new or old) and self.concerns(old, new):
            self.queue.add(key_of(obj))

    async def sync(self, key: str) -> None:
        await self.catch_up()
        obj = self.cache.objects.get(key)
        try:
            if obj:
                await self.reconcile(obj)
            else:
                await self.gone(key)
        except Forbidden as refusal:
            if not in_dying_namespace(refusal):
                raise


@cache
def _is_built_in(resource: Resource[Any]) -> bool:
    return any(
        (row["group"], row["plural"]) == (resource.group, resource.plural) for row in facts()["resources"]
    )


def _within_int32(status: AnyObject) -> AnyObject:
    """Counts are often sums of what others have reported, which may be as large as they like."""
    too_large = [key for key, value in status.items() if type(value) is int and value > MAX_INT32]
    return {**status, **{key: MAX_INT32 for key in too_large if key != "observedGeneration"}}


def in_dying_namespace(error: Exception) -> bool:
    """Nothing can be made there, and what asked for it is about to go."""
    return isinstance(error, Forbidden) and error.has_cause("NamespaceTerminating")


def same_content(first: object, second: object) -> bool:
    """Equal, but for the zeros and empty values that the wire form leaves out."""
    return first == second or _without_zeros(first) == _without_zeros(second)


def _without_zeros(value: object) -> object:
    if isinstance(value, dict):
        return {key: kept for key, item in value.items() if (kept := _without_zeros(item))}
    return [_without_zeros(item) for item in value] if isinstance(value, list) else value
