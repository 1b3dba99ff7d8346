"""Writes why a pod has no node into its status, in the background."""

from typing import NamedTuple

from kubekit.api.core_v1 import Pod
from kubekit.api.resources import PODS
from kubekit.apimachinery import clock
from kubekit.apimachinery.backoff import Backoff
from kubekit.apimachinery.errors import NotFound
from kubekit.apimachinery.objects import AnyObject, condition_of, with_condition
from kubekit.client.informer import Informer
from kubekit.client.workqueue import WorkQueue
from kubeling.scheduler.framework import Handle
from kubeling.scheduler.pod_info import PodInfo

_WORKERS = 4
_RECHECK_SECONDS = 1


class _Report(NamedTuple):
    pod_key: str
    reason: str
    message: str


class StatusWriter:
    def __init__(self, handle: Handle, pods: Informer[Pod]) -> None:
        self._handle = handle
        self._pods = pods
        self._reports: dict[str, _Report] = {}  # by UID
        self._queue: WorkQueue[str] = WorkQueue("pod_status", Backoff(0.005, 10))

    def report(self, pod: PodInfo, reason: str, message: str) -> None:
        """Also writes the pod's nomination, as it then stands."""
        self._reports[pod.uid] = _Report(pod.key, reason, message)
        self._queue.add(pod.uid)

    def withdraw(self, uid: str) -> None:
        self._reports.pop(uid, None)

    def refresh(self, uid: str) -> None:
        """The pod's nomination has changed."""
        if uid in self._reports:
            self._queue.add(uid)

    async def run(self) -> None:
        await self._queue.run(self._sync, _WORKERS)

    async def _sync(self, uid: str) -> None:
        report = self._reports.get(uid)
        pod = self._pods.objects.get(report.pod_key) if report else None
        if report is None or pod is None:
            return
        metadata = pod["metadata"]
        status = pod.get("status", {})
        _, nominated = self._handle.nominated.get(uid, (None, ""))
        wanted = {
            "type": "PodScheduled",
            "status": "False",
            "reason": report.reason,
            "message": report.message,
        }
        current = condition_of(pod, "PodScheduled") or {}
        if wanted.items() <= current.items() and status.get("nominatedNodeName", "") == nominated:
            return
        condition: AnyObject = wanted | {"observedGeneration": metadata.get("generation")}
        conditions: list[AnyObject] = [*status.get("conditions", ())]
        patch = {
            # So that a late write cannot call a pod unschedulable that has been bound meanwhile.
            "metadata": {"resourceVersion": metadata["resourceVersion"]},
            "status": {
                "conditions": with_condition(conditions, condition, clock.timestamp()),
                "nominatedNodeName": nominated or None,
            },
        }
        try:
            await self._handle.client.patch(
                PODS, metadata["namespace"], metadata["name"], patch, subresource="status"
            )
        except NotFound:
            self.withdraw(uid)
        else:
            # Compares again later, in case the next report is checked against a copy from before this write.
            self._queue.add_after(uid, _RECHECK_SECONDS)
