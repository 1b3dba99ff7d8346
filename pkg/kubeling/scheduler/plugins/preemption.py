"""Finds the node on which evicting pods of lower priority does the least harm."""

import asyncio
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from pydantic import Field

from kubekit.api.resources import POD_DISRUPTION_BUDGETS
from kubekit.apimachinery import chance
from kubekit.apimachinery.config_files import ConfigModel
from kubekit.apimachinery.objects import condition_of, key_of
from kubekit.apimachinery.selectors import Selector
from kubekit.apimachinery.times import parse_time
from kubeling.scheduler.attempt import Attempt, summarize
from kubeling.scheduler.cache import NodeInfo
from kubeling.scheduler.framework import BuiltInPlugin, Handle, PostFilterResult, Refilter
from kubeling.scheduler.pod_info import PodInfo

PREEMPTED = "PreemptionByScheduler"
_NO_VICTIMS = "No preemption victims found for incoming pod"
_NOT_HELPFUL = "Preemption is not helpful for scheduling"
_NODES_BETWEEN_PAUSES = 10


class PreemptionArgs(ConfigModel):
    min_candidate_nodes_percentage: int = Field(10, ge=0, le=100)
    min_candidate_nodes_absolute: int = Field(100, ge=0)


class Candidate(NamedTuple):
    node_name: str
    victims: list[PodInfo]
    budget_violations: int

    def harm(self) -> tuple[float, ...]:
        highest = max(victim.priority for victim in self.victims)
        # Shifted above zero, so that one more victim is always worse.
        total = sum(victim.priority + 2**31 for victim in self.victims)
        oldest = min(_start_time(victim) for victim in self.victims if victim.priority == highest)
        return self.budget_violations, highest, total, len(self.victims), -oldest


class DefaultPreemption(BuiltInPlugin):
    Args = PreemptionArgs
    args: PreemptionArgs

    def __init__(self, handle: Handle, args: PreemptionArgs) -> None:
        super().__init__(handle, args)
        self._budgets = handle.informers.of(POD_DISRUPTION_BUDGETS)

    async def post_filter_all(self, pod: PodInfo, attempt: Attempt, refilter: Refilter) -> PostFilterResult:
        if pod.spec.get("preemptionPolicy") == "Never":
            return PostFilterResult("preemption: not eligible due to preemptionPolicy=Never.")
        helped = attempt.helped_by_preemption()
        if self._awaits_victims(pod, attempt):
            return PostFilterResult(
                "preemption: not eligible due to a terminating pod on the nominated node."
            )
        outranks_any = any(priority < pod.priority for priority in self.cache.priorities)
        nodes = [self.cache.nodes[row] for row in np.flatnonzero(helped)] if outranks_any else []
        reasons: Counter[str] = Counter()
        reasons[_NOT_HELPFUL] = len(helped) - int(helped.sum())
        reasons[_NO_VICTIMS] = int(helped.sum()) - len(nodes)
        for node in await self._candidates(pod, nodes, refilter, reasons):
            # Once more, because the cluster may have changed during the search.
            if best := self._try_node(pod, node, refilter, reasons):
                return PostFilterResult("", best.node_name, tuple(best.victims))
        return PostFilterResult(f"preemption: {summarize(len(helped), reasons)}", "")

    def _awaits_victims(self, pod: PodInfo, attempt: Attempt) -> bool:
        _, node_name = self.handle.nominated.get(pod.uid, (pod, ""))
        row = self.cache.row_of(node_name)
        if row is None or not attempt.helped_by_preemption()[row]:
            return False
        return any(
            other.priority < pod.priority and (other.uid in self.handle.evicting or _was_preempted(other))
            for other in self.cache.nodes[row].pods.values()
        )

    async def _candidates(
        self, pod: PodInfo, nodes: list[NodeInfo], refilter: Refilter, reasons: Counter[str]
    ) -> list[NodeInfo]:
        """The least harmful first. In a large cluster, a sample is enough."""
        share = len(nodes) * self.args.min_candidate_nodes_percentage // 100
        enough = max(share, self.args.min_candidate_nodes_absolute)
        found: list[tuple[tuple[float, ...], NodeInfo]] = []
        within_budgets = False
        chance.source().shuffle(nodes)
        for tried, node in enumerate(nodes, 1):
            if candidate := self._try_node(pod, node, refilter, reasons):
                found.append((candidate.harm(), node))
                within_budgets |= not candidate.budget_violations
                if within_budgets and len(found) >= enough:
                    break
            if tried % _NODES_BETWEEN_PAUSES == 0:
                await asyncio.sleep(0)
        return [node for _, node in sorted(found, key=lambda entry: entry[0])]

    def _try_node(
        self, pod: PodInfo, node: NodeInfo, refilter: Refilter, reasons: Counter[str]
    ) -> Candidate | None:
        """Takes away all lesser pods, then gives back as many as possible, the most deserving first."""
        lesser = [other for other in node.pods.values() if other.priority < pod.priority]
        if not lesser or node.row is None:
            reasons[_NO_VICTIMS] += 1
            return None
        lesser.sort(key=lambda other: (-other.priority, _start_time(other)))
        protected = self._protected_by_budgets(lesser)
        lesser.sort(key=lambda other: other not in protected)
        for other in lesser:
            self.cache.remove_pod(other.uid)
        try:
            emptied = refilter(pod, node.name)
            if not emptied.feasible.any():
                reasons.update(reason for name, _, reason in emptied.reasons() if name == node.name)
                return None
            victims = self._reprieve(lesser, node.name, lambda: refilter(pod, node.name).feasible.any())
        finally:
            for other in lesser:
                if other.uid not in self.cache.pods:
                    self.cache.add_pod(other, node.name)
        return Candidate(node.name, victims, len(protected.intersection(victims))) if victims else None

    def _reprieve(self, pods: list[PodInfo], node_name: str, fits: Callable[[], object]) -> list[PodInfo]:
        """Returns those that cannot stay. Trying halves gives the same answer as one by one, sooner."""
        for pod in pods:
            self.cache.add_pod(pod, node_name)
        if fits():
            return []
        for pod in pods:
            self.cache.remove_pod(pod.uid)
        if len(pods) == 1:
            return pods
        half = len(pods) // 2
        return self._reprieve(pods[:half], node_name, fits) + self._reprieve(pods[half:], node_name, fits)

    def _protected_by_budgets(self, pods: list[PodInfo]) -> set[PodInfo]:
        """The pods whose eviction would overdraw a disruption budget, if all went in this order."""
        spent: Counter[str] = Counter()
        protected = set()
        for pod in pods:
            for budget in self._budgets.in_namespace(pod.namespace):
                selector = Selector.from_api(budget.get("spec", {}).get("selector"))
                status = budget.get("status", {})
                already_counted = pod.pod["metadata"]["name"] in status.get("disruptedPods", {})
                if selector and selector.matches(pod.labels) and not already_counted:
                    spent[key_of(budget)] += 1
                    if spent[key_of(budget)] > status.get("disruptionsAllowed", 0):
                        protected.add(pod)
        return protected


def _was_preempted(pod: PodInfo) -> bool:
    disruption = condition_of(pod.pod, "DisruptionTarget") or {}
    return pod.terminating and disruption.get("reason") == PREEMPTED


def _start_time(pod: PodInfo) -> float:
    """A pod that has not started counts as the youngest."""
    started = pod.pod.get("status", {}).get("startTime")
    return parse_time(started) if started else float("inf")
