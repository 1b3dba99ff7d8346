"""Pods and nodes as `plugin_api` shows them: read-only copies, made when first asked for and then kept."""

import numbers
from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from types import MappingProxyType
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from kubekit.apimachinery.objects import annotations_of
from kubekit.apimachinery.selectors import Selector
from kubeling.scheduler import plugin_api
from kubeling.scheduler.arrays import NodeArrays, Rows
from kubeling.scheduler.cache import Cache, NodeInfo, PodQuery
from kubeling.scheduler.plugin_api import MAX_SCORE
from kubeling.scheduler.pod_info import PodInfo

# Each with the API object that it was made from.
_pod_views: WeakKeyDictionary[PodInfo, tuple[object, plugin_api.Pod]] = WeakKeyDictionary()


class ClusterView:
    def __init__(self, cache: Cache) -> None:
        self._cache = cache

    def placed_pods(self, namespace: str, labels: Mapping[str, str]) -> list[plugin_api.Pod]:
        query = PodQuery(frozenset([namespace]), Selector.from_labels(labels), skip_terminating=True)
        return [pod_view(pod) for pod in self._cache.find(query)]


def ask_each_node(
    arrays: NodeArrays, rows: Rows, ask: Callable[[plugin_api.Node], object], memory: Hashable | None
) -> NDArray[np.object_]:
    """The answers by row; a row that nobody has asked about holds None.

    Under a `memory` they are kept until the node or its pods change.
    """
    if memory is None:
        answers = np.full(len(arrays.names()), None)
    else:
        answers = arrays.column(memory, lambda _: None, object, reads_pods=True)
        rows = rows[np.equal(answers[rows], np.array(None))]
    objects = arrays.column("frozen", lambda node: _frozen(node.node), object)
    nodes = arrays.column(
        "view", lambda node: _node_view(node, objects.item(node.row or 0)), object, reads_pods=True
    )
    for row in rows.tolist():
        answers[row] = ask(nodes[row])
    return answers


def checked_reason(answer: object) -> str:
    if answer is not None and not isinstance(answer, str):
        raise TypeError(f"it returned {answer!r}; return None to agree, or the reason for a refusal as text")
    return answer or ""


def checked_score(answer: object) -> int:
    if not isinstance(answer, numbers.Real) or not 0 <= float(answer) <= MAX_SCORE:
        raise ValueError(f"it returned {answer!r}; a score is a number from 0 to {MAX_SCORE}")
    return int(float(answer))


def _frozen(value: Any) -> Any:
    if isinstance(value, dict):
        return MappingProxyType({key: _frozen(item) for key, item in value.items()})
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def pod_view(pod: PodInfo) -> plugin_api.Pod:
    known = _pod_views.get(pod)
    if known and known[0] is pod.pod:
        return known[1]
    view = plugin_api.Pod(
        namespace=pod.namespace,
        name=pod.pod["metadata"]["name"],
        uid=pod.uid,
        labels=_frozen(pod.labels),
        annotations=_frozen(annotations_of(pod.pod)),
        priority=pod.priority,
        requests=MappingProxyType(Counter(pod.requests)),
        object=_frozen(pod.pod),
    )
    _pod_views[pod] = pod.pod, view
    return view


def _node_view(node: NodeInfo, frozen_object: Mapping[str, Any]) -> plugin_api.Node:
    return plugin_api.Node(
        name=node.name,
        labels=_frozen(node.labels),
        annotations=_frozen(annotations_of(node.node)),
        allocatable=MappingProxyType(Counter(node.allocatable)),
        requested=MappingProxyType(node.requested.copy()),
        pods=tuple(map(pod_view, node.pods.values())),
        object=frozen_object,
    )
