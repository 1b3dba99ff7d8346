"""Which pods enter the queue, and in which order they leave it."""

from kubeling.scheduler.framework import Plugin
from kubeling.scheduler.pod_info import PodInfo


class SchedulingGates(Plugin):
    def pre_enqueue(self, pod: PodInfo) -> bool:
        return not pod.spec.get("schedulingGates")


class PrioritySort(Plugin):
    def queue_sort(self, pod: PodInfo) -> tuple[float, ...]:
        return (-pod.priority,)
