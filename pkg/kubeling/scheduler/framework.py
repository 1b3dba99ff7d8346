"""What a built-in plugin is: the extension points, and what it may use at them.

These plugins judge all nodes at once, on arrays. A user's plugin is simpler: see `plugin_api`.
"""

from __future__ import annotations

import enum
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kubekit.api.core_v1 import Pod
from kubekit.apimachinery.config_files import ConfigModel
from kubekit.client.events import EventRecorder
from kubekit.client.informer import Informers
from kubekit.client.rest import Client
from kubeling.scheduler.arrays import Mask, NodeArrays, Numbers, Rows
from kubeling.scheduler.cache import Cache
from kubeling.scheduler.pod_info import PodInfo

if TYPE_CHECKING:
    from kubeling.scheduler.attempt import Attempt
    from kubeling.scheduler.profile import Profile

MAX_SCORE = 100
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


class Refusal(NamedTuple):
    nodes: Mask
    reason: str | NDArray[np.object_]  # one for all, or one for each node
    preemption_may_help: bool = False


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
    recorders: dict[str, EventRecorder] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.arrays = NodeArrays(self.cache)

    def recorder_for(self, pod: Pod) -> EventRecorder:
        return self.recorders[scheduler_name_of(pod)]


class Plugin:
    """A subclass takes part at the extension points whose methods it overrides."""

    Args: ClassVar[type[ConfigModel]] = ConfigModel
    wakes_on = Change.NODE

    def __init__(self, handle: Handle, args: Any) -> None:
        self.name = type(self).__name__
        self.handle, self.cache, self.arrays, self.args = handle, handle.cache, handle.arrays, args

    def implements(self, point: str) -> bool:
        return getattr(type(self), point) is not getattr(Plugin, point)

    def cares_about(self, waiting: PodInfo, other: PodInfo) -> bool:
        """Whether the coming or going of another pod could change this plugin's refusal."""
        return True

    def pre_enqueue(self, pod: PodInfo) -> bool:
        """False keeps the pod out of the queue until it changes."""
        return True

    def queue_sort(self, pod: PodInfo) -> tuple[float, ...]:
        """The lowest key goes first; among equals, the pod that has waited longest."""
        return ()

    def pre_filter(self, pod: PodInfo) -> Iterable[Refusal]:
        """Runs before any filter. May raise Unschedulable."""
        return ()

    def filter(self, pod: PodInfo, feasible: Mask) -> Iterable[Refusal]:
        """What it says of nodes that are no longer `feasible` is ignored."""
        return ()

    async def post_filter(self, pod: PodInfo, attempt: Attempt, profile: Profile) -> PostFilterResult:
        """Runs when no node is left."""
        return PostFilterResult()

    def score(self, pod: PodInfo, rows: Rows) -> Numbers | None:
        """From 0 to MAX_SCORE for each of the given nodes, or None for no opinion."""
        return None

    def reserve(self, pod: PodInfo, node_name: str) -> None:
        """The node is chosen. May raise Unschedulable, as may the points after it."""

    def unreserve(self, pod: PodInfo, node_name: str) -> None:
        """The pod will not be bound after all. Called even if `reserve` was not."""

    async def permit(self, pod: PodInfo, node_name: str) -> None:
        """May wait. The pod keeps its room meanwhile, and other pods are scheduled."""

    async def pre_bind(self, pod: PodInfo, node_name: str) -> None:
        """Prepares what the pod needs on its node."""

    async def bind(self, pod: PodInfo, node_name: str) -> bool:
        """False leaves the pod to the next plugin."""
        return False

    async def post_bind(self, pod: PodInfo, node_name: str) -> None:
        """The pod is bound."""


def scheduler_name_of(pod: Pod) -> str:
    return pod["spec"].get("schedulerName", "default-scheduler")


def scaled_to_highest(values: Numbers) -> Numbers:
    """The highest becomes MAX_SCORE, and 0 stays 0."""
    return np.floor(values * MAX_SCORE / (values.max() or 1))
