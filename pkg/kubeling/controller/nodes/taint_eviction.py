"""Deletes the pods that do not tolerate their node's NoExecute taints, or not any longer."""

import math
from collections.abc import Sequence

from kubekit.api.core_v1 import Node, Pod, Taint, Toleration
from kubekit.api.resources import NODES, PODS
from kubekit.apimachinery import alarms, clock
from kubekit.apimachinery.objects import is_terminating, key_of
from kubekit.component_helpers.pods import node_name_of
from kubekit.component_helpers.taints import tolerates
from kubekit.controller import Context, Controller
from kubekit.controller.rules import RECORD_EVENTS
from kubeling.controller.metadata import delete, name_of, uid_of
from kubeling.controller.nodes.conditions import taints_of
from kubeling.controller.pods import disruption, mark_pod


def tolerated_seconds(tolerations: Sequence[Toleration], taints: Sequence[Taint]) -> float:
    """How long a pod may stay. For each taint, the first toleration that matches it decides."""

    def limit(taint: Taint) -> float:
        matching = (toleration for toleration in tolerations if tolerates(toleration, taint))
        return next((toleration.get("tolerationSeconds", math.inf) for toleration in matching), 0)

    return min(map(limit, taints), default=math.inf)


def _evicting_taints(node: Node) -> list[Taint]:
    return [taint for taint in taints_of(node) if taint["effect"] == "NoExecute"]


class TaintEvictionController(Controller[Pod]):
    workers = 8

    rules = (
        "patch update on pods/status",
        "read delete on pods",
        RECORD_EVENTS,
    )

    def __init__(self, context: Context) -> None:
        super().__init__(context, PODS)
        on_node = self.cache.index(node_name_of)
        self._nodes = self.follow(
            NODES, lambda node: map(key_of, on_node.get(name_of(node))), _evicting_taints
        )
        # By pod: its uid, and when its time began to run.
        self._countdowns: dict[str, tuple[str, float]] = {}

    def concerns(self, old: Pod | None, new: Pod | None) -> bool:
        return bool((old and key_of(old) in self._countdowns) or (new and self._limit(new) < math.inf))

    async def gone(self, key: str) -> None:
        self._countdowns.pop(key, None)

    async def reconcile(self, pod: Pod) -> None:
        key = key_of(pod)
        limit = self._limit(pod)
        now = alarms.elapsed()
        uid, since = self._countdowns.pop(key, ("", now))
        if is_terminating(pod):
            return
        if limit == math.inf:
            if uid == uid_of(pod):
                self.events.normal(pod, "TaintManagerEviction", f"Cancelling deletion of Pod {key}")
            return
        since = since if uid == uid_of(pod) else now
        self._countdowns[key] = uid_of(pod), since
        if now < since + limit:
            self.revisit(pod, since + limit - now, punctual=True)
            return
        condition = disruption("DeletionByTaintManager", "Taint manager: deleting due to NoExecute taint")
        await mark_pod(self.client, pod, clock.timestamp(), condition)
        if await delete(self.client, PODS, pod):
            self.events.normal(pod, "TaintManagerEviction", f"Marking for deletion Pod {key}")

    def _limit(self, pod: Pod) -> float:
        node = self._nodes.get("", pod["spec"].get("nodeName", ""))
        taints = _evicting_taints(node) if node else []
        return tolerated_seconds(pod["spec"].get("tolerations", ()), taints)
