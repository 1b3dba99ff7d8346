"""Whether a node has room for a pod, and how full or lopsided the pod would leave it."""

from collections.abc import Iterator
from functools import partial
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from kubekit.apimachinery.config_files import ConfigModel
from kubeling.scheduler.arrays import Mask, Numbers, Rows
from kubeling.scheduler.attempt import Refusal
from kubeling.scheduler.cache import NodeInfo
from kubeling.scheduler.framework import BuiltInPlugin, Change
from kubeling.scheduler.plugin_api import MAX_SCORE
from kubeling.scheduler.pod_info import PodInfo, Resources


class WeightedResource(ConfigModel):
    name: str
    weight: int = Field(1, ge=1, le=100)


class ShapePoint(ConfigModel):
    utilization: int = Field(ge=0, le=100)
    score: int = Field(ge=0, le=10)


class Ratio(ConfigModel):
    shape: tuple[ShapePoint, ...] = Field(min_length=1)


def _cpu_and_memory() -> tuple[WeightedResource, ...]:
    return WeightedResource(name="cpu", weight=1), WeightedResource(name="memory", weight=1)


class ScoringStrategy(ConfigModel):
    type: Literal["LeastAllocated", "MostAllocated", "RequestedToCapacityRatio"] = "LeastAllocated"
    resources: tuple[WeightedResource, ...] = Field(default_factory=_cpu_and_memory)
    requested_to_capacity_ratio: Ratio | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        ratio = self.requested_to_capacity_ratio
        if (self.type == "RequestedToCapacityRatio") != (ratio is not None):
            raise ValueError("requestedToCapacityRatio and the type RequestedToCapacityRatio go together")
        steps = [point.utilization for point in ratio.shape] if ratio else []
        if steps != sorted(set(steps)):
            raise ValueError("the utilization values of a shape must increase")
        return self


class FitArgs(ConfigModel):
    scoring_strategy: ScoringStrategy = Field(default_factory=ScoringStrategy)
    ignored_resources: frozenset[str] = frozenset()
    ignored_resource_groups: frozenset[str] = frozenset()


class NodeResourcesFit(BuiltInPlugin):
    Args = FitArgs
    args: FitArgs
    wakes_on = Change.NODE | Change.POD_REMOVED

    def filter_all(self, pod: PodInfo, feasible: Mask) -> Iterator[Refusal]:
        for resource, amount in pod.requests.items():
            if self._ignores(resource):
                continue
            short = self.arrays.free(resource) < amount
            if short.any():
                reason = "Too many pods" if resource == "pods" else f"Insufficient {resource}"
                too_small = self.arrays.allocatable(resource) < amount
                yield Refusal(short & too_small, reason)
                yield Refusal(short & ~too_small, reason, preemption_may_help=True)

    def score_all(self, pod: PodInfo, rows: Rows) -> Numbers:
        total = np.zeros(len(self.cache.nodes))
        weights = np.zeros(len(self.cache.nodes))
        for resource in self.args.scoring_strategy.resources:
            name = resource.name
            weight = resource.weight
            if _counts_for_score(name, pod.scoring_requests):
                free = self.arrays.column(("unscored", name), partial(_unscored, name), reads_pods=True)
                left = np.maximum(free - pod.scoring_requests.get(name, 0), 0)
                # A resource that a node lacks has no weight there.
                weight_here = self.arrays.column(("weight", name, weight), partial(_if_present, name, weight))
                total += self._rate(left, _capacity(self, name)) * weight_here
                weights += weight_here
        total /= np.maximum(weights, 1)
        return np.floor(total[rows])

    def _rate(self, left: Numbers, capacity: Numbers) -> Numbers:
        strategy = self.args.scoring_strategy
        if strategy.type == "LeastAllocated":
            return np.floor(left * MAX_SCORE / capacity)
        used: Numbers = np.floor((capacity - left) * MAX_SCORE / capacity)
        if ratio := strategy.requested_to_capacity_ratio:
            steps, scores = zip(
                *((point.utilization, point.score * 10) for point in ratio.shape), strict=True
            )
            used = np.floor(np.interp(used, steps, scores))
        return used

    def _ignores(self, resource: str) -> bool:
        group, extended, _ = resource.partition("/")
        return bool(extended) and (
            resource in self.args.ignored_resources or group in self.args.ignored_resource_groups
        )


class BalancedAllocationArgs(ConfigModel):
    resources: tuple[WeightedResource, ...] = Field(default_factory=_cpu_and_memory)


class NodeResourcesBalancedAllocation(BuiltInPlugin):
    """Prefers the node whose resources would be used in the most equal shares."""

    Args = BalancedAllocationArgs
    args: BalancedAllocationArgs

    def score_all(self, pod: PodInfo, rows: Rows) -> Numbers | None:
        names = [r.name for r in self.args.resources if _counts_for_score(r.name, pod.requests)]
        if not any(name in pod.requests for name in names):
            return None
        # The share that is left deviates as much as the share that is used.
        shares = [
            np.maximum(self.arrays.free(name) - pod.requests.get(name, 0), 0) / _capacity(self, name)
            for name in names
        ]
        present = [self.arrays.allocatable(name) > 0 for name in names]
        if len(names) == 2:  # the usual case, in a fifth of the time
            deviation = np.abs(shares[0] - shares[1]) / 2 * (present[0] & present[1])
        else:
            counted = np.array(present)
            deviation = np.std(shares, axis=0, where=counted | ~counted.any(axis=0))
        scores: Numbers = np.floor((1 - deviation[rows]) * MAX_SCORE)
        return scores


class DynamicResources(BuiltInPlugin):
    """Devices are not allocated here, and a pod must not start without those that it claims."""

    wakes_on = Change.NOTHING

    def pre_filter(self, pod: PodInfo) -> str | None:
        if pod.spec.get("resourceClaims"):
            return "this scheduler does not allocate resource claims (spec.resourceClaims)"
        return None


def _capacity(plugin: BuiltInPlugin, resource: str) -> Numbers:
    """Never 0, so that it can divide."""
    return plugin.arrays.column(("capacity", resource), lambda node: node.allocatable.get(resource, 1))


def _unscored(resource: str, node: NodeInfo) -> int:
    return node.allocatable.get(resource, 0) - node.scoring_requested[resource]


def _if_present(resource: str, weight: int, node: NodeInfo) -> int:
    return weight if resource in node.allocatable else 0


def _counts_for_score(resource: str, requests: Resources) -> bool:
    """A special resource matters only to the pods that ask for it."""
    return resource in ("cpu", "memory", "ephemeral-storage") or resource in requests
