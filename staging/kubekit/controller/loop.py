"""The pattern behind every controller: changes put keys on a queue, and workers call `sync(key)`.

The queue holds only *that* something has changed, never *what*. `sync` looks at how things are now, compares
that with how they should be, and takes a step toward it. This is called level-triggered. It is why a controller
survives a lost event, a restart or a failed write: the next sync simply looks again. It is also why ten quick
changes to one object cost one sync.

Most controllers look after the objects of one resource, and start from `Controller`, which adds the caches.
A `Loop` is for the rest, whose keys are something else: uids, or one key that stands for "everything".

Upstream writes this out in each controller, as `runWorker` and `processNextWorkItem`.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import ClassVar, Protocol, TypeVar

from kubekit.apimachinery.tasks import run_all
from kubekit.client.workqueue import WorkQueue

Other = TypeVar("Other")
Announced = TypeVar("Announced", covariant=True)


class Source(Protocol[Announced]):
    """Whatever tells of changes to objects, as an informer does. `None` stands for an object's absence."""

    def on_change(self, handler: Callable[[Announced | None, Announced | None], None], /) -> object: ...


class Loop:
    # How many keys are synced at once. One key is never with two workers.
    workers: ClassVar[int] = 1
    # What it may do to the cluster, such as "create update on configmaps". `kubekit.controller.rules` has the form.
    rules: ClassVar[Sequence[str]] = ()

    def __init__(self, name: str) -> None:
        self.queue: WorkQueue[str] = WorkQueue(name)

    async def sync(self, key: str) -> None:
        """Takes the next step for one key. If it raises, it is retried with backoff."""
        raise NotImplementedError

    async def side_work(self) -> None:
        """Runs beside the workers, for what no change announces."""

    def watch(
        self,
        source: Source[Other],
        keys_of: Callable[[Other], Iterable[str]],
        only: Callable[[Other], object] | None = None,
    ) -> None:
        """Queues the keys that `keys_of` gives for an object, as it was before and after each change.

        With `only`, a change that leaves that function's value the same is ignored.
        """

        def changed(old: Other | None, new: Other | None) -> None:
            if only and old and new and only(old) == only(new):
                return
            for obj in filter(None, (old, new)):
                for key in keys_of(obj):
                    self.queue.add(key)

        source.on_change(changed)

    async def run(self) -> None:
        await run_all(self.queue.run(self.sync, self.workers), self.side_work())
