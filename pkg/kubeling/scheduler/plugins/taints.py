"""Nodes that keep pods away: cordoned ones and tainted ones."""

from collections.abc import Iterator

import numpy as np
import orjson

from kubekit.api.core_v1 import Taint
from kubekit.component_helpers.taints import UNSCHEDULABLE, tolerates, untolerated
from kubeling.scheduler.arrays import Mask, NodeArrays, Numbers, Rows
from kubeling.scheduler.attempt import Refusal
from kubeling.scheduler.cache import NodeInfo
from kubeling.scheduler.framework import BuiltInPlugin, scaled_to_highest
from kubeling.scheduler.plugin_api import MAX_SCORE
from kubeling.scheduler.pod_info import PodInfo

_CORDON: Taint = {"key": UNSCHEDULABLE, "effect": "NoSchedule"}


class NodeUnschedulable(BuiltInPlugin):
    def filter_all(self, pod: PodInfo, feasible: Mask) -> Iterator[Refusal]:
        cordoned = self.arrays.column(
            "cordoned", lambda n: bool(n.node.get("spec", {}).get("unschedulable")), np.bool_
        )
        if cordoned.any() and not any(tolerates(t, _CORDON) for t in pod.spec.get("tolerations", ())):
            yield Refusal(cordoned, "node(s) were unschedulable")


class TaintToleration(BuiltInPlugin):
    def filter_all(self, pod: PodInfo, feasible: Mask) -> Iterator[Refusal]:
        counts = untolerated_taints(self.arrays, pod, "NoSchedule", "NoExecute")
        yield Refusal(counts > 0, "node(s) had untolerated taint(s)")

    def score_all(self, pod: PodInfo, rows: Rows) -> Numbers | None:
        counts = untolerated_taints(self.arrays, pod, "PreferNoSchedule")
        return MAX_SCORE - scaled_to_highest(counts[rows]) if counts.max() else None


def untolerated_taints(arrays: NodeArrays, pod: PodInfo, *effects: str) -> Numbers:
    """How many each node has."""
    tolerations = pod.spec.get("tolerations", [])

    def count(node: NodeInfo) -> int:
        taints = node.node.get("spec", {}).get("taints")
        return len(untolerated(taints, tolerations, effects)) if taints else 0

    return arrays.column(("untolerated", effects, orjson.dumps(tolerations)), count)
