"""Recording Events: best effort, in the background, with repeats folded into a count."""

import asyncio
import itertools
from collections import OrderedDict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, cast

from kubekit.api.core_v1 import Event, ObjectReference
from kubekit.api.resources import EVENTS
from kubekit.apimachinery import alarms, clock
from kubekit.apimachinery.errors import ApiError, NotFound
from kubekit.apimachinery.klog import get_logger
from kubekit.apimachinery.objects import AnyObject
from kubekit.apimachinery.tasks import unwrapped_group
from kubekit.apimachinery.times import format_micro_time, format_time
from kubekit.client.rest import Client

log = get_logger(__name__)

# Room for a burst such as the scheduler's, when it binds a large Deployment faster than we can write.
_MAX_WAITING = 20_000
# One at a time keeps their order. A backlog is written several at once, which costs etcd fewer syncs.
_WAITING_PER_WRITE = 16
_MAX_WRITES = 32
_MAX_REMEMBERED = 4096
# As long as a server keeps an Event, unless it is told otherwise.
_REMEMBERED_SECONDS = 3600
_LONGEST_MESSAGE = 1024
_LONGEST_INSTANCE = 128
# One object gets a burst of events of a type and reason, and then one in a while.
_BURST = 25
_REFILL_SECONDS = 300


class _Subject(NamedTuple):
    """Events that agree in all of this are one series."""

    reference: tuple[tuple[str, object], ...]
    type: str
    reason: str
    message: str
    related: tuple[tuple[str, object], ...] = ()


@dataclass(slots=True)
class _Series:
    """Small, and filed under its subject's hash alone, since most are of objects that are long gone."""

    first_nanoseconds: int
    last: float = 0
    count: int = 0
    stored: bool = False


class EventRecorder:
    """The objects that it is given must carry `kind` and `apiVersion`, as a client's results do.

    Without a client, events are only logged.
    """

    def __init__(self, client: Client | None, component: str, host: str = "") -> None:
        self._client = client
        self._component = component
        self._host = host
        self._series: OrderedDict[int, _Series] = OrderedDict()
        # When each budget will be whole again.
        self._budgets: OrderedDict[int, float] = OrderedDict()
        self._waiting: OrderedDict[_Subject, _Series] = OrderedDict()
        self._being_written: set[_Subject] = set()
        self._wake = asyncio.Event()
        self._last_stamp = 0

    def normal(self, obj: AnyObject, reason: str, message: str, field_path: str = "") -> None:
        self._record(obj, "Normal", reason, message, field_path)

    def warning(self, obj: AnyObject, reason: str, message: str, field_path: str = "") -> None:
        self._record(obj, "Warning", reason, message, field_path)

    async def run(self) -> None:
        async with unwrapped_group() as writes:
            while True:
                await clock.wait(self._wake, None)
                at_once = min(1 + len(self._waiting) // _WAITING_PER_WRITE, _MAX_WRITES)
                # A repeat waits for the write before it, which says whether there is an Event to patch.
                free = (subject for subject in self._waiting if subject not in self._being_written)
                for subject in list(itertools.islice(free, max(at_once - len(self._being_written), 0))):
                    self._being_written.add(subject)
                    writes.create_task(self._try(subject, self._waiting.pop(subject)))

    async def _try(self, subject: _Subject, series: _Series) -> None:
        assert self._client
        try:
            async with self._client.turns.to_write_an_event(can_wait=len(self._waiting) < _MAX_WAITING // 2):
                await self._write(subject, series)
        except ApiError as error:
            log.v(2).info("Dropped an event", reason=subject.reason, err=str(error))
        finally:
            self._being_written.remove(subject)
            self._wake.set()

    def _record(
        self,
        obj: AnyObject,
        event_type: str,
        reason: str,
        message: str,
        field_path: str,
        related: AnyObject | None = None,
    ) -> None:
        reference = _reference(obj, field_path)
        other = _reference(related, "") if related else {}
        # The limit is in bytes.
        shortened = message.encode(errors="replace")[:_LONGEST_MESSAGE].decode(errors="ignore")
        subject = _Subject(tuple(reference.items()), event_type, reason, shortened, tuple(other.items()))
        log.v(3).info("Event", kind=obj["kind"], name=reference["name"], reason=reason, message=message)
        self._forget_the_old()
        series = self._series.pop(hash(subject), None) or self._new_series()
        self._series[hash(subject)] = series
        series.count = series.count + 1
        series.last = clock.now()
        if (
            self._client
            and len(self._waiting) < _MAX_WAITING
            and self._within_budget(hash(subject._replace(message="")))
        ):
            self._waiting[subject] = series
            self._wake.set()

    def _forget_the_old(self) -> None:
        series = self._series
        budgets = self._budgets
        expired = clock.now() - _REMEMBERED_SECONDS
        while series and (len(series) > _MAX_REMEMBERED or next(iter(series.values())).last < expired):
            series.popitem(last=False)
        now = alarms.elapsed()
        while budgets and (len(budgets) > _MAX_REMEMBERED or next(iter(budgets.values())) <= now):
            budgets.popitem(last=False)

    def _within_budget(self, key: int) -> bool:
        now = alarms.elapsed()
        whole_at = max(now, self._budgets.pop(key, now))
        allowed = round(whole_at - now) <= (_BURST - 1) * _REFILL_SECONDS
        self._budgets[key] = whole_at + _REFILL_SECONDS if allowed else whole_at
        return allowed

    def _new_series(self) -> _Series:
        self._last_stamp = max(self._last_stamp + 1, int(clock.now() * 1e9))
        return _Series(self._last_stamp)

    def _event_of(self, subject: _Subject, series: _Series) -> Event:
        reference = cast(ObjectReference, dict(subject.reference))
        name = f"{reference['name'][:230].replace(':', '-').rstrip('-.')}.{series.first_nanoseconds:x}"
        return {
            "metadata": {"name": name, "namespace": reference.get("namespace", "default")},
            "involvedObject": reference,
            "type": subject.type,
            "reason": subject.reason,
            "message": subject.message,
            "reportingComponent": self._component,
            **self._origin(subject, series),
            **self._repeats(series),
        }

    def _origin(self, subject: _Subject, series: _Series) -> Event:
        """The fields that say who first saw it, and when."""
        return {
            "source": {"component": self._component, "host": self._host},
            "reportingInstance": self._host,
            "firstTimestamp": format_time(series.first_nanoseconds // 10**9),
        }

    def _repeats(self, series: _Series) -> Event:
        """The fields that change with each repeat."""
        return {"lastTimestamp": format_time(series.last), "count": series.count}

    async def _write(self, subject: _Subject, series: _Series) -> None:
        assert self._client
        event = self._event_of(subject, series)
        if series.stored:
            change = self._repeats(series)
            try:
                await self._client.patch(
                    EVENTS, event["metadata"]["namespace"], event["metadata"]["name"], change
                )
            except NotFound:  # it has expired
                series.stored = False
        if not series.stored:
            await self._client.create(EVENTS, event)
            series.stored = True


class ActionRecorder(EventRecorder):
    """Records events in the form of events.k8s.io: with an `eventTime`, an `action`, and a `series` for repeats.

    Both APIs show the same stored events. It writes through the core one, which spares the server a conversion.
    """

    def __init__(self, client: Client, component: str, host: str, actions: Mapping[str, str]) -> None:
        """`actions` says for each reason what was being done."""
        super().__init__(client, component, host)
        self._actions = actions

    def caused_by(self, cause: AnyObject, obj: AnyObject, reason: str, message: str) -> None:
        """A normal event that also names a second object."""
        self._record(obj, "Normal", reason, message, "", cause)

    def _origin(self, subject: _Subject, series: _Series) -> Event:
        origin: Event = {
            "reportingInstance": f"{self._component}-{self._host}"[:_LONGEST_INSTANCE],
            "eventTime": format_micro_time(series.first_nanoseconds / 1e9),
            "action": self._actions[subject.reason],
        }
        if subject.related:
            origin["related"] = cast(ObjectReference, dict(subject.related))
        return origin

    def _repeats(self, series: _Series) -> Event:
        if series.count == 1:
            return {}
        return {"series": {"count": series.count, "lastObservedTime": format_micro_time(series.last)}}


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
