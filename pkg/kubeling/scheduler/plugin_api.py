"""PUBLIC API: all that a scheduler plugin of your own needs. Later releases keep it working.

    from kubeling.scheduler.plugin_api import Plugin

    class OnlySsd(Plugin):
        def filter(self, pod, node):
            if node.labels.get("disk") != "ssd":
                return "node(s) had no SSD"

Override the methods that you need. To refuse, return the reason; to agree, return None. What you are
given is a read-only copy. All methods run on the scheduler's one thread, so none may block.
The `args` of the plugin's entry in `pluginConfig` arrive as keyword arguments of `__init__`.

The methods stand in the order in which a pod meets them. Upstream calls them extension points. The built-in
plugins are subclasses of this same class: see `framework.BuiltInPlugin`.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Protocol

from typing_extensions import TypeVar

__all__ = ["MAX_SCORE", "Cluster", "Node", "Plugin", "Pod"]

MAX_SCORE = 100


@dataclass(frozen=True, eq=False)
class Pod:
    namespace: str
    name: str
    uid: str
    labels: Mapping[str, str]
    annotations: Mapping[str, str]
    priority: int
    # CPU in thousandths of a core, and everything else in whole units. A missing name reads as 0.
    requests: Mapping[str, int]
    # The whole API object, with tuples for its lists.
    object: Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class Node:
    name: str
    labels: Mapping[str, str]
    annotations: Mapping[str, str]
    allocatable: Mapping[str, int]
    requested: Mapping[str, int]
    # Bound pods, and those that are about to be.
    pods: Sequence[Pod]
    object: Mapping[str, Any]


class Cluster(Protocol):
    def placed_pods(self, namespace: str, labels: Mapping[str, str]) -> Sequence[Pod]:
        """The pods with these labels that have a node or hold room on one, and are not being deleted."""


# What a plugin is told of a pod. A built-in one is trusted with the scheduler's own record.
AnyPod = TypeVar("AnyPod", default=Pod)


class Plugin(Generic[AnyPod]):
    cluster: Cluster  # set once `__init__` has returned

    def reuse_key(self, pod: AnyPod) -> Hashable | None:
        """Pods with equal keys share the answers of `filter` and `score` for a node, until that node or
        its pods change. With None, the plugin is asked every time."""
        return None

    def pre_enqueue(self, pod: AnyPod) -> str | None:
        """A refused pod stays out of the queue until it changes."""
        return None

    def queue_sort(self, pod: AnyPod) -> float:
        """The lowest number goes first."""
        return 0

    def pre_filter(self, pod: AnyPod) -> str | None:
        """Refuses the pod for all nodes."""
        return None

    def filter(self, pod: AnyPod, node: Node) -> str | None:
        """Asked only about nodes that the plugins before it have let through."""
        return None

    def post_filter(self, pod: AnyPod, reasons: Mapping[str, Sequence[str]]) -> str | None:
        """No node was left; `reasons` is by node name. May name a node on which to keep room for the pod."""
        return None

    def score(self, pod: AnyPod, node: Node) -> float:
        """From 0 to MAX_SCORE. Fractions are dropped."""
        return 0

    def reserve(self, pod: AnyPod, node_name: str) -> str | None:
        """The node is chosen, and the pod's room on it is held."""
        return None

    def unreserve(self, pod: AnyPod, node_name: str) -> None:
        """The pod will not be bound after all. May be called without `reserve` before it."""

    async def permit(self, pod: AnyPod, node_name: str) -> str | None:
        """May wait up to 15 minutes. It is cancelled if the pod is deleted or preempted."""
        return None

    async def pre_bind(self, pod: AnyPod, node_name: str) -> str | None:
        return None

    async def bind(self, pod: AnyPod, node_name: str) -> bool:
        """Return True once you have bound the pod yourself, or False to leave it to the next plugin."""
        return False

    async def post_bind(self, pod: AnyPod, node_name: str) -> None:
        """The pod is bound."""
