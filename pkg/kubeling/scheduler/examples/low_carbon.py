"""Prefers nodes with clean electricity, and lets a pod set a limit.

A node's label `example.com/carbon` says how many grams of CO2 a kilowatt-hour causes there. A pod's
annotation `example.com/max-carbon` keeps it off nodes above that.
"""

from kubeling.scheduler.plugin_api import MAX_SCORE, Node, Plugin, Pod

CARBON = "example.com/carbon"
LIMIT = "example.com/max-carbon"


class LowCarbon(Plugin):
    def __init__(self, worst: int = 800) -> None:
        """`worst` scores 0, and is assumed of a node without the label."""
        self.worst = worst

    def reuse_key(self, pod: Pod) -> str:
        return pod.annotations.get(LIMIT, "")  # all that the answers take from the pod

    def filter(self, pod: Pod, node: Node) -> str | None:
        if LIMIT in pod.annotations and self._carbon(node) > int(pod.annotations[LIMIT]):
            return "node(s) emitted too much carbon"
        return None

    def score(self, pod: Pod, node: Node) -> float:
        return MAX_SCORE * max(self.worst - self._carbon(node), 0) / self.worst

    def _carbon(self, node: Node) -> int:
        grams = node.labels.get(CARBON, "")
        return int(grams) if grams.isdigit() else self.worst
