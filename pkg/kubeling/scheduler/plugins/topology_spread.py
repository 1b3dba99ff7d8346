"""Spreads a group of pods evenly over zones, nodes or any other label's values."""

import math
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from kubekit.api.resources import REPLICA_SETS, REPLICATION_CONTROLLERS, SERVICES, STATEFUL_SETS
from kubekit.apimachinery.config_files import ConfigModel
from kubekit.apimachinery.objects import AnyObject, controller_of
from kubekit.apimachinery.selectors import Requirement, Selector
from kubekit.client.informer import Informer
from kubeling.scheduler.arrays import Mask, Numbers, Rows, Topology
from kubeling.scheduler.attempt import Refusal
from kubeling.scheduler.cache import PodQuery
from kubeling.scheduler.framework import BuiltInPlugin, Change, Handle
from kubeling.scheduler.plugin_api import MAX_SCORE
from kubeling.scheduler.plugins.node_affinity import wanted_nodes
from kubeling.scheduler.plugins.service_affinity import service_selectors
from kubeling.scheduler.plugins.taints import untolerated_taints
from kubeling.scheduler.pod_info import PodInfo, selector_of

HOSTNAME = "kubernetes.io/hostname"
_SYSTEM_DEFAULTS = [
    {"topologyKey": HOSTNAME, "maxSkew": 3, "whenUnsatisfiable": "ScheduleAnyway"},
    {"topologyKey": "topology.kubernetes.io/zone", "maxSkew": 5, "whenUnsatisfiable": "ScheduleAnyway"},
]
_REASON = "node(s) didn't match pod topology spread constraints"


class DefaultConstraint(ConfigModel):
    max_skew: int = Field(ge=1)
    topology_key: str = Field(min_length=1)
    when_unsatisfiable: Literal["DoNotSchedule", "ScheduleAnyway"]
    min_domains: int = Field(1, ge=1)
    node_affinity_policy: Literal["Honor", "Ignore"] = "Honor"
    node_taints_policy: Literal["Honor", "Ignore"] = "Ignore"


class SpreadArgs(ConfigModel):
    defaulting_type: Literal["System", "List"] = "System"
    default_constraints: tuple[DefaultConstraint, ...] = ()

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.default_constraints and self.defaulting_type == "System":
            raise ValueError("defaultConstraints needs defaultingType: List")
        return self


class _Constraint(NamedTuple):
    rule: AnyObject
    selector: Selector
    topology: Topology


class PodTopologySpread(BuiltInPlugin):
    Args = SpreadArgs
    args: SpreadArgs
    wakes_on = Change.NODE | Change.POD_PLACED | Change.POD_REMOVED

    def __init__(self, handle: Handle, args: SpreadArgs) -> None:
        super().__init__(handle, args)
        listed = [constraint.model_dump(by_alias=True) for constraint in args.default_constraints]
        self._defaults = _SYSTEM_DEFAULTS if args.defaulting_type == "System" else listed
        self._services = handle.informers.of(SERVICES)
        self._owners: dict[tuple[str, str], Informer[Any]] = {
            ("v1", "ReplicationController"): handle.informers.of(REPLICATION_CONTROLLERS),
            ("apps/v1", "ReplicaSet"): handle.informers.of(REPLICA_SETS),
            ("apps/v1", "StatefulSet"): handle.informers.of(STATEFUL_SETS),
        }

    def cares_about(self, waiting: PodInfo, other: PodInfo) -> bool:
        constraints = self._constraints(waiting, "DoNotSchedule")
        return other.namespace == waiting.namespace and any(
            c.selector.matches(other.labels) for c in constraints
        )

    def filter_all(self, pod: PodInfo, feasible: Mask) -> Iterator[Refusal]:
        constraints = self._constraints(pod, "DoNotSchedule")
        if not constraints:
            return
        labelled = self._labelled_for_all(constraints)
        for rule, selector, topology in constraints:
            eligible = self._eligible(pod, rule, labelled)
            counts = topology.sums(self._count(pod, selector) * eligible)
            existing = counts[topology.sums(eligible) > 0]
            fewest = existing.min() if len(existing) >= rule.get("minDomains", 1) else 0
            skewed = (counts + selector.matches(pod.labels) - fewest > rule["maxSkew"])[topology.domain]
            yield Refusal(feasible & ~topology.labelled, f"{_REASON} (missing required label)")
            feasible = feasible & topology.labelled
            yield Refusal(feasible & skewed, _REASON, preemption_may_help=True)
            feasible = feasible & ~skewed

    def score_all(self, pod: PodInfo, rows: Rows) -> Numbers | None:
        constraints = self._constraints(pod, "ScheduleAnyway")
        if not constraints:
            return None
        # The system's defaults must also work where nodes have no zone.
        lenient = self._defaults is _SYSTEM_DEFAULTS and not pod.spec.get("topologySpreadConstraints")
        labelled = self.arrays.everywhere() if lenient else self._labelled_for_all(constraints)
        scored = labelled[rows]
        rows = rows[scored]
        crowding = np.zeros(len(labelled))
        for rule, selector, topology in constraints:
            counts = self._count(pod, selector)
            # The more domains there are, the more each pod that shares one weighs.
            if rule["topologyKey"] == HOSTNAME:
                crowding += (counts * math.log(len(rows) + 2) + (rule["maxSkew"] - 1)) * topology.labelled
            elif topology.numbering:
                domains = np.count_nonzero(np.bincount(topology.domain[rows]))
                sums = topology.sums(counts * self._eligible(pod, rule, labelled))
                by_domain = sums * math.log(domains + 2) + (rule["maxSkew"] - 1)
                by_domain[0] = 0
                crowding += by_domain[topology.domain]
        scores = np.zeros(len(scored))
        if len(rows):
            crowding = np.rint(crowding[rows])
            most = crowding.max()
            least = crowding.min()
            scores[scored] = np.floor((most + least - crowding) * MAX_SCORE / most) if most else MAX_SCORE
        return scores

    def _constraints(self, pod: PodInfo, action: str) -> list[_Constraint]:
        own = pod.spec.get("topologySpreadConstraints")
        rules: list[Any] = [rule for rule in own or self._defaults if rule["whenUnsatisfiable"] == action]
        if own:
            selectors = [selector_of(rule, pod.labels) for rule in rules]
        elif rules and (siblings := self._siblings(pod)):
            selectors = [siblings] * len(rules)
        else:
            return []
        return [
            _Constraint(rule, selector, self.arrays.topology(rule["topologyKey"]))
            for rule, selector in zip(rules, selectors, strict=True)
        ]

    def _siblings(self, pod: PodInfo) -> Selector:
        """Selects the pods that have this one's Services and owner."""
        selectors = service_selectors(self._services, pod)
        reference = controller_of(pod.pod)
        owners = self._owners.get((reference["apiVersion"], reference["kind"])) if reference else None
        if reference and owners and (owner := owners.get(pod.namespace, reference["name"])):
            selector = owner["spec"].get("selector") or {}
            flat = owners.resource is REPLICATION_CONTROLLERS
            selectors.append(Selector.from_labels(selector) if flat else Selector.from_api(selector))
        requirements: set[Requirement] = {r for selector in selectors for r in selector.requirements}
        return Selector(tuple(sorted(requirements)))

    def _count(self, pod: PodInfo, selector: Selector) -> Numbers:
        if not selector:  # here, unlike elsewhere, an empty selector counts no pod
            return np.zeros(len(self.cache.nodes))
        return self.arrays.count(PodQuery(frozenset([pod.namespace]), selector, skip_terminating=True))

    def _labelled_for_all(self, constraints: list[_Constraint]) -> Mask:
        labelled = self.arrays.everywhere()
        for constraint in constraints:
            labelled &= constraint.topology.labelled
        return labelled

    def _eligible(self, pod: PodInfo, rule: AnyObject, nodes: Mask) -> Mask:
        """The nodes whose pods and domains count."""
        wanted = wanted_nodes(self.arrays, pod)
        if wanted is not None and rule.get("nodeAffinityPolicy", "Honor") == "Honor":
            nodes = nodes & wanted
        if rule.get("nodeTaintsPolicy") == "Honor":
            nodes = nodes & (untolerated_taints(self.arrays, pod, "NoSchedule", "NoExecute") == 0)
        return nodes
