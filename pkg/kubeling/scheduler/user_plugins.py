"""Runs a user's plugin as if it were built in: read-only copies in, checked answers out."""

import contextlib
import inspect
import numbers
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from types import MappingProxyType
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from kubekit.apimachinery.klog import get_logger
from kubekit.apimachinery.objects import annotations_of
from kubekit.apimachinery.selectors import Selector
from kubeling.scheduler import plugin_api
from kubeling.scheduler.arrays import Mask, Numbers, Rows
from kubeling.scheduler.attempt import Attempt
from kubeling.scheduler.cache import NodeInfo, PodQuery
from kubeling.scheduler.framework import (
    MAX_SCORE,
    Change,
    Handle,
    Plugin,
    PluginFailed,
    PostFilterResult,
    Refusal,
    Unschedulable,
)
from kubeling.scheduler.pod_info import PodInfo
from kubeling.scheduler.profile import Profile

log = get_logger(__name__)

# Each with the API object that it was made from.
_pod_views: WeakKeyDictionary[PodInfo, tuple[object, plugin_api.Pod]] = WeakKeyDictionary()


class _ClusterView:
    def __init__(self, find: Callable[[PodQuery], list[PodInfo]]) -> None:
        self._find = find

    def placed_pods(self, namespace: str, labels: Mapping[str, str]) -> list[plugin_api.Pod]:
        query = PodQuery(frozenset([namespace]), Selector.from_labels(labels), skip_terminating=True)
        return [_pod_view(pod) for pod in self._find(query)]


class UserPlugin(Plugin):
    wakes_on = Change.ANYTHING  # we cannot know what its answers depend on

    def __init__(self, handle: Handle, plugin: plugin_api.Plugin) -> None:
        super().__init__(handle, None)
        self.name, self._plugin = type(plugin).__name__, plugin
        plugin.cluster = _ClusterView(handle.cache.find)

    def implements(self, point: str) -> bool:
        methods = ("reserve", "unreserve") if point == "reserve" else (point,)
        return any(getattr(type(self._plugin), m) is not getattr(plugin_api.Plugin, m) for m in methods)

    def pre_enqueue(self, pod: PodInfo) -> bool:
        with self._reported(pod), self._guarded("PreEnqueue"):
            return not _reason(self._plugin.pre_enqueue(_pod_view(pod)))
        return False

    def queue_sort(self, pod: PodInfo) -> tuple[float, ...]:
        with self._reported(pod), self._guarded("QueueSort"):
            return (float(self._plugin.queue_sort(_pod_view(pod))),)
        return (float("inf"),)

    def pre_filter(self, pod: PodInfo) -> list[Refusal]:
        with self._guarded("PreFilter"):
            reason = _reason(self._plugin.pre_filter(_pod_view(pod)))
        if reason:
            raise Unschedulable(reason)
        return []

    def filter(self, pod: PodInfo, feasible: Mask) -> list[Refusal]:
        with self._guarded("Filter"):
            reasons = self._ask_each(self._plugin.filter, _reason, pod, feasible.nonzero()[0])
        return [Refusal(reasons.astype(np.bool_), reasons, preemption_may_help=True)]

    async def post_filter(self, pod: PodInfo, attempt: Attempt, profile: Profile) -> PostFilterResult:
        reasons: dict[str, list[str]] = {}
        for node_name, _, reason in attempt.reasons():
            reasons.setdefault(node_name, []).append(reason)
        with self._guarded("PostFilter"):
            nominated = self._plugin.post_filter(_pod_view(pod), reasons)
            if nominated is not None and nominated not in attempt.node_names:
                raise ValueError(f"it returned {nominated!r}, which is not the name of a node")
        return PostFilterResult(nominated_node=nominated)

    def score(self, pod: PodInfo, rows: Rows) -> Numbers:
        with self._guarded("Score"):
            return self._ask_each(self._plugin.score, _score, pod, rows)[rows].astype(np.float64)

    def reserve(self, pod: PodInfo, node_name: str) -> None:
        with self._guarded("Reserve"):
            reason = _reason(self._plugin.reserve(_pod_view(pod), node_name))
        self._refuse_if(reason)

    def unreserve(self, pod: PodInfo, node_name: str) -> None:
        with self._reported(pod), self._guarded("Unreserve"):
            self._plugin.unreserve(_pod_view(pod), node_name)

    async def permit(self, pod: PodInfo, node_name: str) -> None:
        with self._guarded("Permit"):
            reason = _reason(await _settled(self._plugin.permit(_pod_view(pod), node_name)))
        self._refuse_if(reason)

    async def pre_bind(self, pod: PodInfo, node_name: str) -> None:
        with self._guarded("PreBind"):
            reason = _reason(await _settled(self._plugin.pre_bind(_pod_view(pod), node_name)))
        self._refuse_if(reason)

    async def bind(self, pod: PodInfo, node_name: str) -> bool:
        with self._guarded("Bind"):
            return bool(await _settled(self._plugin.bind(_pod_view(pod), node_name)))

    async def post_bind(self, pod: PodInfo, node_name: str) -> None:
        with self._guarded("PostBind"):
            await _settled(self._plugin.post_bind(_pod_view(pod), node_name))

    def _ask_each(
        self,
        method: Callable[[plugin_api.Pod, plugin_api.Node], object],
        checked: Callable[[object], object],
        pod: PodInfo,
        rows: Rows,
    ) -> NDArray[np.object_]:
        """The answers by row. A row that nobody has asked about holds None."""
        view = _pod_view(pod)
        key = self._plugin.reuse_key(view)
        if key is None:
            answers = np.full(len(self.cache.nodes), None)
        else:
            answers = self.arrays.column((self, checked, key), lambda _: None, object, reads_pods=True)
            rows = rows[np.equal(answers[rows], np.array(None))]
        objects = self.arrays.column("frozen", lambda node: _frozen(node.node), object)
        nodes = self.arrays.column(
            "view", lambda n: _node_view(n, objects.item(n.row or 0)), object, reads_pods=True
        )
        for row in rows.tolist():
            answers[row] = checked(method(view, nodes[row]))
        return answers

    def _refuse_if(self, reason: str) -> None:
        if reason:
            raise Unschedulable(f'rejected by plugin "{self.name}": {reason}')

    @contextlib.contextmanager
    def _guarded(self, point: str) -> Iterator[None]:
        try:
            yield
        except (Exception, SystemExit) as error:
            log.error("A plugin failed", error, trace=True, plugin=self.name, point=point)
            raise PluginFailed(
                f'running {point} plugin "{self.name}": {type(error).__name__}: {error}'
            ) from None

    @contextlib.contextmanager
    def _reported(self, pod: PodInfo) -> Iterator[None]:
        """For the points at which there is no attempt to fail."""
        try:
            yield
        except PluginFailed as error:
            self.handle.recorder_for(pod.pod).warning(pod.pod, "FailedScheduling", str(error))


async def _settled(answer: object) -> object:
    """A method that never waits need not be declared async."""
    return await answer if inspect.isawaitable(answer) else answer


def _reason(answer: object) -> str:
    if answer is not None and not isinstance(answer, str):
        raise TypeError(f"it returned {answer!r}; return None to agree, or the reason for a refusal as text")
    return answer or ""


def _score(answer: object) -> int:
    if not isinstance(answer, numbers.Real) or not 0 <= float(answer) <= MAX_SCORE:
        raise ValueError(f"it returned {answer!r}; a score is a number from 0 to {MAX_SCORE}")
    return int(float(answer))


def _frozen(value: Any) -> Any:
    if isinstance(value, dict):
        return MappingProxyType({key: _frozen(item) for key, item in value.items()})
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def _pod_view(pod: PodInfo) -> plugin_api.Pod:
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
        pods=tuple(map(_pod_view, node.pods.values())),
        object=frozen_object,
    )
