"""Keeps an informer on every kind that discovery lists, as kinds come and go."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from functools import partial
from typing import NamedTuple

from kubekit.api.resource import Resource
from kubekit.apimachinery import clock
from kubekit.apimachinery.errors import ApiError
from kubekit.apimachinery.klog import get_logger
from kubekit.apimachinery.objects import Object
from kubekit.apimachinery.tasks import gather_all, unwrapped_group
from kubekit.client.discovery import METADATA_ONLY, Discovery, discover
from kubekit.client.informer import Informer
from kubekit.controller import Context
from kubeling.controller.housekeeping.garbage.graph import Graph, Item
from kubeling.controller.metadata import uid_of

log = get_logger(__name__)

_IGNORED = ("events", "events.events.k8s.io")
_DEFINE_KINDS = ("customresourcedefinitions.apiextensions.k8s.io", "apiservices.apiregistration.k8s.io")
# Discovery may lag behind the object that defines a kind, so each change is followed by looks at growing gaps.
_FIRST_GAP = 0.5
_LONGEST_GAP = 30.0
# A kind that cannot be listed holds up the rest for no longer than this.
_PATIENCE = 10
# For this long informers start one after another. Each opens a connection, and dozens at once stall the server.
_PACING = 1


class _Monitor(NamedTuple):
    informer: Informer[Object]
    # None for an informer that is shared with the other controllers.
    task: asyncio.Task[None] | None


class Monitors:
    def __init__(self, context: Context, graph: Graph, look_at: Callable[[str], None]) -> None:
        self._context = context
        self._graph = graph
        self._look_at = look_at
        self._monitors: dict[Resource[Object], _Monitor] = {}
        self._kinds_changed = asyncio.Event()
        self._gap = _LONGEST_GAP
        self.discovery = Discovery()
        # Set while the graph is as complete as it can be made.
        self.settled = asyncio.Event()

    async def run(self) -> None:
        # Our dozens of lists should not stand in the way of the few that the other controllers wait for.
        await _for_a_while(self._context.informers.wait_until_synced())
        async with unwrapped_group() as group:
            while True:
                try:
                    self.discovery = await discover(self._context.client)
                except ApiError as error:
                    log.warning("Discovery failed", err=str(error))
                    self._gap = 2 * _FIRST_GAP
                else:
                    await self._match_discovery(group)
                gap = self._gap
                self._gap = min(self._gap * 2, _LONGEST_GAP)
                await clock.wait(self._kinds_changed, gap)

    async def _match_discovery(self, group: asyncio.TaskGroup) -> None:
        served = self.discovery.supporting("list", "watch", "delete")
        for resource, (informer, task) in list(self._monitors.items()):
            if task and resource not in served and resource.api_version not in self.discovery.stale:
                task.cancel()
                del self._monitors[resource]
                for obj in informer.all():
                    self._notify(self._graph.forget(uid_of(obj)))
                    # It may have been deleted with its kind, before we had heard of that.
                    self._notify([uid_of(each.obj) for each in self._graph.dependents_of(uid_of(obj))])
        new = [r for r in served if r not in self._monitors and r.qualified_name not in _IGNORED]
        self.settled.clear()
        end_of_pacing = clock.monotonic() + _PACING
        for resource in new:
            monitor = self._monitors[resource] = self._start(resource, group)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(end_of_pacing - clock.monotonic()):
                    await monitor.informer.synced.wait()
        await _for_a_while(gather_all(self._monitors[resource].informer.synced.wait() for resource in new))
        self.settled.set()

    def _start(self, resource: Resource[Object], group: asyncio.TaskGroup) -> _Monitor:
        context = self._context
        task = None
        if resource in context.informers:
            informer = context.informers.of(resource)
        else:
            informer = Informer(context.client, resource, accept=METADATA_ONLY)
            task = group.create_task(informer.run())
        informer.on_change(partial(self._changed, resource))
        return _Monitor(informer, task)

    def _changed(self, resource: Resource[Object], old: Object | None, new: Object | None) -> None:
        if new:
            self._notify(self._graph.put(Item(resource, new)))
        elif old:
            self._notify(self._graph.remove(uid_of(old)))
        if resource.qualified_name in _DEFINE_KINDS:
            self._gap = _FIRST_GAP
            self._kinds_changed.set()

    def _notify(self, uids: list[str]) -> None:
        for uid in uids:
            self._look_at(uid)


async def _for_a_while(waiting: Awaitable[object]) -> None:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_PATIENCE):
            await waiting
