"""Merges the pod sources into one stream of updates."""

from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple

from kubekit.api.core_v1 import Pod
from kubekit.apimachinery.objects import is_terminating, key_of
from kubeling.kubelet.sources.origin import is_static_uid

_SETTINGS = ("labels", "annotations", "deletionTimestamp", "deletionGracePeriodSeconds")


class PodUpdate(NamedTuple):
    """`delete` begins a graceful end, `remove` means gone from its source, `reconcile` that only its status changed."""

    operation: Literal["add", "update", "delete", "remove", "reconcile"]
    pod: Pod


class PodSources:
    def __init__(self, names: Iterable[str], emit: Callable[[PodUpdate], None]) -> None:
        self._pods: dict[str, dict[str, Pod]] = {name: {} for name in names}
        self._heard: set[str] = set()
        self._partly_heard: set[str] = set()
        self._emit = emit

    @property
    def all_heard(self) -> bool:
        """Until then an unknown container may belong to a pod that we have yet to hear of."""
        return self._heard == self._pods.keys()

    def would_know(self, uid: str) -> bool:
        """Whether we would have heard of this pod by now. A file that cannot be read hides only static pods."""
        answered = self._heard | self._partly_heard == self._pods.keys()
        return self.all_heard or (answered and not is_static_uid(uid))

    def mark_heard(self, source: str, *, in_full: bool = True) -> None:
        (self._heard if in_full else self._partly_heard).add(source)

    def replace(self, source: str, pods: Iterable[Pod]) -> None:
        """Says that these are all the pods of a source. The oldest are added first, as they were admitted."""
        current = {pod["metadata"]["uid"]: pod for pod in pods}
        for uid in sorted(self._pods[source].keys() - current.keys()):
            self.remove(source, self._pods[source][uid])
        for pod in sorted(
            current.values(), key=lambda pod: (pod["metadata"].get("creationTimestamp", ""), key_of(pod))
        ):
            self.put(source, pod)

    def put(self, source: str, pod: Pod) -> None:
        old = self._pods[source].get(pod["metadata"]["uid"])
        self._pods[source][pod["metadata"]["uid"]] = pod
        if old is None:
            self._emit(PodUpdate("add", pod))
        elif old["spec"] != pod["spec"] or any(
            old["metadata"].get(key) != pod["metadata"].get(key) for key in _SETTINGS
        ):
            self._emit(PodUpdate("delete" if is_terminating(pod) else "update", pod))
        elif old != pod:
            self._emit(PodUpdate("reconcile", pod))

    def remove(self, source: str, pod: Pod) -> None:
        if self._pods[source].pop(pod["metadata"]["uid"], None):
            self._emit(PodUpdate("remove", pod))
