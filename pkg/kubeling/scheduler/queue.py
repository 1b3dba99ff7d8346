"""The scheduling queue: the pods that have no node yet. Each is in one of these places:

    gated          a plugin keeps it out until it changes
    active         next in line, the most important first
    in flight      being scheduled or bound
    unschedulable  parked until something happens that could help it
    backoff        to be tried again, but not ahead of pods that have failed less

A pod that was woken may leave backoff early when nothing is active. One that met an error may not.

Parking is what keeps a full cluster quiet: a pod that fits nowhere costs nothing until a node or a pod changes.
Upstream's twin is `PriorityQueue`, with its activeQ, backoffQ and unschedulablePods.
"""

import asyncio
import enum
import heapq
import itertools
from collections.abc import Callable, Collection
from dataclasses import dataclass

from kubekit.apimachinery import alarms, clock
from kubekit.apimachinery.backoff import Backoff
from kubeling.scheduler.framework import BuiltInPlugin, Change
from kubeling.scheduler.pod_info import PodInfo
from kubeling.scheduler.profile import Profile

# A safety net, for a refusal that no event lifts.
LONGEST_PARKING_SECONDS = 300


class Place(enum.StrEnum):
    GATED = "gated"
    ACTIVE = "active"
    IN_FLIGHT = "in_flight"
    UNSCHEDULABLE = "unschedulable"
    BACKOFF = "backoff"


@dataclass(eq=False)
class QueuedPod:
    info: PodInfo
    profile: Profile
    place: Place = Place.GATED
    attempts: int = 0
    backoff_until: float = 0
    refused_by: Collection[BuiltInPlugin | None] = ()  # None: there was no node to refuse
    # Its position in line. A heap entry with another ticket is out of date.
    ticket: int = 0
    timer: alarms.Alarm | None = None


_Entry = tuple[float, int, QueuedPod]


class SchedulingQueue:
    def __init__(self, backoff: Backoff) -> None:
        self.pods: dict[str, QueuedPod] = {}  # by UID
        self._backoff = backoff
        self._active: list[_Entry] = []
        self._woken: list[_Entry] = []
        self._parked_by: dict[BuiltInPlugin | None, dict[QueuedPod, None]] = {}
        self._tickets = itertools.count(1)
        self._ready = asyncio.Event()
        # The pod that is being judged, and whether it has missed a change meanwhile.
        self._current: QueuedPod | None = None
        self._missed = False

    def add(self, info: PodInfo, profile: Profile) -> None:
        """A new pod, or a new version that may fare differently."""
        queued = self.pods.setdefault(info.uid, QueuedPod(info, profile))
        queued.info = info
        if queued.place is Place.GATED:
            if not any(plugin.pre_enqueue(info) for plugin in profile.plugins["pre_enqueue"]):
                self._activate(queued)
        elif queued.place is Place.UNSCHEDULABLE:
            self._wake(queued)
        self._missed |= queued is self._current

    def remove(self, uid: str) -> None:
        if queued := self.pods.pop(uid, None):
            self._move(queued, Place.IN_FLIGHT)

    def count(self, place: Place) -> int:
        return sum(queued.place is place for queued in self.pods.values())

    async def pop(self) -> QueuedPod:
        while True:
            for heap in self._active, self._woken:
                while heap:
                    _, ticket, queued = heapq.heappop(heap)
                    if ticket == queued.ticket:
                        self._move(queued, Place.IN_FLIGHT)
                        queued.attempts += 1
                        self._current = queued
                        self._missed = False
                        return queued
            await clock.wait(self._ready, None)

    def park(self, queued: QueuedPod, refused_by: Collection[BuiltInPlugin]) -> None:
        if queued.info.uid not in self.pods:
            return
        queued.backoff_until = alarms.elapsed() + self._backoff.delay_after(queued.attempts)
        if self._missed:
            self.retry_later(queued)
            return
        self._move(queued, Place.UNSCHEDULABLE, LONGEST_PARKING_SECONDS, lambda: self._activate(queued))
        queued.refused_by = [*refused_by] or [None]
        for plugin in queued.refused_by:
            self._parked_by.setdefault(plugin, {})[queued] = None

    def retry_later(self, queued: QueuedPod) -> None:
        if queued.info.uid in self.pods:
            delay = self._backoff.delay_after(queued.attempts)
            self._move(queued, Place.BACKOFF, delay, lambda: self._activate(queued))

    def notify(self, change: Change, cause: PodInfo | None = None) -> None:
        """Wakes the pods that the change could help. ANYTHING wakes them all."""
        self._missed = True
        for plugin, parked in list(self._parked_by.items()):
            if change is Change.ANYTHING or (plugin and change & plugin.wakes_on):
                for queued in list(parked):
                    if cause is None or plugin is None or plugin.cares_about(queued.info, cause):
                        self._wake(queued)

    def _wake(self, queued: QueuedPod) -> None:
        left = queued.backoff_until - alarms.elapsed()
        if left <= 0:
            self._activate(queued)
        else:
            self._move(queued, Place.BACKOFF, left, lambda: self._activate(queued))
            self._push(self._woken, queued)

    def _activate(self, queued: QueuedPod) -> None:
        self._move(queued, Place.ACTIVE)
        self._push(self._active, queued)

    def _push(self, heap: list[_Entry], queued: QueuedPod) -> None:
        order = queued.profile.plugins["queue_sort"][0].queue_sort(queued.info)
        heapq.heappush(heap, (order, queued.ticket, queued))
        self._ready.set()

    def _move(
        self, queued: QueuedPod, place: Place, delay: float = 0, then: Callable[[], None] | None = None
    ) -> None:
        if queued.timer:
            queued.timer.cancel()
        if queued.place is Place.UNSCHEDULABLE:
            for plugin in queued.refused_by:
                del self._parked_by[plugin][queued]
        queued.place = place
        queued.ticket = next(self._tickets)
        queued.timer = alarms.call_later(delay, then) if then else None
