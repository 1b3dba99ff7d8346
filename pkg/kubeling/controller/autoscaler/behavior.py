"""Damping: a proposal must hold for a while before it is followed, and then only at a limited rate."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from kubekit.api.autoscaling_v2 import HorizontalPodAutoscalerSpec, HPAScalingPolicy, HPAScalingRules

_LONGEST_POLICY_PERIOD = 1800


class Limited(NamedTuple):
    replicas: int
    reason: str = "DesiredWithinRange"
    message: str = "the desired count is within the acceptable range"


@dataclass
class Memory:
    """What one autoscaler has lately proposed and done, as (time, replicas) and (time, change)."""

    proposals: list[tuple[float, int]]
    changes: list[tuple[float, int]] = field(default_factory=list)

    def stabilized(
        self, spec: HorizontalPodAutoscalerSpec, current: int, proposal: int, now: float, down_window: float
    ) -> int:
        """Up only as far as every recent proposal agrees, and down likewise."""
        up_window = spec.get("behavior", {}).get("scaleUp", {}).get("stabilizationWindowSeconds", 0)
        down_window = (
            spec.get("behavior", {}).get("scaleDown", {}).get("stabilizationWindowSeconds", down_window)
        )
        self.proposals = [each for each in self.proposals if each[0] > now - max(up_window, down_window)]
        lowest = min([proposal, *(size for time, size in self.proposals if time > now - up_window)])
        highest = max([proposal, *(size for time, size in self.proposals if time > now - down_window)])
        self.proposals.append((now, proposal))
        return min(max(current, lowest), highest) if "behavior" in spec else highest

    def limited(self, spec: HorizontalPodAutoscalerSpec, current: int, wanted: int, now: float) -> Limited:
        if behavior := spec.get("behavior"):
            ceiling = current + self._allowed_change(behavior["scaleUp"], current, now, direction=1)
            floor = current - self._allowed_change(behavior["scaleDown"], current, now, direction=-1)
        else:
            ceiling = max(2 * current, 4)
            floor = 0
        least = spec.get("minReplicas", 1)
        most = spec["maxReplicas"]
        if wanted > ceiling < most:
            return Limited(
                ceiling,
                "ScaleUpLimit",
                "the desired replica count is increasing faster than the maximum scale rate",
            )
        if wanted > most:
            return Limited(
                most, "TooManyReplicas", "the desired replica count is more than the maximum replica count"
            )
        if wanted < floor > least:
            return Limited(
                floor,
                "ScaleDownLimit",
                "the desired replica count is decreasing faster than the maximum scale rate",
            )
        if wanted < least:
            return Limited(
                least, "TooFewReplicas", "the desired replica count is less than the minimum replica count"
            )
        return Limited(wanted)

    def note_change(self, change: int, now: float) -> None:
        self.changes = [each for each in self.changes if each[0] > now - _LONGEST_POLICY_PERIOD] + [
            (now, change)
        ]

    def _allowed_change(self, rules: HPAScalingRules, current: int, now: float, direction: int) -> int:
        def allowed_by(policy: HPAScalingPolicy) -> int:
            done = sum(change for time, change in self.changes if time > now - policy["periodSeconds"])
            step = (
                policy["value"]
                if policy["type"] == "Pods"
                else math.ceil((current - done) * policy["value"] / 100)
            )
            return max(step - done * direction, 0)

        if rules.get("selectPolicy") == "Disabled":
            return 0
        return (min if rules.get("selectPolicy") == "Min" else max)(map(allowed_by, rules["policies"]))
