"""The nodes that a pod asks for: by name, by selector and by affinity."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, Literal

import numpy as np
from pydantic import Field

from kubekit.apimachinery.config_files import ConfigModel
from kubekit.apimachinery.selectors import Selector
from kubeling.scheduler.arrays import Mask, NodeArrays, Numbers, Rows
from kubeling.scheduler.attempt import Refusal
from kubeling.scheduler.framework import BuiltInPlugin, Unschedulable, scaled_to_highest
from kubeling.scheduler.pod_info import PREFERRED, REQUIRED, PodInfo


class NodeName(BuiltInPlugin):
    def filter_all(self, pod: PodInfo, feasible: Mask) -> Iterator[Refusal]:
        if name := pod.spec.get("nodeName"):
            yield Refusal(~self.arrays.with_name(name), "node(s) didn't match the requested node name")


class _Requirement(ConfigModel):
    key: str
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]
    values: tuple[str, ...] = ()


class _Term(ConfigModel):
    match_expressions: tuple[_Requirement, ...] = ()
    match_fields: tuple[_Requirement, ...] = ()


class _Selector(ConfigModel):
    node_selector_terms: tuple[_Term, ...]


class _Preference(ConfigModel):
    weight: int = Field(ge=1, le=100)
    preference: _Term


class _Affinity(ConfigModel):
    required_during_scheduling_ignored_during_execution: _Selector | None = None
    preferred_during_scheduling_ignored_during_execution: tuple[_Preference, ...] = ()


class NodeAffinityArgs(ConfigModel):
    added_affinity: _Affinity | None = None

    @cached_property
    def added(self) -> dict[str, Any]:
        """In the form that a pod has it."""
        return self.added_affinity.model_dump(by_alias=True, exclude_none=True) if self.added_affinity else {}


class NodeAffinity(BuiltInPlugin):
    Args = NodeAffinityArgs
    args: NodeAffinityArgs

    def pre_filter_all(self, pod: PodInfo) -> Iterator[Refusal]:
        """A pod that names its nodes, as a DaemonSet's does, needs no other reason against the rest."""
        required = pod.spec.get("affinity", {}).get("nodeAffinity", {}).get(REQUIRED, {})
        terms = required.get("nodeSelectorTerms") or ()
        named = [[f for f in term.get("matchFields", ()) if f["operator"] == "In"] for term in terms]
        if named and all(named):
            if not any(set.intersection(*(set(f.get("values", ())) for f in fields)) for fields in named):
                raise Unschedulable("pod affinity terms conflict")
            wanted = self.arrays.matching({"nodeSelectorTerms": [{"matchFields": f} for f in named]})
            yield Refusal(~wanted, f"node(s) didn't satisfy plugin(s) [{self.name}]")

    def filter_all(self, pod: PodInfo, feasible: Mask) -> Iterator[Refusal]:
        if REQUIRED in self.args.added:
            allowed = self.arrays.matching(self.args.added[REQUIRED])
            yield Refusal(~allowed, "node(s) didn't match scheduler-enforced node affinity")
            feasible = feasible & allowed
        if (wanted := wanted_nodes(self.arrays, pod)) is not None:
            yield Refusal(feasible & ~wanted, "node(s) didn't match Pod's node affinity/selector")

    def score_all(self, pod: PodInfo, rows: Rows) -> Numbers | None:
        own = pod.spec.get("affinity", {}).get("nodeAffinity", {}).get(PREFERRED, [])
        wishes = [*own, *self.args.added.get(PREFERRED, ())]
        if not wishes:
            return None
        total = np.zeros(len(rows))
        for wish in wishes:
            total += wish["weight"] * self.arrays.matching_term(wish["preference"])[rows]
        return scaled_to_highest(total)


def wanted_nodes(arrays: NodeArrays, pod: PodInfo) -> Mask | None:
    """Those that meet both `nodeSelector` and the required affinity. None if the pod has neither."""
    labels = pod.spec.get("nodeSelector")
    required = pod.spec.get("affinity", {}).get("nodeAffinity", {}).get(REQUIRED)
    if not labels and required is None:
        return None
    return arrays.with_labels(Selector.from_labels(labels or {})) & arrays.matching(required)
