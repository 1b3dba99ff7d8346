"""From the pods' use of one resource to a number of replicas. Whatever is unknown speaks against a change."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from kubekit.api.autoscaling_v2 import MetricTarget, MetricValueStatus
from kubekit.api.core_v1 import Pod
from kubekit.apimachinery.objects import AnyObject, condition_of, dig, is_terminating
from kubekit.apimachinery.quantity import Quantity
from kubekit.apimachinery.times import parse_duration, parse_time
from kubekit.component_helpers.pods import is_sidecar
from kubeling.controller.metadata import name_of
from kubeling.controller.options import AutoscalerOptions


class NoMetric(Exception):
    """Says why a metric could not be judged."""


class Proposal(NamedTuple):
    replicas: int
    current: MetricValueStatus


@dataclass
class Load:
    """Amounts are in thousandths."""

    pods: Sequence[Pod]
    # PodMetrics objects, by pod name.
    samples: Mapping[str, AnyObject]
    replicas: int
    options: AutoscalerOptions
    now: float

    def propose(self, resource: str, target: MetricTarget, container: str | None = None) -> Proposal:
        pods = [
            pod
            for pod in self.pods
            if not is_terminating(pod) and pod.get("status", {}).get("phase") != "Failed"
        ]
        used, silent, starting = self._classify(pods, resource, container)
        if not used:
            raise NoMetric(f"did not receive {resource} metrics for any ready pod")
        average = sum(used.values()) // len(used)
        current: MetricValueStatus = {"averageValue": str(Quantity.of_millis(average))}
        percent = None if "averageValue" in target else target["averageUtilization"]
        if percent is None:
            aim = Quantity.parse(target["averageValue"]).millis
            full = dict.fromkeys(map(name_of, pods), aim)
        else:
            full = {name_of(pod): _request(pod, resource, container) for pod in pods}
            current["averageUtilization"] = _percent(used, full)

        def ratio_of(usage: Mapping[str, int]) -> float:
            return (
                sum(usage.values()) // len(usage) / aim
                if percent is None
                else _percent(usage, full) / percent
            )

        ratio = ratio_of(used)
        if ratio > 1:  # the pods that we know nothing of might be idle
            used |= dict.fromkeys(silent + starting, 0)
        elif ratio < 1:  # or fully loaded
            used |= {name: full[name] * max(percent or 0, 100) // 100 for name in silent}
        cautious = ratio_of(used)
        replicas = math.ceil(round(cautious * len(used), 9))
        negligible = abs(cautious - 1) <= self.options.horizontal_pod_autoscaler_tolerance + 1e-9
        contrary = (cautious > 1) != (ratio > 1) or (
            bool(silent or starting) and (replicas > self.replicas) != (ratio > 1)
        )
        return Proposal(self.replicas if negligible or contrary else replicas, current)

    def _classify(
        self, pods: list[Pod], resource: str, container: str | None
    ) -> tuple[dict[str, int], list[str], list[str]]:
        """The use of each pod that counts, the pods without a figure, and those that are still starting."""
        used = {}
        silent = []
        starting = []
        for pod in pods:
            name = name_of(pod)
            sample = self.samples.get(name_of(pod), {})
            parts = [part for part in sample.get("containers") or () if container in (None, part["name"])]
            amounts = [dig(part, "usage", resource) for part in parts]
            if pod.get("status", {}).get("phase") == "Pending":
                starting.append(name)
            elif not amounts or None in amounts:
                silent.append(name)
            elif resource == "cpu" and self._is_warming_up(pod, sample):
                starting.append(name)
            else:
                used[name] = sum(Quantity.parse(amount).millis for amount in amounts)
        return used, silent, starting

    def _is_warming_up(self, pod: Pod, sample: AnyObject) -> bool:
        """A program that is starting burns CPU that says nothing about its load."""
        ready = condition_of(pod, "Ready")
        start_time = pod.get("status", {}).get("startTime")
        if not ready or not start_time:
            return True
        started = parse_time(start_time)
        changed = parse_time(ready.get("lastTransitionTime") or start_time)
        unready = ready["status"] == "False"
        if self.now < started + self.options.horizontal_pod_autoscaler_cpu_initialization_period:
            return unready or parse_time(sample["timestamp"]) < changed + parse_duration(sample["window"])
        return unready and changed < started + self.options.horizontal_pod_autoscaler_initial_readiness_delay


def _request(pod: Pod, resource: str, container: str | None) -> int:
    spec = pod["spec"]
    total = 0
    if container is None and (whole := ((spec.get("resources") or {}).get("requests") or {}).get(resource)):
        return Quantity.parse(whole).millis
    for each in (*spec["containers"], *filter(is_sidecar, spec.get("initContainers", ()))):
        if container in (None, each["name"]):
            if (amount := ((each.get("resources") or {}).get("requests") or {}).get(resource)) is None:
                raise NoMetric(
                    f"missing request for {resource} in container {each['name']} of Pod {name_of(pod)}"
                )
            total += Quantity.parse(amount).millis
    return total


def _percent(used: Mapping[str, int], requested: Mapping[str, int]) -> int:
    if not (total := sum(requested[name] for name in used)):
        raise NoMetric("the pods request none of the resource")
    return sum(used.values()) * 100 // total
