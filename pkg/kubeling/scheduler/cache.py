"""The nodes and the pods on them, in plain Python. `arrays` turns this into one array per question.

A pod counts from the moment that a node is chosen for it ("assumed"), before the API server has
heard of it. That is what lets the next pod be placed while this one is still being bound.
"""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Generic, NamedTuple, TypeVar

from kubekit.api.core_v1 import Node
from kubekit.apimachinery.objects import annotations_of, labels_of
from kubekit.apimachinery.selectors import EVERYTHING, Selector
from kubekit.component_helpers.pod_resources import amounts_of
from kubeling.scheduler.pod_info import AffinityTerm, PodInfo, Resources, Tag, resources_of

T = TypeVar("T")

_JOURNAL_LENGTH = 4096


class Journal(Generic[T]):
    """Recent changes, from which a derived value catches up without starting over."""

    def __init__(self) -> None:
        self.position = 0
        self._entries: list[T] = []

    def append(self, entry: T, keep: int = _JOURNAL_LENGTH) -> None:
        self.position += 1
        self._entries.append(entry)
        if len(self._entries) > 2 * keep:
            del self._entries[:-keep]

    def since(self, position: int) -> list[T] | None:
        """None when that is too long ago."""
        start = len(self._entries) - (self.position - position)
        return self._entries[start:] if start >= 0 else None

    def break_off(self) -> None:
        """Makes every reader start over."""
        self.position += 1
        self._entries.clear()


class NodeInfo:
    """A node and its pods. Pods can name a node that does not exist: then it has no row."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.row: int | None = None
        self.node: Node = {}
        self.labels: Mapping[str, str] = {}
        self.allocatable: Resources = {}
        self.image_sizes: Mapping[str, int] = {}
        self.pods: dict[str, PodInfo] = {}
        self.requested: Counter[str] = Counter()
        self.scoring_requested: Counter[str] = Counter()


class PodQuery(NamedTuple):
    """The placed pods that meet all of these conditions."""

    namespaces: frozenset[str] | None = None
    selector: Selector = EVERYTHING
    any_tag: frozenset[Tag] | None = None
    skip_terminating: bool = False

    def matches(self, pod: PodInfo) -> bool:
        return (
            (self.namespaces is None or pod.namespace in self.namespaces)
            and (self.any_tag is None or not self.any_tag.isdisjoint(pod.tags))
            and not (self.skip_terminating and pod.terminating)
            and self.selector.matches(pod.labels)
        )


class Cache:
    def __init__(self) -> None:
        self.nodes: list[NodeInfo] = []  # by row
        self.pods: dict[str, PodInfo] = {}  # by UID
        self.node_of: dict[PodInfo, NodeInfo] = {}
        self.affinity_terms: Counter[AffinityTerm] = Counter()
        self.priorities: Counter[int] = Counter()
        self.image_copies: Counter[str] = Counter()
        # Rows whose node changed; rows whose node or pods changed; and (pod, row, +1 or -1).
        self.node_changes: Journal[int] = Journal()
        self.row_changes: Journal[int] = Journal()
        self.pod_changes: Journal[tuple[PodInfo, int, int]] = Journal()
        self._by_name: dict[str, NodeInfo] = {}
        self._by_tag: dict[Tag, set[PodInfo]] = {}

    def row_of(self, node_name: str) -> int | None:
        info = self._by_name.get(node_name)
        return info.row if info else None

    def set_node(self, node: Node) -> bool:
        """Returns whether it is news, and not a mere heartbeat."""
        info = self._named(node["metadata"]["name"])
        old = info.node
        info.node = node
        if info.row is None:
            info.row = len(self.nodes)
            self.nodes.append(info)
            self.pod_changes.break_off()
        elif _essentials(old) == _essentials(node):
            return False
        info.labels = labels_of(node)
        info.allocatable = resources_of(amounts_of(node.get("status", {}).get("allocatable")))
        images = node.get("status", {}).get("images", ())
        self._set_images(info, {name: i.get("sizeBytes", 0) for i in images for name in i.get("names") or ()})
        self._node_changed(info.row)
        return True

    def remove_node(self, name: str) -> None:
        info = self._by_name[name]
        assert info.row is not None
        # The last node moves into the gap, so that rows stay dense.
        last = self.nodes.pop()
        self._node_changed(len(self.nodes))
        if last is not info:
            self.nodes[info.row] = last
            last.row = info.row
            self._node_changed(info.row)
        info.row = None
        self._set_images(info, {})
        self.pod_changes.break_off()
        self._drop_if_unused(info)

    def add_pod(self, pod: PodInfo, node_name: str) -> None:
        """Replaces any earlier version of the pod."""
        self.remove_pod(pod.uid)
        node = self.node_of[pod] = self._named(node_name)
        self.pods[pod.uid] = node.pods[pod.uid] = pod
        for tag in pod.tags:
            self._by_tag.setdefault(tag, set()).add(pod)
        self._account(pod, node, +1)

    def remove_pod(self, uid: str) -> PodInfo | None:
        pod = self.pods.pop(uid, None)
        if pod is None:
            return None
        node = self.node_of.pop(pod)
        del node.pods[uid]
        for tag in pod.tags:
            self._by_tag[tag].remove(pod)
            if not self._by_tag[tag]:
                del self._by_tag[tag]
        self._account(pod, node, -1)
        self._drop_if_unused(node)
        return pod

    @contextlib.contextmanager
    def supposing(self, placements: Collection[tuple[PodInfo, str]]) -> Iterator[None]:
        """Puts pods on nodes for the length of a block, which must not await."""
        for pod, node_name in placements:
            self.add_pod(pod, node_name)
        try:
            yield
        finally:
            for pod, _ in placements:
                self.remove_pod(pod.uid)

    def candidates(self, query: PodQuery) -> list[Collection[PodInfo]]:
        """The fewest pods that the index can offer among which all matches are, in overlapping groups."""
        ways: list[Iterable[Tag]] = [
            [("label", requirement.key, value) for value in requirement.values]
            for requirement in query.selector.requirements
            if requirement.operator == "In"
        ]
        if query.any_tag is not None:
            ways.append(query.any_tag)
        if query.namespaces is not None:
            ways.append([("namespace", name) for name in query.namespaces])
        choices: list[list[Collection[PodInfo]]] = [[self._by_tag.get(t, ()) for t in tags] for tags in ways]
        return min([*choices, [self.node_of]], key=lambda groups: sum(map(len, groups)))

    def find(self, query: PodQuery) -> list[PodInfo]:
        candidates = set[PodInfo]().union(*self.candidates(query))
        return sorted(filter(query.matches, candidates), key=lambda pod: pod.uid)

    def _account(self, pod: PodInfo, node: NodeInfo, sign: int) -> None:
        for name, amount in pod.requests.items():
            node.requested[name] += sign * amount
        for name, amount in pod.scoring_requests.items():
            node.scoring_requested[name] += sign * amount
        _tally(self.affinity_terms, pod.affinity_terms, sign)
        _tally(self.priorities, [pod.priority], sign)
        if node.row is not None:
            self.row_changes.append(node.row)
            # It keeps deleted pods alive, and with few pods a reader may as well start over.
            self.pod_changes.append((pod, node.row, sign), min(_JOURNAL_LENGTH, 16 + len(self.pods)))

    def _set_images(self, info: NodeInfo, sizes: Mapping[str, int]) -> None:
        _tally(self.image_copies, info.image_sizes, -1)
        _tally(self.image_copies, sizes, +1)
        info.image_sizes = sizes

    def _node_changed(self, row: int) -> None:
        self.node_changes.append(row)
        self.row_changes.append(row)

    def _named(self, name: str) -> NodeInfo:
        if name not in self._by_name:
            self._by_name[name] = NodeInfo(name)
        return self._by_name[name]

    def _drop_if_unused(self, info: NodeInfo) -> None:
        if info.row is None and not info.pods:
            del self._by_name[info.name]


def _tally(counts: Counter[T], keys: Iterable[T], sign: int) -> None:
    for key in keys:
        counts[key] += sign
        if not counts[key]:
            del counts[key]


def _essentials(node: Node) -> object:
    status = node.get("status", {})
    conditions = [(condition["type"], condition["status"]) for condition in status.get("conditions", ())]
    room = status.get("allocatable")
    return labels_of(node), annotations_of(node), node.get("spec"), room, status.get("images"), conditions
