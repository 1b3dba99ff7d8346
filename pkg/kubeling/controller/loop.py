"""The loop that every controller shares: changes put keys on a queue, and `reconcile` works them off.

Before each sync the loop waits until the controller's informers show all that it has written. So a
controller can count what is in its cache, and never makes a pod twice for want of having seen it.
"""

import contextlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

from kubekit.api.resource import Resource, T
from kubekit.apimachinery.clock import Clock
from kubekit.apimachinery.errors import Forbidden, NotFound
from kubekit.apimachinery.objects import MAX_INT32, AnyObject, key_of
from kubekit.apimachinery.tasks import run_all
from kubekit.client.events import EventRecorder
from kubekit.client.informer import Informer, Informers
from kubekit.client.rest import Client
from kubekit.client.workqueue import WorkQueue
from kubeling.controller.options import ControllerOptions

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
    options: ControllerOptions
    clock: Clock


class Controller(Generic[T]):
    """Looks after the objects of one resource. The queue holds their `namespace/name` keys."""

    workers: ClassVar[int] = 5

    def __init__(self, context: Context, resource: Resource[T], fields: str = "") -> None:
        """`fields` narrows the cache. It must not hide an object that the controller writes."""
        self.resource = resource
        self.client, self.events, self.clock = context.client, context.events, context.clock
        self.queue: WorkQueue[str] = WorkQueue(context.name, context.clock)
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

    async def side_work(self) -> None:
        """Runs beside the workers, for what no change announces."""

    def informer(self, resource: Resource[Other], fields: str = "") -> Informer[Other]:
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
        """When an object of another resource changes, queues the keys that it gives, before and after.

        With `only`, a change that leaves that function's value the same is ignored.
        """

        def changed(old: Other | None, new: Other | None) -> None:
            if not (only and old and new and only(old) == only(new)):
                for obj in filter(None, (old, new)):
                    for key in keys_of(obj):
                        self.queue.add(key)

        informer = self.informer(resource, fields)
        informer.on_change(changed)
        return informer

    def revisit(self, obj: T, delay: float | None) -> None:
        if delay is not None:
            self.queue.add_after(key_of(obj), delay)

    def space_out(self, obj: T, objects_read: int) -> None:
        """A sync that reads many objects is done seldom. One for each change of each would be quadratic work."""
        if objects_read > _FEW_OBJECTS:
            self.queue.hold(key_of(obj), objects_read * _SECONDS_PER_OBJECT)

    async def write_status(self, obj: T, status: AnyObject) -> T:
        """Writes only what differs. Returns the object as it now is."""
        # Counts are often sums of what others have reported, which may be as large as they like.
        too_large = [key for key, value in status.items() if type(value) is int and value > MAX_INT32]
        status = {**status, **{key: MAX_INT32 for key in too_large if key != "observedGeneration"}}
        if not same_content(obj.get("status", {}), status):
            changed: Any = {**obj, "status": status}
            with contextlib.suppress(NotFound):
                return await self.client.update(self.resource, changed, "status")
        return obj

    async def run(self) -> None:
        for informer in self._informers:
            await informer.synced.wait()
        self.cache.on_change(self._changed)
        await run_all(self.queue.run(self._sync, self.workers), self.side_work())

    async def catch_up(self) -> None:
        for informer in self._informers:
            await informer.reach(self.client.last_written.get(informer.resource.qualified_name, 0))

    def _changed(self, old: T | None, new: T | None) -> None:
        if (obj := new or old) and self.concerns(old, new):
            self.queue.add(key_of(obj))

    async def _sync(self, key: str) -> None:
        await self.catch_up()
        obj = self.cache.objects.get(key)
        try:
            await (self.reconcile(obj) if obj else self.gone(key))
        except Forbidden as refusal:
            if not in_dying_namespace(refusal):
                raise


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
