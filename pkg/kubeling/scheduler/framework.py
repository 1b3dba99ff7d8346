"""What the scheduler adds to `plugin_api.Plugin` for the plugins that it runs.

Asking a Python method about each of 5,000 nodes would be slow. So the four extension points that concern
nodes have a second form, ending in `_all`, which judges all nodes at once, on arrays. The scheduler calls only
that form. By default it asks the plain method about each node, so a plugin may override either.

Upstream's twin is pkg/scheduler/framework.
"""

import enum
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np

from kubekit.api.core_v1 import Pod
from kubekit.apimachinery.config_files import ConfigModel
from kubekit.client.events import ActionRecorder
from kubekit.client.informer import Informers
from kubekit.client.rest import Client
from kubeling.scheduler.arrays import Mask, NodeArrays, Numbers, Rows
from kubeling.scheduler.attempt import Attempt, Refusal
from kubeling.scheduler.cache import Cache
from kubeling.scheduler.plugin_api import MAX_SCORE, Plugin
from kubeling.scheduler.pod_info import PodInfo
from kubeling.scheduler.views import ClusterView, ask_each_node, checked_reason, checked_score

# Runs the filters again for a pod and one node, on the cache as it then is.
Refilter = Callable[[PodInfo, str], Attempt]
POINTS = (
    "pre_enqueue",
    "queue_sort",
    "pre_filter",
    "filter",
    "post_filter",
    "score",
    "reserve",
    "permit",
    "pre_bind",
    "bind",
    "post_bind",
)


class Change(enum.Flag):
    """What can happen in the cluster that may help a waiting pod. A new node wakes every pod."""

    NOTHING = 0
    NODE = enum.auto()
    POD_PLACED = enum.auto()
    POD_REMOVED = enum.auto()
    STORAGE = enum.auto()
    SERVICE = enum.auto()
    NAMESPACE = enum.auto()
    ANYTHING = NODE | POD_PLACED | POD_REMOVED | STORAGE | SERVICE | NAMESPACE


class Unschedulable(Exception):
    """Refuses a pod as a whole, whatever the node. The message is the reason."""


class PluginFailed(Exception):
    """Ends one pod's attempt, which is repeated later."""


class PostFilterResult(NamedTuple):
    message: str = ""
    # None keeps the pod's nomination as it is, and an empty name withdraws it.
    nominated_node: str | None = None
    victims: tuple[PodInfo, ...] = ()


@dataclass
class Handle:
    """What all plugins share."""

    client: Client
    informers: Informers
    cache: Cache = field(default_factory=Cache)
    # By UID: the waiting pods for which room is being made, each with its node.
    nominated: dict[str, tuple[PodInfo, str]] = field(default_factory=dict)
    # The UIDs of the victims whose deletion we have not yet seen.
    evicting: set[str] = field(default_factory=set)
    # By scheduler name.
    recorders: dict[str, ActionRecorder] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.arrays = NodeArrays(self.cache)

    def recorder_for(self, pod: Pod) -> ActionRecorder:
        return self.recorders[scheduler_name_of(pod)]


class BuiltInPlugin(Plugin[PodInfo]):
    """A subclass takes part at the extension points whose methods it overrides, in either form."""

    Args: ClassVar[type[ConfigModel]] = ConfigModel
    # After which changes a pod that this plugin has refused is worth another try.
    wakes_on = Change.NODE

    def __init__(self, handle: Handle, args: Any) -> None:
        self.name = type(self).__name__
        self.handle = handle
        self.cache = handle.cache
        self.arrays = handle.arrays
        self.args = args
        self.cluster = ClusterView(handle.cache)

    def implements(self, point: str) -> bool:
        forms = [name for name in (point, f"{point}_all") if hasattr(BuiltInPlugin, name)]
        return any(getattr(type(self), name) is not getattr(BuiltInPlugin, name) for name in forms)

    def cares_about(self, waiting: PodInfo, other: PodInfo) -> bool:
        """Whether the coming or going of another pod could change this plugin's refusal."""
        return True

    def pre_filter_all(self, pod: PodInfo) -> Iterable[Refusal]:
        """Runs before any filter. May raise Unschedulable."""
        if reason := self.pre_filter(pod):
            raise Unschedulable(reason)
        return ()

    def filter_all(self, pod: PodInfo, feasible: Mask) -> Iterable[Refusal]:
        """What it says of nodes that are no longer `feasible` is ignored."""
        reasons = ask_each_node(
            self.arrays,
            feasible.nonzero()[0],
            lambda node: checked_reason(self.filter(pod, node)),
            self._memory_for("filter", pod),
        )
        return [Refusal(reasons.astype(np.bool_), reasons, preemption_may_help=True)]

    async def post_filter_all(self, pod: PodInfo, attempt: Attempt, refilter: Refilter) -> PostFilterResult:
        """Runs when no node is left."""
        reasons: dict[str, list[str]] = {}
        for node_name, _, reason in attempt.reasons():
            reasons.setdefault(node_name, []).append(reason)
        nominated = self.post_filter(pod, reasons)
        if nominated is not None and nominated not in attempt.node_names:
            raise ValueError(f"it returned {nominated!r}, which is not the name of a node")
        return PostFilterResult(nominated_node=nominated)

    def score_all(self, pod: PodInfo, rows: Rows) -> Numbers | None:
        """From 0 to MAX_SCORE for each of the given nodes, or None for no opinion."""
        scores = ask_each_node(
            self.arrays,
            rows,
            lambda node: checked_score(self.score(pod, node)),
            self._memory_for("score", pod),
        )
        return scores[rows].astype(np.float64)

    def _memory_for(self, point: str, pod: PodInfo) -> tuple[object, ...] | None:
        key = self.reuse_key(pod)
        return None if key is None else (self, point, key)


def scheduler_name_of(pod: Pod) -> str:
    return pod["spec"].get("schedulerName", "default-scheduler")


def scaled_to_highest(values: Numbers) -> Numbers:
    """The highest becomes MAX_SCORE, and 0 stays 0."""
    return np.floor(values * MAX_SCORE / (values.max() or 1))
