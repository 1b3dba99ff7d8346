"""Keeps the cache and the queue in step with the API server, and says which waiting pods to wake."""

from collections.abc import Callable
from functools import partial
from typing import Any

from kubekit.api import resources
from kubekit.api.core_v1 import Node, Pod
from kubekit.api.resource import Resource
from kubekit.apimachinery.objects import is_terminating
from kubekit.component_helpers.pods import is_finished
from kubeling.scheduler.framework import Change, scheduler_name_of
from kubeling.scheduler.pod_info import PodInfo, same_for_scheduling
from kubeling.scheduler.scheduler import Scheduler

_CHANGES: dict[Resource[Any], Change] = {
    resources.PERSISTENT_VOLUME_CLAIMS: Change.STORAGE,
    resources.PERSISTENT_VOLUMES: Change.STORAGE,
    resources.STORAGE_CLASSES: Change.STORAGE,
    resources.CSI_NODES: Change.STORAGE,
    resources.SERVICES: Change.SERVICE,
    resources.NAMESPACES: Change.NAMESPACE,
}


def add_event_handlers(scheduler: Scheduler) -> None:
    def notifier(change: Change) -> Callable[[object, object], None]:
        return lambda _old, _new: scheduler.queue.notify(change)

    informers = scheduler.handle.informers
    informers.of(resources.NODES).on_change(partial(_on_node, scheduler))
    scheduler.pods.on_change(partial(_on_pod, scheduler))
    for resource, change in _CHANGES.items():
        informers.of(resource).on_change(notifier(change))


def _on_node(scheduler: Scheduler, old: Node | None, new: Node | None) -> None:
    if new:
        if scheduler.handle.cache.set_node(new):
            scheduler.queue.notify(Change.NODE if old else Change.ANYTHING)
    elif old:
        scheduler.handle.cache.remove_node(old["metadata"]["name"])
        scheduler.queue.notify(Change.NODE)


def _on_pod(scheduler: Scheduler, old: Pod | None, new: Pod | None) -> None:
    if new and not is_finished(new):
        if new["spec"].get("nodeName"):
            _on_bound_pod(scheduler, new)
            return
        if not is_terminating(new):
            _on_waiting_pod(scheduler, new)
            return
    if gone := new or old:
        _on_pod_gone(scheduler, gone["metadata"]["uid"])


def _on_waiting_pod(scheduler: Scheduler, pod: Pod) -> None:
    handle = scheduler.handle
    uid = pod["metadata"]["uid"]
    profile = scheduler.profiles.get(scheduler_name_of(pod))
    if profile is None:
        return
    queued = scheduler.queue.pods.get(uid)
    if queued and same_for_scheduling(queued.info.pod, pod):
        # A user's plugin may read annotations, and then they are news to it.
        annotated = queued.info.pod["metadata"].get("annotations") != pod["metadata"].get("annotations")
        queued.info.pod = pod
        if annotated:
            scheduler.queue.add(queued.info, profile)
        return
    info = PodInfo(pod)
    if assumed := handle.cache.pods.get(uid):
        handle.cache.add_pod(info, handle.cache.node_of[assumed].name)
    elif uid in handle.nominated:
        handle.nominated[uid] = info, handle.nominated[uid][1]
    elif not queued and (
        node_name := pod.get("status", {}).get("nominatedNodeName")
    ):  # from before a restart
        handle.nominated[uid] = info, node_name
    scheduler.queue.add(info, profile)


def _on_bound_pod(scheduler: Scheduler, pod: Pod) -> None:
    cache = scheduler.handle.cache
    uid = pod["metadata"]["uid"]
    node_name = pod["spec"]["nodeName"]
    known = cache.pods.get(uid)
    if known and same_for_scheduling(known.pod, pod):
        known.pod = pod
        return
    as_assumed = known is not None and cache.node_of[known].name == node_name
    confirmed = as_assumed and uid in scheduler.queue.pods
    if not as_assumed:
        scheduler.stop_binding(uid)
    info = PodInfo(pod)
    cache.add_pod(info, node_name)
    _stop_waiting(scheduler, uid)
    if not (confirmed and known and known.labels == info.labels):
        if known:
            scheduler.queue.notify(Change.POD_REMOVED, known)
        scheduler.queue.notify(Change.POD_PLACED, info)


def _on_pod_gone(scheduler: Scheduler, uid: str) -> None:
    known = scheduler.handle.cache.remove_pod(uid)
    if uid in scheduler.queue.pods:
        scheduler.stop_binding(uid)
    _stop_waiting(scheduler, uid)
    scheduler.handle.evicting.discard(uid)
    if known:
        scheduler.queue.notify(Change.POD_REMOVED, known)


def _stop_waiting(scheduler: Scheduler, uid: str) -> None:
    scheduler.queue.remove(uid)
    scheduler.status.withdraw(uid)
    if nomination := scheduler.handle.nominated.pop(uid, None):
        scheduler.queue.notify(Change.POD_REMOVED, nomination[0])
