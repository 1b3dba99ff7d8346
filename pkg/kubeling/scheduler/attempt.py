"""The record of one try at placing a pod.

It holds the arrays that the plugins produced anyway, and turns them into words only when asked.
"""

from collections import Counter, OrderedDict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kubekit.apimachinery.objects import split_key
from kubekit.apimachinery.times import format_time
from kubeling.scheduler.arrays import Mask

_MOST_ATTEMPTS = 5000
_MOST_NODE_RECORDS = 2_000_000


class Refusal(NamedTuple):
    """Some nodes that a plugin rules out."""

    nodes: Mask
    reason: str | NDArray[np.object_]  # one for all, or one for each node
    preemption_may_help: bool = False


class Scores(NamedTuple):
    plugin: str
    weight: int
    values: NDArray[np.uint8]  # of the feasible nodes, in row order


@dataclass(slots=True)
class Attempt:
    pod_key: str
    pod_uid: str
    time: float
    node_names: tuple[str, ...]
    feasible: Mask
    # Each with its plugin's name. A node appears only under the first plugin that refused it.
    refusals: list[tuple[str, Refusal]] = field(default_factory=list)
    # Why the pod was refused as a whole, if it was.
    verdict: str = ""
    scores: list[Scores] = field(default_factory=list)
    node: str = ""
    result: str = "Binding"  # or Scheduled, Unschedulable or SchedulerError
    message: str = ""

    def summary(self) -> str:
        if not self.node_names:
            return "no nodes available to schedule pods"
        if self.verdict:
            return f"0/{len(self.node_names)} nodes are available: {self.verdict}."
        counts: Counter[str] = Counter()
        for _, (nodes, reason, _) in self.refusals:
            counts.update({reason: int(nodes.sum())} if isinstance(reason, str) else reason[nodes].tolist())
        return summarize(len(self.node_names), counts)

    def helped_by_preemption(self) -> Mask:
        mask = ~self.feasible
        for _, refusal in self.refusals:
            if not refusal.preemption_may_help:
                mask &= ~refusal.nodes
        return mask

    def reasons(self) -> Iterator[tuple[str, str, str]]:
        """(node, plugin, reason)"""
        for plugin, (nodes, reason, _) in self.refusals:
            for row in np.flatnonzero(nodes).tolist():
                yield self.node_names[row], plugin, reason if isinstance(reason, str) else reason[row]

    def explain(self) -> dict[str, Any]:
        refused: dict[str, dict[str, Any]] = {}
        for node, plugin, reason in sorted(self.reasons()):
            refused.setdefault(node, {"node": node, "plugin": plugin, "reasons": []})["reasons"].append(
                reason
            )
        candidates: list[dict[str, Any]] = [
            {
                "node": self.node_names[row],
                "total": sum(weight * int(values[index]) for _, weight, values in self.scores),
                "scores": {plugin: int(values[index]) for plugin, _, values in self.scores},
            }
            for index, row in enumerate(np.flatnonzero(self.feasible).tolist())
        ]
        namespace, name = split_key(self.pod_key)
        return {
            "pod": {"namespace": namespace, "name": name, "uid": self.pod_uid},
            "time": format_time(self.time),
            "result": self.result,
            "message": self.message,
            "node": self.node,
            "refused": list(refused.values()),
            "weights": {plugin: weight for plugin, weight, _ in self.scores},
            "candidates": sorted(candidates, key=lambda candidate: (-candidate["total"], candidate["node"])),
        }


def summarize(nodes: int, counts: Mapping[str, int]) -> str:
    reasons = sorted(f"{count} {reason}" for reason, count in counts.items() if count)
    return f"0/{nodes} nodes are available: {', '.join(reasons)}."


class RecentAttempts:
    """Each recent pod's last attempt. Failures are kept apart, so that a busy hour does not push them out."""

    def __init__(self) -> None:
        self._placed: OrderedDict[str, Attempt] = OrderedDict()
        self._failed: OrderedDict[str, Attempt] = OrderedDict()

    def add(self, attempt: Attempt) -> None:
        for attempts in self._placed, self._failed:
            attempts.pop(attempt.pod_key, None)
        attempts = self._placed if attempt.node else self._failed
        attempts[attempt.pod_key] = attempt
        while len(attempts) > min(_MOST_ATTEMPTS, _MOST_NODE_RECORDS / (len(attempt.node_names) or 1)):
            attempts.popitem(last=False)

    def get(self, pod_key: str) -> Attempt | None:
        return self._placed.get(pod_key) or self._failed.get(pod_key)
