"""The cache as arrays with one element per node, so that a plugin judges all nodes at once.

Each array answers one question, such as "how much CPU is requested?" or "how many pods match this
selector?". It is computed when first asked for and then kept, and only the rows that have changed
since are computed again. Pods of one workload ask the same questions, so they share the work.
The arrays are shared too: never change one, and copy what must outlast the attempt.
"""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from kubekit.api.core_v1 import NodeSelector, NodeSelectorTerm
from kubekit.apimachinery.selectors import Requirement, Selector
from kubeling.scheduler.cache import Cache, NodeInfo, PodQuery

Mask = NDArray[np.bool_]
Rows = NDArray[np.intp]
# Floats count exactly up to 8 PiB, divide quickly and cannot overflow.
Numbers = NDArray[np.float64]

_MOST_ARRAYS = 1024


@dataclass
class _Kept:
    values: NDArray[Any]
    position: int  # in the journal that it follows
    numbering: dict[str, int] = field(default_factory=dict)


@dataclass
class Topology:
    """The nodes, grouped into domains by their value of one label."""

    domain: Rows  # of each node; 0 where the label is missing
    numbering: dict[str, int]

    @property
    def labelled(self) -> Mask:
        return self.domain > 0

    def sums(self, per_node: NDArray[Any]) -> Numbers:
        """By domain. Nodes without the label count for nothing."""
        sums = np.bincount(self.domain, per_node, len(self.numbering) + 1).astype(np.float64, copy=False)
        sums[0] = 0
        return sums

    def nearby(self, per_node: NDArray[Any]) -> Numbers:
        """For each node, the sum over its domain."""
        return self.sums(per_node)[self.domain]


class NodeArrays:
    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self._kept: OrderedDict[Hashable, _Kept] = OrderedDict()
        self._names: tuple[int, tuple[str, ...]] = 0, ()

    def everywhere(self, value: bool = True) -> Mask:
        return np.full(len(self._cache.nodes), value)

    def names(self) -> tuple[str, ...]:
        if self._names[0] != self._cache.node_changes.position:
            names = tuple(self.column("name", lambda node: node.name, object))
            # An equal tuple is dropped, so that the explanations that are kept share one.
            self._names = (
                self._cache.node_changes.position,
                self._names[1] if names == self._names[1] else names,
            )
        return self._names[1]

    def column(
        self,
        question: Hashable,
        answer: Callable[[NodeInfo], object],
        dtype: DTypeLike = np.float64,
        *,
        reads_pods: bool = False,
    ) -> NDArray[Any]:
        """`answer` of every node. It must depend on nothing but `question` and the node."""
        nodes = self._cache.nodes
        journal = self._cache.row_changes if reads_pods else self._cache.node_changes
        kept = self._recall(question)
        if kept and kept.position == journal.position:
            return kept.values
        changed = journal.since(kept.position) if kept else None
        if kept is None or changed is None:
            values = np.fromiter(map(answer, nodes), dtype, len(nodes))
            return self._keep(question, _Kept(values, journal.position)).values
        if len(kept.values) != len(nodes):
            kept.values = np.resize(kept.values, len(nodes))
        for row in set(changed):
            if row < len(nodes):
                kept.values[row] = answer(nodes[row])
        kept.position = journal.position
        return kept.values

    def allocatable(self, resource: str) -> Numbers:
        return self.column(("allocatable", resource), lambda node: node.allocatable.get(resource, 0))

    def free(self, resource: str) -> Numbers:
        def free_on(node: NodeInfo) -> int:
            return node.allocatable.get(resource, 0) - node.requested[resource]

        return self.column(("free", resource), free_on, reads_pods=True)

    def count(self, query: PodQuery) -> Numbers:
        """How many matching pods each node has."""
        cache = self._cache
        kept = self._recall(query)
        behind = cache.pod_changes.position - kept.position if kept else 0
        # Counting afresh is quicker when the matches are fewer than the changes.
        worth_replaying = behind < 8 or behind <= sum(map(len, cache.candidates(query)))
        changes = cache.pod_changes.since(kept.position) if kept and worth_replaying else None
        if kept is None or changes is None:
            kept = self._keep(query, _Kept(np.zeros(len(cache.nodes)), 0))
            for pod in cache.find(query):
                if (row := cache.node_of[pod].row) is not None:
                    kept.values[row] += 1
        else:
            for pod, row, sign in changes:
                if query.matches(pod):
                    kept.values[row] += sign
        kept.position = cache.pod_changes.position
        return kept.values

    def topology(self, label: str) -> Topology:
        question = "topology", label
        kept = self._recall(question)
        if kept and len(kept.numbering) > 2 * len(self._cache.nodes) + 64:  # mostly values of the past
            kept = None
            del self._kept[question]
        numbering = kept.numbering if kept else {}

        def domain_of(node: NodeInfo) -> int:
            return numbering.setdefault(node.labels[label], len(numbering) + 1) if label in node.labels else 0

        domain = self.column(question, domain_of, np.intp)
        self._kept[question].numbering = numbering
        return Topology(domain, numbering)

    def with_labels(self, selector: Selector) -> Mask:
        mask = self.everywhere()
        for requirement in selector.requirements:
            mask &= self._meeting(requirement)
        return mask

    def with_name(self, *names: str) -> Mask:
        mask = self.everywhere(False)
        mask[[row for row in map(self._cache.row_of, names) if row is not None]] = True
        return mask

    def matching_term(self, term: NodeSelectorTerm) -> Mask:
        """`kubekit.component_helpers.node_affinity.term_matches` for every node."""
        labels = Selector.from_api({"matchExpressions": term.get("matchExpressions")})
        fields = term.get("matchFields") or ()
        mask = self.with_labels(labels) if labels or fields else self.everywhere(False)
        for requirement in fields:
            named = self.with_name(*requirement.get("values", ()))
            mask &= named if requirement["operator"] == "In" else ~named
        return mask

    def matching(self, selector: NodeSelector | None) -> Mask:
        """With no selector, every node."""
        mask = self.everywhere(selector is None)
        for term in (selector or {}).get("nodeSelectorTerms") or ():
            mask |= self.matching_term(term)
        return mask

    def _meeting(self, requirement: Requirement) -> Mask:
        if requirement.operator not in ("In", "NotIn"):
            return self.column(requirement, lambda node: requirement.matches(node.labels), np.bool_)
        # Not kept: a pod that names one host asks a question that no other pod does.
        topology = self.topology(requirement.key)
        listed = np.zeros(len(topology.numbering) + 1, np.bool_)
        listed[[topology.numbering[value] for value in requirement.values if value in topology.numbering]] = (
            True
        )
        return (listed if requirement.operator == "In" else ~listed)[topology.domain]

    def _recall(self, question: Hashable) -> _Kept | None:
        kept = self._kept.get(question)
        if kept:
            self._kept.move_to_end(question)
        return kept

    def _keep(self, question: Hashable, kept: _Kept) -> _Kept:
        self._kept[question] = kept
        if len(self._kept) > _MOST_ARRAYS:
            self._kept.popitem(last=False)
        return kept
