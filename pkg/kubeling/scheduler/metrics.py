"""The scheduler's metrics, under upstream's names."""

from prometheus_client import Counter, Gauge, Histogram

_SECONDS = [0.001 * 2**power for power in range(15)]

ATTEMPTS = Counter("scheduler_schedule_attempts", "Attempts to schedule a pod.", ["profile", "result"])
ATTEMPT_SECONDS = Histogram(
    "scheduler_scheduling_attempt_duration_seconds",
    "How long an attempt took, binding included.",
    ["profile", "result"],
    buckets=_SECONDS,
)
ALGORITHM_SECONDS = Histogram(
    "scheduler_scheduling_algorithm_duration_seconds", "How long filters and scores took.", buckets=_SECONDS
)
PENDING = Gauge("scheduler_pending_pods", "Pods without a node, by where they wait.", ["queue"])
VICTIMS = Histogram(
    "scheduler_preemption_victims", "Pods evicted for one pod.", buckets=[1, 2, 4, 8, 16, 32, 64]
)
