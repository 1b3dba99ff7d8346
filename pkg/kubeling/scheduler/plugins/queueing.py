"""Which pods enter the queue, and in which order they leave it."""

from kubeling.scheduler.framework import BuiltInPlugin
from kubeling.scheduler.pod_info import PodInfo


class SchedulingGates(BuiltInPlugin):
    def pre_enqueue(self, pod: PodInfo) -> str | None:
        return "it has scheduling gates" if pod.spec.get("schedulingGates") else None


class PrioritySort(BuiltInPlugin):
    def queue_sort(self, pod: PodInfo) -> float:
        return -pod.priority
