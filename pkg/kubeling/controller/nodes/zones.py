"""How fast failed nodes are emptied. The more that fail together, the likelier that the fault is ours."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from kubekit.api.core_v1 import Node
from kubekit.apimachinery.objects import labels_of
from kubeling.controller.metadata import name_of
from kubeling.controller.nodes.conditions import readiness
from kubeling.controller.options import NodeLifecycleOptions

ZoneState = Literal["Normal", "PartialDisruption", "FullDisruption"]

_EXCLUDED = "node.kubernetes.io/exclude-disruption"
_FEWEST_FOR_DISRUPTION = 3


def zone_of(node: Node) -> str:
    labels = labels_of(node)
    return "/".join(
        labels.get(f"failure-domain.beta.kubernetes.io/{level}")
        or labels.get(f"topology.kubernetes.io/{level}", "")
        for level in ("region", "zone")
    )


def zone_state(nodes: Sequence[Node], unhealthy_threshold: float) -> ZoneState:
    failed = sum(readiness(node) != "True" for node in nodes)
    if nodes and failed == len(nodes):
        return "FullDisruption"
    if failed >= _FEWEST_FOR_DISRUPTION and failed / len(nodes) >= unhealthy_threshold:
        return "PartialDisruption"
    return "Normal"


@dataclass
class Zone:
    state: ZoneState = "Normal"
    rate: float = 0
    last_eviction: float = -math.inf
    waiting: list[str] = field(default_factory=list)

    @property
    def next_eviction(self) -> float:
        return self.last_eviction + 1 / self.rate if self.waiting and self.rate else math.inf


class EvictionPacer:
    """Keeps a line of failed nodes for each zone, and says when the next one's turn has come."""

    def __init__(self, options: NodeLifecycleOptions) -> None:
        self._options = options
        self.zones: dict[str, Zone] = {}
        self.all_down = False

    def survey(self, nodes: Iterable[Node], awaits_eviction: Callable[[Node], bool]) -> None:
        """Judges each zone anew. A node keeps its place in line, unless it has stopped waiting."""
        members: dict[str, list[Node]] = defaultdict(list)
        for node in nodes:
            members[zone_of(node)].append(node)
        self.zones = {name: self.zones.get(name) or Zone() for name in members}
        states = set()
        for name, zone in self.zones.items():
            counted = [node for node in members[name] if _EXCLUDED not in labels_of(node)]
            zone.state = zone_state(counted, self._options.unhealthy_zone_threshold)
            zone.rate = self._rate(zone.state, len(counted))
            states |= {zone.state} if counted else set()
        self.all_down = states == {"FullDisruption"}
        for name, zone in self.zones.items():
            waiting = dict.fromkeys(
                [] if self.all_down else map(name_of, filter(awaits_eviction, members[name]))
            )
            zone.waiting = list(dict.fromkeys(node for node in zone.waiting if node in waiting) | waiting)

    def cancel(self, node: Node) -> None:
        zone = self.zones.get(zone_of(node))
        if zone and name_of(node) in zone.waiting:
            zone.waiting.remove(name_of(node))

    def take_due(self, now: float) -> list[str]:
        due = [zone for zone in self.zones.values() if zone.next_eviction <= now]
        for zone in due:
            zone.last_eviction = now
        return [zone.waiting.pop(0) for zone in due]

    def next_eviction(self) -> float:
        return min((zone.next_eviction for zone in self.zones.values()), default=math.inf)

    def _rate(self, state: ZoneState, size: int) -> float:
        # A zone that is wholly down while another is up has really failed: its pods should move.
        if state != "PartialDisruption":
            return self._options.node_eviction_rate
        is_large = size > self._options.large_cluster_size_threshold
        return self._options.secondary_node_eviction_rate if is_large else 0
