"""Recording Events: best effort, in the background, with repeats folded into a count."""

import asyncio
from collections import OrderedDict
from dataclasses import dataclass
from typing import NamedTuple

from kubekit.api.core_v1 import Event, ObjectReference
from kubekit.api.resources import EVENTS
from kubekit.apimachinery.clock import REAL_CLOCK, Clock
from kubekit.apimachinery.errors import ApiError, NotFound
from kubekit.apimachinery.klog import get_logger
from kubekit.apimachinery.objects import AnyObject, clone
from kubekit.client.rest import Client

log = get_logger(__name__)

# Room for a burst such as the scheduler's, when it binds a large Deployment faster than we can write.
_MAX_WAITING = 20_000
_MAX_REMEMBERED = 4096
_LONGEST_MESSAGE = 1024
# One object gets a burst of events of a type and reason, and then one in a while.
_BURST = 25
_REFILL_SECONDS = 300


class _Subject(NamedTuple):
    """Events that agree in all of this are one series."""

    reference: tuple[tuple[str, object], ...]
    type: str
    reason: str
    message: str


@dataclass
class _Series:
    event: Event
    stored: bool = False


class EventRecorder:
    """The objects that it is given must carry `kind` and `apiVersion`, as a client's results do.

    Without a client, events are only logged.
    """

    def __init__(
        self, client: Client | None, component: str, host: str = "", clock: Clock = REAL_CLOCK
    ) -> None:
        self._client, self._component, self._host, self._clock = client, component, host, clock
        self._series: OrderedDict[_Subject, _Series] = OrderedDict()
        self._budgets: OrderedDict[_Subject, tuple[float, float]] = OrderedDict()
        self._waiting: dict[_Subject, _Series] = {}
        self._wake = asyncio.Event()
        self._last_stamp = 0

    def normal(self, obj: AnyObject, reason: str, message: str, field_path: str = "") -> None:
        self._record(obj, "Normal", reason, message, field_path)

    def warning(self, obj: AnyObject, reason: str, message: str, field_path: str = "") -> None:
        self._record(obj, "Warning", reason, message, field_path)

    async def run(self) -> None:
        while True:
            await self._clock.wait(self._wake, None)
            while self._waiting:
                series = self._waiting.pop(next(iter(self._waiting)))
                try:
                    await self._write(series)
                except ApiError as error:
                    log.v(2).info("Dropped an event", reason=series.event["reason"], err=str(error))

    def _record(self, obj: AnyObject, event_type: str, reason: str, message: str, field_path: str) -> None:
        reference = _reference(obj, field_path)
        subject = _Subject(tuple(reference.items()), event_type, reason, message[:_LONGEST_MESSAGE])
        log.v(3).info("Event", kind=obj["kind"], name=reference["name"], reason=reason, message=message)
        series = self._series.pop(subject, None) or _Series(self._first_event(reference, subject))
        self._series[subject] = series
        series.event["count"] += 1
        series.event["lastTimestamp"] = self._clock.timestamp()
        if (
            self._client
            and len(self._waiting) < _MAX_WAITING
            and self._within_budget(subject._replace(message=""))
        ):
            self._waiting[subject] = series
            self._wake.set()
        for memory in self._series, self._budgets:
            if len(memory) > _MAX_REMEMBERED:
                memory.popitem(last=False)

    def _within_budget(self, subject: _Subject) -> bool:
        now = self._clock.monotonic()
        tokens, since = self._budgets.pop(subject, (_BURST, now))
        tokens = min(_BURST, tokens + (now - since) / _REFILL_SECONDS)
        self._budgets[subject] = (tokens - 1 if tokens >= 1 else tokens), now
        return tokens >= 1

    def _first_event(self, reference: ObjectReference, subject: _Subject) -> Event:
        self._last_stamp = max(self._last_stamp + 1, int(self._clock.now() * 1e9))
        name = f"{reference['name'][:230].replace(':', '-').rstrip('-.')}.{self._last_stamp:x}"
        return {
            "metadata": {"name": name, "namespace": reference.get("namespace", "default")},
            "involvedObject": reference,
            "type": subject.type,
            "reason": subject.reason,
            "message": subject.message,
            "source": {"component": self._component, "host": self._host},
            "reportingComponent": self._component,
            "reportingInstance": self._host,
            "firstTimestamp": self._clock.timestamp(),
            "count": 0,
        }

    async def _write(self, series: _Series) -> None:
        assert self._client
        event = clone(series.event)
        if series.stored:
            change = {"count": event["count"], "lastTimestamp": event["lastTimestamp"]}
            try:
                await self._client.patch(
                    EVENTS, event["metadata"]["namespace"], event["metadata"]["name"], change
                )
            except NotFound:  # it has expired
                series.stored = False
        if not series.stored:
            await self._client.create(EVENTS, event)
            series.stored = True


def _reference(obj: AnyObject, field_path: str) -> ObjectReference:
    metadata = obj["metadata"]
    reference: ObjectReference = {
        "apiVersion": obj["apiVersion"],
        "kind": obj["kind"],
        "name": metadata["name"],
    }
    if "namespace" in metadata:
        reference["namespace"] = metadata["namespace"]
    if "uid" in metadata:
        reference["uid"] = metadata["uid"]
    if field_path:
        reference["fieldPath"] = field_path
    return reference
