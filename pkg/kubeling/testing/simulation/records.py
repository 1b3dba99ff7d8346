"""What happened in a simulation, as plain records. Times are seconds from its beginning, and pods are
`namespace/name`.
"""

from collections import Counter
from dataclasses import dataclass, field

from kubekit.apimachinery.objects import Object, condition_of, is_terminating, key_of
from kubekit.apimachinery.quantity import Quantity
from kubekit.component_helpers.pod_resources import amounts_of, pod_requests
from kubeling.testing.simulation.ledger import Change, Ledger
from kubeling.testing.simulation.promises import Broken, has_ended


@dataclass
class Wait:
    """From a pod's creation until it had a node, or else until it was deleted or the simulation ended."""

    pod: str
    created: float
    seconds: float
    placed: bool


@dataclass(frozen=True)
class Placement:
    at: float
    pod: str
    node: str


@dataclass(frozen=True)
class Eviction:
    at: float
    pod: str
    node: str
    reason: str  # that of its DisruptionTarget condition, such as PreemptionByScheduler


@dataclass(frozen=True)
class Usage:
    """What the placed pods request, of what the nodes have. CPU is in cores, and memory in bytes."""

    at: float
    placed_pods: int
    waiting_pods: int
    nodes_in_use: int
    cpu: float
    cpu_allocatable: float
    memory: int
    memory_allocatable: int


@dataclass(frozen=True)
class Refusal:
    """A step of the workload that the API server refused, for a quota, say."""

    at: float
    step: str
    message: str


@dataclass(frozen=True)
class Strike:
    at: float
    kind: str
    victim: str


@dataclass
class SimulationResult:
    waits: list[Wait] = field(default_factory=list)
    placements: list[Placement] = field(default_factory=list)
    evictions: list[Eviction] = field(default_factory=list)
    usage: list[Usage] = field(default_factory=list)
    refusals: list[Refusal] = field(default_factory=list)
    faults: list[Strike] = field(default_factory=list)
    broken: list[Broken] = field(default_factory=list)
    # At the end: by plural, such as `deployments`, and then by `namespace/name`.
    objects: dict[str, dict[str, Object]] = field(default_factory=dict, repr=False)
    # Of every write, in order.
    digest: str = ""


class Recorder:
    """Turns the writes to pods and nodes into records."""

    def __init__(self, ledger: Ledger) -> None:
        self.result = SimulationResult()
        self.began = 0.0
        # By UID.
        self._waiting: dict[str, Wait] = {}
        self._placed: dict[str, tuple[int, int]] = {}
        self._pods_on: Counter[str] = Counter()
        self._allocatable: dict[str, tuple[int, int]] = {}
        ledger.listeners.append(self._record)

    def sample(self, at: float) -> None:
        usage = Usage(
            at,
            placed_pods=len(self._placed),
            waiting_pods=len(self._waiting),
            nodes_in_use=len(+self._pods_on),
            cpu=sum(millis for millis, _ in self._placed.values()) / 1000,
            cpu_allocatable=sum(millis for millis, _ in self._allocatable.values()) / 1000,
            memory=sum(size for _, size in self._placed.values()),
            memory_allocatable=sum(size for _, size in self._allocatable.values()),
        )
        self.result.usage.append(usage)

    def end(self, at: float) -> None:
        for wait in self._waiting.values():
            wait.seconds = at - wait.created

    def _record(self, change: Change) -> None:
        if change.resource == "pods":
            self._record_pod(change, max(change.at - self.began, 0))
        elif change.resource == "nodes" and change.new:
            self._allocatable[key_of(change.new)] = _size(amounts_of(change.new["status"].get("allocatable")))
        elif change.resource == "nodes":
            del self._allocatable[key_of(change.obj)]

    def _record_pod(self, change: Change, at: float) -> None:
        pod = change.obj
        uid = pod["metadata"]["uid"]
        node = pod["spec"].get("nodeName", "")
        is_over = not change.new or has_ended(pod)
        if not change.old:
            self._waiting[uid] = Wait(key_of(pod), at, 0, placed=False)
            self.result.waits.append(self._waiting[uid])
        if (node or is_over) and (wait := self._waiting.pop(uid, None)):
            wait.seconds = at - wait.created
            wait.placed = bool(node)
            if node:
                self.result.placements.append(Placement(at, key_of(pod), node))
                self._pods_on[node] += 1
                self._placed[uid] = (0, 0)
        if uid in self._placed and is_over:
            del self._placed[uid]
            self._pods_on[node] -= 1
        elif uid in self._placed:
            self._placed[uid] = _size(pod_requests(pod["spec"]))
        was_active = change.old and not (is_terminating(change.old) or has_ended(change.old))
        disruption = condition_of(pod, "DisruptionTarget")
        if was_active and (is_over or is_terminating(pod)) and disruption and disruption["status"] == "True":
            self.result.evictions.append(Eviction(at, key_of(pod), node, disruption.get("reason", "")))


def _size(amounts: dict[str, Quantity]) -> tuple[int, int]:
    return amounts.get("cpu", Quantity()).millis, amounts.get("memory", Quantity()).value
