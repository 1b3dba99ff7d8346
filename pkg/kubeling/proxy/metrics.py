"""What `/metrics` tells about the writing of rules, under the names that upstream's dashboards and alerts use."""

import contextlib

from prometheus_client import Counter, Gauge, Histogram

from kubekit.api.discovery_v1 import EndpointSlice
from kubekit.apimachinery import clock
from kubekit.apimachinery.objects import annotations_of
from kubekit.apimachinery.times import parse_time

_TRIGGER_TIME = "endpoints.kubernetes.io/last-change-trigger-time"
# While the rules cannot be written, changes pile up. Only so many are timed.
_MOST_TIMED = 10_000
# From a millisecond to 16 s, each twice the last.
_SYNC_BUCKETS = [0.001 * 2**power for power in range(15)]
_PROGRAMMING_BUCKETS = [0.25, 0.5, 1, 2, 3, 5, 10, 20, 30, 60, 120, 300]


def _histogram(name: str, text: str, buckets: list[float]) -> Histogram:
    return Histogram(f"kubeproxy_{name}", text, ["ip_family"], buckets=buckets).labels("IPv4")


def _moment(name: str, text: str) -> Gauge:
    return Gauge(f"kubeproxy_sync_proxy_rules_{name}", text, ["ip_family"]).labels("IPv4")


_ANY_WRITE = _histogram("sync_proxy_rules_duration_seconds", "How long writing rules took.", _SYNC_BUCKETS)
_FULL_WRITE = _histogram("sync_full_proxy_rules_duration_seconds", "The same, for all rules.", _SYNC_BUCKETS)
_PARTIAL_WRITE = _histogram("sync_partial_proxy_rules_duration_seconds", "The same, for some.", _SYNC_BUCKETS)
_PROGRAMMING = _histogram(
    "network_programming_duration_seconds",
    "From the change of a pod or Service until the rules follow it.",
    _PROGRAMMING_BUCKETS,
)
_LAST_WRITTEN = _moment("last_timestamp_seconds", "When the rules were last written.")
_LAST_QUEUED = _moment("last_queued_timestamp_seconds", "When something last called for that.")
_SERVICE_CHANGES = Counter("kubeproxy_sync_proxy_rules_service_changes", "Changes of Services.")
_SLICE_CHANGES = Counter("kubeproxy_sync_proxy_rules_endpoint_changes", "Changes of EndpointSlices.")


class SyncMetrics:
    def __init__(self) -> None:
        self._started = clock.now()
        # When each change happened that the rules do not follow yet. The first so many are being written.
        self._triggers: list[float] = []
        self._in_this_write = 0

    def queued(self) -> None:
        _LAST_QUEUED.set(clock.now())

    def service_changed(self) -> None:
        _SERVICE_CHANGES.inc()

    def slice_changed(self, old: EndpointSlice | None, new: EndpointSlice | None) -> None:
        _SLICE_CHANGES.inc()
        trigger = _trigger_time(new)
        # What happened before our start would measure how long we were away.
        is_news = trigger > self._started and trigger != _trigger_time(old)
        if is_news and len(self._triggers) < _MOST_TIMED:
            self._triggers.append(trigger)

    def write_begins(self) -> None:
        self._in_this_write = len(self._triggers)

    def written(self, seconds: float, everything: bool) -> None:
        now = clock.now()
        _LAST_WRITTEN.set(now)
        _ANY_WRITE.observe(seconds)
        (_FULL_WRITE if everything else _PARTIAL_WRITE).observe(seconds)
        for trigger in self._triggers[: self._in_this_write]:
            _PROGRAMMING.observe(max(0, now - trigger))
        del self._triggers[: self._in_this_write]


def _trigger_time(part: EndpointSlice | None) -> float:
    """The slice's controller notes in it when the cause of its last change happened. 0 if it has not."""
    if part and (text := annotations_of(part).get(_TRIGGER_TIME)):
        with contextlib.suppress(ValueError):
            return parse_time(text)
    return 0
