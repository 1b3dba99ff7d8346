"""The kubelet's sync loop: everything that happens to a pod passes through here, on the way to its worker.

Its events come from the pod sources (a pod was added, changed or deleted), from the runtime (a container ended) and
from probes. The loop only dispatches. A new pod gets a `PodWorker`, and for any other event that worker is woken.
All slow work is the workers', so a pod that waits for its image holds up no other.

Upstream's twin is `syncLoop`, in pkg/kubelet/kubelet.go.
"""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import NamedTuple

from kubekit.api.core_v1 import Pod
from kubekit.apimachinery.klog import get_logger
from kubekit.apimachinery.objects import annotations_of, key_of
from kubekit.apimachinery.tasks import unwrapped_group
from kubeling.kubelet.context import KubeletContext
from kubeling.kubelet.pod.status import Verdict
from kubeling.kubelet.pod.worker import PodWorker
from kubeling.kubelet.sources.merge import PodUpdate
from kubeling.kubelet.sources.mirrors import Mirrors
from kubeling.kubelet.sources.origin import MIRROR, is_mirror, is_static

log = get_logger(__name__)
_PREEMPTED = Verdict("Preempting", "Preempted in order to admit critical pod", disruption=True)


class Changed(NamedTuple):
    """Something that a pod depends on has changed: in the runtime, the API or the node. "" means every pod."""

    uid: str


class Probed(NamedTuple):
    uid: str


class Preempted(NamedTuple):
    """A critical pod needs this one's room."""

    uid: str


class Finished(NamedTuple):
    """A worker has erased its pod."""

    uid: str


LoopEvent = PodUpdate | Changed | Probed | Preempted | Finished


class SyncLoop:
    """Keeps a worker for each pod. Handling an event never waits, so its queue stays short."""

    def __init__(
        self, kubelet: KubeletContext, events: asyncio.Queue[LoopEvent], mirrors: Mirrors | None
    ) -> None:
        self._kubelet = kubelet
        self._events = events
        self._mirrors = mirrors
        self.workers: dict[str, PodWorker] = {}
        # Static pods that wait for their earlier version to end, since both would want the same ports.
        self._successors: dict[str, Pod] = {}

    @property
    def is_idle(self) -> bool:
        return self._events.empty()

    def knows(self, uid: str) -> bool:
        return uid in self.workers or uid in self._successors

    def active_workers(self) -> list[PodWorker]:
        return [worker for worker in self.workers.values() if not worker.stopped.is_set()]

    def find(self, namespace: str, name: str) -> PodWorker | None:
        """The worker of the pod with that name. Of namesakes, the newest."""
        return next(
            (w for w in reversed(self.workers.values()) if key_of(w.pod) == f"{namespace}/{name}"), None
        )

    async def run(self) -> None:
        async with unwrapped_group() as self._tasks:
            while True:
                event = await self._events.get()
                try:
                    self._handle(event)
                except Exception as error:
                    log.error("Could not handle an event", error, trace=True, event=type(event).__name__)

    def _handle(self, event: LoopEvent) -> None:
        match event:
            case PodUpdate(operation, pod):
                log.v(3 if operation == "reconcile" else 2).info(
                    "SyncLoop", operation=operation, pod=key_of(pod)
                )
                if is_mirror(pod) and not is_static(pod):
                    self._on_mirror(operation, pod)
                else:
                    self._on_pod(operation, pod)
            case Changed(""):
                for worker in self.workers.values():
                    worker.wake()
            case Changed(uid):
                if uid in self.workers:
                    self.workers[uid].wake()
            case Probed(uid) if uid in self.workers:
                self.workers[uid].publish()
                self.workers[uid].wake()
            case Preempted(uid) if victim := self.workers.get(uid):
                victim.fail(_PREEMPTED, victim.pod["spec"]["terminationGracePeriodSeconds"])
            case Finished(uid):
                del self.workers[uid]
                self._kubelet.statuses.forget(uid)
                for pod in list(self._successors.values()):
                    self._add(self._successors.pop(pod["metadata"]["uid"]))

    def _on_pod(self, operation: str, pod: Pod) -> None:
        uid = pod["metadata"]["uid"]
        worker = self.workers.get(uid)
        if operation == "remove":
            self._successors.pop(uid, None)
            if worker:
                worker.remove()
            if self._mirrors and self._mirrors.static_pods.get(key_of(pod)) is pod:
                self._mirrors.withdraw(pod)
        elif worker is None or worker.is_removed:
            self._add(pod)
        else:
            self._kubelet.statuses.observe(uid, pod)
            worker.update(pod)
            if operation != "reconcile":
                worker.wake()

    def _add(self, pod: Pod) -> None:
        """Gives a pod its worker, unless an earlier version of it must end first."""
        uid = pod["metadata"]["uid"]
        namesake = self.find(pod["metadata"]["namespace"], pod["metadata"]["name"])
        if uid in self.workers or (is_static(pod) and namesake and is_static(namesake.pod)):
            self._successors[uid] = pod
            return
        if not is_static(pod):
            self._kubelet.statuses.observe(uid, pod)
        worker = self.workers[uid] = PodWorker(
            self._kubelet, pod, partial(self._events.put_nowait, Probed(uid))
        )
        self._tasks.create_task(self._run_worker(worker.run, uid))
        if self._mirrors and is_static(pod):
            self._mirrors.static_pods[key_of(pod)] = pod
            self._mirrors.check(pod)
            if mirror := self._mirrors.mirror_pods.get(key_of(pod)):
                self._on_mirror("update", mirror)

    async def _run_worker(self, run: Callable[[], Awaitable[None]], uid: str) -> None:
        await run()
        self._events.put_nowait(Finished(uid))

    def _on_mirror(self, operation: str, mirror: Pod) -> None:
        """A mirror pod is the API's copy of a static pod. It runs nothing, and only shows that one's status."""
        assert self._mirrors
        if operation == "remove":
            self._mirrors.mirror_pods.pop(key_of(mirror), None)
        else:
            self._mirrors.mirror_pods[key_of(mirror)] = mirror
            if (worker := self.workers.get(annotations_of(mirror)[MIRROR])) and is_static(worker.pod):
                self._kubelet.statuses.observe(worker.uid, mirror)
        self._mirrors.check(mirror)
