"""The scheduler's loop. It gives each pod that has no node one, and does nothing else.

For each pod it does this:

1. Take the most important waiting pod from the queue.
2. Choose its node (`profile.py`). If none will do, look for pods to preempt, and park the pod until
   something changes.
3. *Assume* the pod on that node: count it in the cache at once, so that the next pod cannot take its room.
4. *Bind* it: write `spec.nodeName` through the API server. That node's kubelet sees it, and takes over.

Choosing is done for one pod at a time and never waits. Binding takes a round trip or longer, so each pod gets a
task for it, and if that fails the room is given back.

Upstream's twin is `ScheduleOne`, with its scheduling cycle and its binding cycle.
"""

import asyncio
import contextlib
import socket
from collections.abc import Iterator, Sequence
from functools import partial

from kubekit.api.resources import PODS
from kubekit.apimachinery import clock
from kubekit.apimachinery.backoff import Backoff
from kubekit.apimachinery.errors import ApiError, Conflict, NotFound
from kubekit.apimachinery.klog import get_logger
from kubekit.apimachinery.tasks import unwrapped_group
from kubekit.client.events import ActionRecorder
from kubekit.client.informer import Informer
from kubekit.client.rest import STRATEGIC_PATCH
from kubeling.scheduler import metrics
from kubeling.scheduler.attempt import Attempt, RecentAttempts
from kubeling.scheduler.framework import (
    BuiltInPlugin,
    Change,
    Handle,
    PluginFailed,
    PostFilterResult,
    Unschedulable,
)
from kubeling.scheduler.plugins.preemption import PREEMPTED
from kubeling.scheduler.pod_info import PodInfo
from kubeling.scheduler.profile import Profile
from kubeling.scheduler.queue import Place, QueuedPod, SchedulingQueue
from kubeling.scheduler.status import StatusWriter

log = get_logger(__name__)

_LONGEST_PERMIT_SECONDS = 15 * 60
# By an event's reason.
_ACTIONS = {
    "Scheduled": "Binding",
    "FailedPostBind": "Binding",
    "FailedScheduling": "Scheduling",
    "Preempted": "Preempting",
}
_RESULT_LABELS = {"Scheduled": "scheduled", "Unschedulable": "unschedulable", "SchedulerError": "error"}


class Scheduler:
    def __init__(self, handle: Handle, profiles: Sequence[Profile], backoff: Backoff) -> None:
        self.handle = handle
        self.profiles = {profile.name: profile for profile in profiles}
        self.queue = SchedulingQueue(backoff)
        self.attempts = RecentAttempts()
        unfinished = "status.phase!=Succeeded,status.phase!=Failed"
        self.pods = Informer(handle.client, PODS, fields=unfinished)
        self.status = StatusWriter(handle, self.pods)
        # By UID: the pods that wait for a permit, with the limit on that wait.
        self._permits: dict[str, asyncio.Timeout] = {}
        self._bindings: dict[str, asyncio.Task[None]] = {}
        for name in self.profiles:
            handle.recorders[name] = ActionRecorder(handle.client, name, socket.gethostname(), _ACTIONS)

    async def run(self) -> None:
        """Schedules forever. It lists everything first, since an earlier scheduler's bindings must count."""
        handle = self.handle
        for place in Place:
            metrics.PENDING.labels(place).set_function(partial(self.queue.count, place))
        async with unwrapped_group() as self._tasks:
            recorders = (recorder.run() for recorder in handle.recorders.values())
            for job in handle.informers.run(), self.pods.run(), self.status.run(), *recorders:
                self._tasks.create_task(job)
            await handle.informers.wait_until_synced()
            await self.pods.synced.wait()
            log.info("Scheduling", profiles=list(self.profiles), nodes=len(handle.cache.nodes))
            while True:
                await self._schedule(await self.queue.pop())
                await asyncio.sleep(0)

    def stop_binding(self, uid: str) -> None:
        """Cancels the binding of a pod that is gone, or that someone else has bound."""
        if binding := self._bindings.pop(uid, None):
            # Not at once: a task that is cancelled before its first step cannot clean up.
            asyncio.get_running_loop().call_soon(binding.cancel)

    async def _schedule(self, queued: QueuedPod) -> None:
        pod = queued.info
        handle = self.handle
        try:
            with metrics.ALGORITHM_SECONDS.time():
                attempt = queued.profile.place(pod)
            self.attempts.add(attempt)
            if not attempt.node:
                await self._handle_refusal(queued, attempt)
                return
        except Exception as error:
            attempt = Attempt(pod.key, pod.uid, clock.now(), (), handle.arrays.everywhere(False))
            self.attempts.add(attempt)
            self._fail(queued, attempt, error)
            return
        handle.cache.add_pod(pod, attempt.node)  # assumed: the API server does not know yet
        handle.nominated.pop(pod.uid, None)
        self.status.withdraw(pod.uid)
        try:
            for plugin in queued.profile.plugins["reserve"]:
                _require_consent(plugin, plugin.reserve(pod, attempt.node))
        except Exception as error:
            self._release(queued, pod, attempt.node)
            self._fail(queued, attempt, error)
            return
        self.queue.notify(Change.POD_PLACED, pod)
        self._bindings[pod.uid] = self._tasks.create_task(self._bind(queued, pod, attempt))

    async def _bind(self, queued: QueuedPod, pod: PodInfo, attempt: Attempt) -> None:
        plugins = queued.profile.plugins
        node_name = attempt.node
        try:
            await self._await_permits(plugins["permit"], pod, node_name)
            for plugin in plugins["pre_bind"]:
                with _blamed_on(plugin, "PreBind"):
                    _require_consent(plugin, await plugin.pre_bind(pod, node_name))
            await self._run_binders(plugins["bind"], pod, node_name)
        except asyncio.CancelledError:
            self._release(queued, pod, node_name)
            raise
        except Exception as error:
            self._release(queued, pod, node_name)
            self._fail(queued, attempt, error)
            return
        finally:
            self._bindings.pop(pod.uid, None)
        self._conclude(queued, attempt, "Scheduled", f"Successfully assigned {pod.key} to {node_name}")
        for plugin in plugins["post_bind"]:
            try:
                await plugin.post_bind(pod, node_name)
            except PluginFailed as error:
                self.handle.recorder_for(pod.pod).warning(pod.pod, "FailedPostBind", str(error))

    async def _await_permits(self, plugins: Sequence[BuiltInPlugin], pod: PodInfo, node_name: str) -> None:
        if not plugins:
            return
        try:
            async with asyncio.timeout(_LONGEST_PERMIT_SECONDS) as self._permits[pod.uid]:
                for plugin in plugins:
                    _require_consent(plugin, await plugin.permit(pod, node_name))
        except TimeoutError:
            cause = "preempted" if pod.uid in self.handle.evicting else "timed out"
            raise Unschedulable(f"{cause} while waiting for a permit") from None
        finally:
            del self._permits[pod.uid]

    async def _run_binders(self, plugins: Sequence[BuiltInPlugin], pod: PodInfo, node_name: str) -> None:
        if self.handle.cache.row_of(node_name) is None:
            raise PluginFailed(f'the node "{node_name}" was deleted')
        for plugin in plugins:
            with _blamed_on(plugin, "Bind"):
                if await plugin.bind(pod, node_name):
                    return
        raise PluginFailed("no Bind plugin took the pod")

    def _release(self, queued: QueuedPod, pod: PodInfo, node_name: str) -> None:
        """Gives an assumed pod's room back."""
        for plugin in reversed(queued.profile.plugins["reserve"]):
            plugin.unreserve(pod, node_name)
        self.handle.evicting.discard(pod.uid)
        if pod.uid in self.queue.pods:  # or else the informer has told the cache the truth already
            self.handle.cache.remove_pod(pod.uid)
        self.queue.notify(Change.POD_REMOVED, pod)

    def _fail(self, queued: QueuedPod, attempt: Attempt, error: Exception) -> None:
        """Ends an attempt that went wrong. No event is known to mend that, so the pod is simply tried again."""
        if not isinstance(error, Unschedulable | PluginFailed):
            log.error("Scheduling a pod failed", error, trace=True, pod=queued.info.key)
        result = "Unschedulable" if isinstance(error, Unschedulable) else "SchedulerError"
        self._conclude(queued, attempt, result, str(error) or type(error).__name__)
        self.queue.retry_later(queued)

    async def _handle_refusal(self, queued: QueuedPod, attempt: Attempt) -> None:
        """No node will do. Lets the post-filter plugins make room, and parks the pod."""
        pod = queued.info
        outcome = PostFilterResult()
        remarks: list[str] = []
        for plugin in queued.profile.plugins["post_filter"] if attempt.node_names else ():
            outcome = await plugin.post_filter_all(pod, attempt, queued.profile.filter)
            remarks += filter(None, [outcome.message])
            if outcome.nominated_node:
                remarks.clear()
                break
        if pod.uid not in self.queue.pods:
            return
        if outcome.nominated_node is not None:
            self._nominate(pod, outcome.nominated_node)
        if outcome.nominated_node and outcome.victims:
            metrics.VICTIMS.observe(len(outcome.victims))
            for victim in outcome.victims:
                self.handle.evicting.add(victim.uid)
                self._tasks.create_task(self._evict(victim, outcome.nominated_node, queued))
        self._conclude(queued, attempt, "Unschedulable", f"{attempt.summary()} {', '.join(remarks)}".strip())
        self.queue.park(queued, queued.profile.who_refused(attempt))

    def _nominate(self, pod: PodInfo, node_name: str) -> None:
        """Promises the pod the room that its victims will leave. An empty name takes the promise back."""
        nominated = self.handle.nominated
        _, previous = nominated.pop(pod.uid, (pod, node_name))
        # Lesser pods may no longer fit where they were promised room, and must look again.
        outranked = [p for p, node in nominated.values() if node == node_name and p.priority < pod.priority]
        for other in outranked:
            del nominated[other.uid]
            self.status.refresh(other.uid)
        if node_name:
            nominated[pod.uid] = pod, node_name
        if outranked or previous != node_name:
            self.queue.notify(Change.POD_REMOVED)

    async def _evict(self, victim: PodInfo, node_name: str, preemptor: QueuedPod) -> None:
        client = self.handle.client
        name = victim.pod["metadata"]["name"]
        if permit := self._permits.get(victim.uid):  # not bound yet, so it need only give up its room
            if not permit.expired():
                permit.reschedule(0)
            return
        condition = {
            "type": "DisruptionTarget",
            "status": "True",
            "reason": PREEMPTED,
            "message": f"{preemptor.profile.name}: preempting to accommodate a higher priority pod",
            "lastTransitionTime": clock.timestamp(),
        }
        patch = {"metadata": {"uid": victim.uid}, "status": {"conditions": [condition]}}
        try:
            await client.patch(
                PODS, victim.namespace, name, patch, subresource="status", content_type=STRATEGIC_PATCH
            )
            await client.delete(PODS, victim.namespace, name, uid=victim.uid)
        except ApiError as error:
            if not isinstance(error, NotFound | Conflict):
                log.error("Could not preempt a pod", error, pod=victim.key)
            self.handle.evicting.discard(victim.uid)
            if preemptor.place is Place.UNSCHEDULABLE:
                self.queue.retry_later(preemptor)
        else:
            message = f"Preempted by pod {preemptor.info.uid} on node {node_name}"
            self.handle.recorder_for(preemptor.info.pod).caused_by(
                preemptor.info.pod, victim.pod, "Preempted", message
            )

    def _conclude(self, queued: QueuedPod, attempt: Attempt, result: str, message: str) -> None:
        pod = queued.info
        recorder = self.handle.recorder_for(queued.info.pod)
        attempt.result = result
        attempt.message = message
        labels = queued.profile.name, _RESULT_LABELS[result]
        metrics.ATTEMPTS.labels(*labels).inc()
        metrics.ATTEMPT_SECONDS.labels(*labels).observe(clock.now() - attempt.time)
        log.v(2).info("Attempt ended", pod=pod.key, result=result, message=message)
        if result == "Scheduled":
            recorder.normal(pod.pod, "Scheduled", message)
        elif pod.uid in self.queue.pods:
            recorder.warning(pod.pod, "FailedScheduling", message)
            self.status.report(pod, result, message)


def _require_consent(plugin: BuiltInPlugin, refusal: str | None) -> None:
    if refusal:
        raise Unschedulable(f'rejected by plugin "{plugin.name}": {refusal}')


@contextlib.contextmanager
def _blamed_on(plugin: BuiltInPlugin, point: str) -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        raise PluginFailed(f'running {point} plugin "{plugin.name}": {error}') from None
