"""The guard around a user's plugin: it is given read-only copies, and its failure ends only one pod's attempt."""

import contextlib
import inspect
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence

from kubekit.apimachinery.klog import get_logger
from kubeling.scheduler.arrays import Mask, Numbers, Rows
from kubeling.scheduler.attempt import Attempt, Refusal
from kubeling.scheduler.framework import (
    BuiltInPlugin,
    Change,
    Handle,
    PluginFailed,
    PostFilterResult,
    Refilter,
)
from kubeling.scheduler.plugin_api import Node, Plugin
from kubeling.scheduler.pod_info import PodInfo
from kubeling.scheduler.views import checked_reason, pod_view

log = get_logger(__name__)


class UserPlugin(BuiltInPlugin):
    wakes_on = Change.ANYTHING  # we cannot know what its answers depend on

    def __init__(self, handle: Handle, plugin: Plugin) -> None:
        super().__init__(handle, None)
        self.name = type(plugin).__name__
        self._plugin = plugin
        plugin.cluster = self.cluster

    def implements(self, point: str) -> bool:
        methods = ("reserve", "unreserve") if point == "reserve" else (point,)
        return any(getattr(type(self._plugin), name) is not getattr(Plugin, name) for name in methods)

    def reuse_key(self, pod: PodInfo) -> Hashable | None:
        return self._plugin.reuse_key(pod_view(pod))

    def pre_enqueue(self, pod: PodInfo) -> str | None:
        with self._reported(pod), self._guarded("PreEnqueue"):
            return checked_reason(self._plugin.pre_enqueue(pod_view(pod)))
        return "the plugin failed"

    def queue_sort(self, pod: PodInfo) -> float:
        with self._reported(pod), self._guarded("QueueSort"):
            return float(self._plugin.queue_sort(pod_view(pod)))
        return float("inf")

    def pre_filter(self, pod: PodInfo) -> str | None:
        with self._guarded("PreFilter"):
            return checked_reason(self._plugin.pre_filter(pod_view(pod)))

    # These three are guarded in their `_all` form, once for all nodes.

    def filter(self, pod: PodInfo, node: Node) -> str | None:
        return self._plugin.filter(pod_view(pod), node)

    def post_filter(self, pod: PodInfo, reasons: Mapping[str, Sequence[str]]) -> str | None:
        return self._plugin.post_filter(pod_view(pod), reasons)

    def score(self, pod: PodInfo, node: Node) -> float:
        return self._plugin.score(pod_view(pod), node)

    def filter_all(self, pod: PodInfo, feasible: Mask) -> Iterable[Refusal]:
        with self._guarded("Filter"):
            return super().filter_all(pod, feasible)

    async def post_filter_all(self, pod: PodInfo, attempt: Attempt, refilter: Refilter) -> PostFilterResult:
        with self._guarded("PostFilter"):
            return await super().post_filter_all(pod, attempt, refilter)

    def score_all(self, pod: PodInfo, rows: Rows) -> Numbers | None:
        with self._guarded("Score"):
            return super().score_all(pod, rows)

    def reserve(self, pod: PodInfo, node_name: str) -> str | None:
        with self._guarded("Reserve"):
            return checked_reason(self._plugin.reserve(pod_view(pod), node_name))

    def unreserve(self, pod: PodInfo, node_name: str) -> None:
        with self._reported(pod), self._guarded("Unreserve"):
            self._plugin.unreserve(pod_view(pod), node_name)

    async def permit(self, pod: PodInfo, node_name: str) -> str | None:
        with self._guarded("Permit"):
            return checked_reason(await _settled(self._plugin.permit(pod_view(pod), node_name)))

    async def pre_bind(self, pod: PodInfo, node_name: str) -> str | None:
        with self._guarded("PreBind"):
            return checked_reason(await _settled(self._plugin.pre_bind(pod_view(pod), node_name)))

    async def bind(self, pod: PodInfo, node_name: str) -> bool:
        with self._guarded("Bind"):
            return bool(await _settled(self._plugin.bind(pod_view(pod), node_name)))

    async def post_bind(self, pod: PodInfo, node_name: str) -> None:
        with self._guarded("PostBind"):
            await _settled(self._plugin.post_bind(pod_view(pod), node_name))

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
