"""Which nodes need a daemon pod, and which pods must go."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Final, Literal

from kubekit.api.apps_v1 import DaemonSet, DaemonSetStatus
from kubekit.api.core_v1 import Node, Pod, PodSpec, Toleration
from kubekit.api.resources import DAEMON_SETS
from kubekit.apimachinery.objects import annotations_of, is_terminating, labels_of
from kubekit.component_helpers.node_affinity import required_affinity_matches
from kubekit.component_helpers.pods import is_active, is_finished, is_ready
from kubekit.component_helpers.taints import NOT_READY, UNREACHABLE, untolerated
from kubeling.controller.metadata import name_of, oldest_first
from kubeling.controller.nodes.conditions import taints_of
from kubeling.controller.pods import is_available, pod_from
from kubeling.controller.workloads.history import REVISION_LABEL
from kubeling.controller.workloads.templates import scaled

_REQUIRED: Final = "requiredDuringSchedulingIgnoredDuringExecution"


def tolerations_of(spec: PodSpec) -> list[Toleration]:
    """A daemon is part of its node, so it stays through the node's troubles."""
    troubles = ["disk-pressure", "memory-pressure", "pid-pressure", "unschedulable"]
    troubles += ["network-unavailable"] if spec.get("hostNetwork") else []
    taints = [(NOT_READY, "NoExecute"), (UNREACHABLE, "NoExecute")]
    taints += [(f"node.kubernetes.io/{trouble}", "NoSchedule") for trouble in troubles]
    added: list[Toleration] = [{"key": key, "operator": "Exists", "effect": effect} for key, effect in taints]
    own = spec.get("tolerations", [])
    return [
        each for each in own if {k: v for k, v in each.items() if k != "tolerationSeconds"} not in added
    ] + added


def daemon_pod(daemon_set: DaemonSet, revision: str, node: str) -> Pod:
    """It is pinned by affinity and not by `nodeName`, so that the scheduler still checks that it fits."""
    pod = pod_from(daemon_set["spec"]["template"], DAEMON_SETS, daemon_set)
    labels = pod["metadata"]["labels"]
    spec = pod["spec"]
    labels[REVISION_LABEL] = revision
    if generation := annotations_of(daemon_set).get("deprecated.daemonset.template.generation"):
        labels["pod-template-generation"] = generation
    spec["tolerations"] = tolerations_of(spec)
    affinity = spec.setdefault("affinity", {}).setdefault("nodeAffinity", {})
    affinity["requiredDuringSchedulingIgnoredDuringExecution"] = {
        "nodeSelectorTerms": [{"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}]
    }
    return pod


def target_node(pod: Pod) -> str:
    required = pod["spec"].get("affinity", {}).get("nodeAffinity", {}).get(_REQUIRED, {})
    terms = required.get("nodeSelectorTerms") or ()
    pinned = (
        name for term in terms for match in term.get("matchFields", ()) for name in match.get("values", ())
    )
    return pod["spec"].get("nodeName") or next(pinned, "")


@dataclass
class Step:
    create_on: list[str] = field(default_factory=list)
    delete: list[Pod] = field(default_factory=list)
    # To be deleted too, and so replaced, but not in a tight loop.
    finished: list[Pod] = field(default_factory=list)


class Placement:
    """A DaemonSet's pods and nodes at one moment."""

    def __init__(
        self, daemon_set: DaemonSet, revision: str, nodes: Iterable[Node], pods: Iterable[Pod], now: float
    ) -> None:
        self._spec = daemon_set["spec"]
        self._revision = revision
        self._now = now
        self._pods: dict[str, list[Pod]] = defaultdict(list)
        for pod in oldest_first(pods):
            if not (is_finished(pod) and is_terminating(pod)):
                self._pods[target_node(pod)].append(pod)
        spec = self._spec["template"]["spec"]
        tolerations = tolerations_of(spec)
        self._nodes: set[str] = set()
        self._wanted: set[str] = set()
        # A NoSchedule taint keeps a new pod away, but lets one stay that is there.
        self._allowed: set[str] = set()
        for node in nodes:
            name = name_of(node)
            taints = taints_of(node)
            self._nodes.add(name)
            suits = spec.get("nodeName", name) == name and required_affinity_matches(spec, node)
            if suits and not untolerated(taints, tolerations, ["NoExecute"]):
                self._allowed.add(name)
                if not untolerated(taints, tolerations, ["NoSchedule"]):
                    self._wanted.add(name)

    def next_step(self) -> Step:
        step = Step(create_on=sorted(node for node in self._wanted if not self._pods.get(node)))
        for node, pods in self._pods.items():
            living = [pod for pod in pods if not is_terminating(pod)]
            if node in self._allowed:
                step.finished += filter(is_finished, living)
                step.delete += self._superfluous(list(filter(is_active, living)))
            else:  # what was bound to a node that is gone is the pod collector's to remove
                step.delete += [
                    pod for pod in living if node in self._nodes or not pod["spec"].get("nodeName")
                ]
        if not step.create_on and not step.delete and self._spec["updateStrategy"]["type"] == "RollingUpdate":
            if self._limit("maxSurge"):
                step.create_on = self._surge()
            else:
                step.delete = self._replaceable()
        return step

    def status(self) -> DaemonSetStatus:
        pods = [self._pods[node][0] for node in sorted(self._wanted) if self._pods.get(node)]
        available = sum(map(self._is_available, pods))
        return {
            "desiredNumberScheduled": len(self._wanted),
            "currentNumberScheduled": len(pods),
            "numberMisscheduled": len(self._nodes & self._pods.keys() - self._wanted),
            "numberReady": sum(map(is_ready, pods)),
            "updatedNumberScheduled": sum(map(self._is_new, pods)),
            "numberAvailable": available,
            "numberUnavailable": len(self._wanted) - available,
        }

    def _superfluous(self, pods: list[Pod]) -> list[Pod]:
        """A node keeps its oldest pod; while surging, an old one and a new one until the new one is available."""
        if len(pods) <= 1 or not self._limit("maxSurge"):
            return pods[1:]
        new = list(filter(self._is_new, pods))
        old = [pod for pod in pods if not self._is_new(pod)]
        relieved = new and old and (self._is_available(new[0]) or not is_ready(old[0]))
        return new[1:] + (old if relieved else old[1:])

    def _replaceable(self) -> list[Pod]:
        """Old pods that are not available go at once. The others go as far as `maxUnavailable` lets them."""
        sole = [pods[0] for node in sorted(self._wanted) if len(pods := self._active_on(node)) == 1]
        serving = list(filter(self._is_available, sole))
        room = max(self._limit("maxUnavailable"), 1) - (len(self._wanted) - len(serving))
        broken = [pod for pod in sole if not self._is_new(pod) and not self._is_available(pod)]
        return broken + [pod for pod in serving if not self._is_new(pod)][: max(room, 0)]

    def _surge(self) -> list[str]:
        """The nodes that get a new pod beside their old one."""
        active = {node: self._active_on(node) for node in sorted(self._wanted)}
        outdated = {
            node: pods[0] for node, pods in active.items() if len(pods) == 1 and not self._is_new(pods[0])
        }
        room = self._limit("maxSurge") - sum(len(pods) > 1 for pods in active.values())
        broken = [node for node, pod in outdated.items() if not self._is_available(pod)]
        return broken + [node for node, pod in outdated.items() if self._is_available(pod)][: max(room, 0)]

    def _active_on(self, node: str) -> list[Pod]:
        return list(filter(is_active, self._pods.get(node, ())))

    def _limit(self, name: Literal["maxSurge", "maxUnavailable"]) -> int:
        limit = self._spec.get("updateStrategy", {}).get("rollingUpdate", {}).get(name, 0)
        rolling = self._spec["updateStrategy"]["type"] == "RollingUpdate"
        return scaled(limit, max(len(self._wanted), 1), round_up=True) if rolling else 0

    def _is_new(self, pod: Pod) -> bool:
        return labels_of(pod).get(REVISION_LABEL) == self._revision

    def _is_available(self, pod: Pod) -> bool:
        return is_available(pod, self._spec.get("minReadySeconds", 0), self._now)
