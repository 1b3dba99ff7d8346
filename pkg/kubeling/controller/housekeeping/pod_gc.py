"""Removes the pods that no kubelet will, and the oldest finished ones when there are too many."""

from kubekit.api.core_v1 import Node, Pod, PodCondition
from kubekit.api.resources import NODES, PODS
from kubekit.apimachinery import alarms, clock
from kubekit.apimachinery.objects import is_terminating, key_of
from kubekit.component_helpers.pods import is_finished, node_name_of
from kubekit.component_helpers.process_pods import is_process_pod
from kubekit.controller import Controller
from kubeling.controller.batches import in_batches
from kubeling.controller.context import ManagerContext
from kubeling.controller.metadata import delete, name_of, oldest_first
from kubeling.controller.nodes.conditions import readiness, taints_of
from kubeling.controller.pods import disruption, mark_pod

# A node may be registered after its pods, or again after it was deleted.
_MISSING_NODE_SECONDS = 40
# The API server marks a pod and removes it in two writes. The second should have come by then.
_REMOVAL_SECONDS = 2
# A key that no pod has. It stands for the finished pods as a whole.
_FINISHED = "finished pods"


class PodGarbageCollector(Controller[Pod]):
    rules = (
        "delete list watch on pods",
        "read on nodes",
        "patch on pods/status",
    )

    def __init__(self, context: ManagerContext) -> None:
        super().__init__(context, PODS)
        self._threshold = context.options.terminated_pod_gc_threshold
        self._finished = self.cache.index(_if_finished)
        on_node = self.cache.index(node_name_of)
        self._nodes = self.follow(
            NODES, lambda node: map(key_of, on_node.get(name_of(node))), _is_out_of_service
        )
        self._homeless_since: dict[str, float] = {}

    def concerns(self, old: Pod | None, new: Pod | None) -> bool:
        if new and is_finished(new) and self._threshold > 0:
            self.queue.add_after(_FINISHED, 1)
        if new is None:
            self._homeless_since.pop(key_of(old or {}), None)
        if new and _is_half_removed(new):
            self.queue.add_after(key_of(new), _REMOVAL_SECONDS)
            return False
        return new is not None and (is_terminating(new) or self._is_homeless(new))

    async def gone(self, key: str) -> None:
        if key == _FINISHED:
            pods = [pod for pod in self._finished.get(_FINISHED) if not is_terminating(pod)]
            if len(pods) > self._threshold:
                evicted_first = sorted(
                    oldest_first(pods), key=lambda pod: pod.get("status", {}).get("reason") != "Evicted"
                )
                await in_batches(self._remove, evicted_first[: -self._threshold])

    async def reconcile(self, pod: Pod) -> None:
        node_name = pod["spec"].get("nodeName", "")
        now = alarms.elapsed()
        if _is_half_removed(pod):
            await delete(self.client, PODS, pod, grace_seconds=0)
            return
        if self._is_homeless(pod):
            left = self._homeless_since.setdefault(key_of(pod), now) + _MISSING_NODE_SECONDS - now
            if left > 0:
                self.revisit(pod, left)
            elif not await self.client.find(NODES, "", node_name):
                await self._remove(pod, disruption("DeletionByPodGC", "PodGC: node no longer exists"))
            return
        self._homeless_since.pop(key_of(pod), None)
        node = self._nodes.get("", node_name)
        if is_terminating(pod) and (not node or _is_out_of_service(node)):
            await self._remove(pod)

    def _is_homeless(self, pod: Pod) -> bool:
        node_name = pod["spec"].get("nodeName")
        return bool(node_name) and node_name not in self._nodes.objects and not is_process_pod(pod)

    async def _remove(self, pod: Pod, condition: PodCondition | None = None) -> None:
        if not is_finished(pod):  # so that whoever holds a finalizer on it knows that it is over
            await mark_pod(self.client, pod, clock.timestamp(), condition, phase="Failed")
        if pod["metadata"].get("deletionGracePeriodSeconds") != 0:
            await delete(self.client, PODS, pod, grace_seconds=0)


def _is_half_removed(pod: Pod) -> bool:
    """Nothing holds it, so everyone takes it for gone. If its API server failed just then, it would stay for good."""
    metadata = pod["metadata"]
    return metadata.get("deletionGracePeriodSeconds") == 0 and not metadata.get("finalizers")


def _if_finished(pod: Pod) -> list[str]:
    return [_FINISHED] if is_finished(pod) else []


def _is_out_of_service(node: Node) -> bool:
    """An operator has vouched that it is off, so its pods need no kubelet's confirmation."""
    vouched = any(taint["key"] == "node.kubernetes.io/out-of-service" for taint in taints_of(node))
    return vouched and readiness(node) != "True"
