"""Events. Both APIs show the same stored objects, which are deleted some time after their last change."""

import contextlib
import dataclasses
from collections.abc import Mapping
from typing import Any, cast

from kubekit.api import events_v1
from kubekit.api.core_v1 import Event
from kubekit.api.resource import Resource
from kubekit.api.resources import EVENTS, EVENTS_V1_EVENTS
from kubekit.apimachinery import alarms, clock, names
from kubekit.apimachinery.field_errors import Errors, FieldError, invalid
from kubekit.apimachinery.objects import MAX_INT32, Object
from kubekit.apimachinery.tasks import every
from kubekit.apimachinery.times import parse_time
from kubekit.apiserver.endpoints.tables import NAME, age_of, text_column
from kubekit.apiserver.registry.strategy import (
    Column,
    Conversion,
    Convert,
    Strategy,
    immutable_paths,
    selectable_paths,
)
from kubekit.apiserver.storage.cache import Cache
from kubekit.apiserver.storage.entry import Entry, Key
from kubekit.apiserver.storage.mirror import collection_name
from kubekit.apiserver.storage.store import Stale
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies
from kubeling.validation.common import at_most_bytes, between, fields, holds, needs, one_of

_COLLECTION = collection_name("", EVENTS.plural)
_CORE_NAMES = {
    "regarding": "involvedObject",
    "note": "message",
    "reportingController": "reportingComponent",
    "deprecatedSource": "source",
    "deprecatedFirstTimestamp": "firstTimestamp",
    "deprecatedLastTimestamp": "lastTimestamp",
    "deprecatedCount": "count",
}
_SUBJECT_FIELDS = ("kind", "namespace", "name", "uid", "apiVersion", "resourceVersion", "fieldPath")
_check_lengths = fields(
    reportingInstance=at_most_bytes(128),
    action=at_most_bytes(128),
    reason=at_most_bytes(128),
    message=at_most_bytes(1024),
)


def _check_event(event: Event, _: str) -> Errors:
    """An event with an `eventTime` is of the newer sort, and must say more."""
    about = event["involvedObject"].get("namespace")
    own = event["metadata"].get("namespace")
    if not event.get("eventTime"):
        if (about or "default") != own:
            yield invalid("involvedObject.namespace", about or "", "does not match event.namespace")
        return
    if not about and own not in ("default", "kube-system"):
        yield invalid("involvedObject.namespace", "", "does not match event.namespace")
    yield from holds(names.qualified_name, event["reportingComponent"], "reportingComponent")
    yield from needs(event, "", "reportingInstance", "action", "reason")
    yield from _check_lengths(event, "")


def _validate_new_event(event: events_v1.Event) -> Errors:
    """events.k8s.io asks more of an event than the core API does."""
    yield from needs(event, "", "eventTime")
    yield from one_of(event.get("type", ""), "type", "Normal", "Warning")
    for name in "deprecatedFirstTimestamp", "deprecatedLastTimestamp", "deprecatedCount", "deprecatedSource":
        if event.get(name):
            yield invalid(_CORE_NAMES[name], "", "needs to be unset")


def _check_new_event(event: events_v1.Event, path: str) -> Errors:
    as_stored = {"reportingComponent": ""} | _renamed(dict(event), _CORE_NAMES)
    yield from map(_in_new_names, _check_event(cast(Event, as_stored), path))
    if series := event.get("series"):
        yield from holds(between(2, MAX_INT32), series["count"], "series.count")
        yield from needs(series, "series", "lastObservedTime")


def _validate_event_update(new: Object, old: Object) -> Errors:
    fixed = immutable_paths(
        *_CORE_NAMES.values(), "reason", "type", "eventTime", "action", "related", "reportingInstance"
    )
    yield from map(_in_new_names, fixed(_renamed(new, _CORE_NAMES), _renamed(old, _CORE_NAMES)))


def _in_new_names(fault: FieldError) -> FieldError:
    """Only this field is blamed under its name in events.k8s.io."""
    return fault._replace(path=fault.path.replace("reportingComponent", "reportingController"))


class _Expiry:
    def __init__(self, cache: Cache, ttl: float) -> None:
        self._cache = cache
        self._ttl = ttl
        self._written: dict[Key, tuple[float, Entry]] = {}
        self._starting = True
        cache.collection(_COLLECTION).listen(self._note)
        self._starting = False

    def _note(self, old: Entry | None, new: Entry | None) -> None:
        if new:
            now = clock.now()
            # Of what was written before we started, only the event itself can tell the age.
            self._written[new.key] = (
                min(now, _last_change(cast(Event, new.decode()))) if self._starting else now,
                new,
            )
        elif old:
            del self._written[old.key]

    async def sweep(self) -> None:
        horizon = clock.now() - self._ttl
        for entry in [entry for written, entry in self._written.values() if written < horizon]:
            with contextlib.suppress(Stale):
                await self._cache.store.delete(entry)


def _last_change(event: Event) -> float:
    return max(
        parse_time(time) for time in (event["metadata"]["creationTimestamp"], _last_seen(event)) if time
    )


def _first_seen(event: Event) -> str | None:
    return event.get("firstTimestamp") or event.get("eventTime")


def _last_seen(event: Event) -> str | None:
    return event.get("series", {}).get("lastObservedTime") or event.get("lastTimestamp") or _first_seen(event)


def _count(event: Event) -> int:
    return event.get("series", {}).get("count") or event.get("count", 1)


def _subject(event: Event) -> str:
    subject = event["involvedObject"]
    return "/".join(filter(None, [subject.get("kind", "").lower(), subject.get("name")]))


def _component(event: Event) -> str:
    return str(event["source"].get("component") or event.get("reportingComponent", ""))


def _source(event: Event) -> str:
    return ", ".join(
        filter(None, [_component(event), event["source"].get("host") or event.get("reportingInstance")])
    )


_COLUMNS = [
    Column("Last Seen", lambda event: age_of(_last_seen(event))),
    text_column("Type", "type"),
    text_column("Reason", "reason"),
    Column("Object", _subject),
    text_column("Subobject", "involvedObject.fieldPath", wide=True),
    Column("Source", _source, wide=True),
    Column("Message", lambda event: event.get("message", "").strip()),
    Column("First Seen", lambda event: age_of(_first_seen(event)), wide=True),
    Column("Count", _count, wide=True),
    dataclasses.replace(NAME, wide=True),
]


def _renamed(event: Object, new_names: Mapping[str, str]) -> Object:
    return {new_names.get(name, name): value for name, value in event.items()}


def _column_of_new_api(column: Column) -> Column:
    return dataclasses.replace(column, cell=lambda event: column.cell(_renamed(event, _CORE_NAMES)))


def _strategies(plane: ControlPlane) -> Strategies:
    ttl = plane.settings.event_ttl
    expiry = _Expiry(plane.api.cache, ttl)
    plane.jobs.append(lambda: every(min(ttl / 10, 60), expiry.sweep, alarms.sleep))

    def converter(resource: Resource[Any], new_names: Mapping[str, str]) -> Convert:
        async def convert(events: list[Object]) -> list[Object]:
            return [plane.api.kind_of(resource).normalized(_renamed(event, new_names)) for event in events]

        return convert

    subject = {f"regarding.{name}": f"involvedObject.{name}" for name in _SUBJECT_FIELDS}
    return {
        EVENTS: Strategy(
            check_name=names.path_segment,
            rechecks_prefix=False,
            create_on_update=True,
            selectable={
                "source": _component,
                **selectable_paths("reason", "type", "reportingComponent", *subject.values()),
            },
            columns=_COLUMNS,
        ),
        EVENTS_V1_EVENTS: Strategy(
            rechecks_prefix=False,
            validate_creation=_validate_new_event,
            validate_update=_validate_event_update,
            create_on_update=True,
            columns=[_column_of_new_api(column) for column in _COLUMNS],
            conversion=Conversion(
                _COLLECTION,
                to_storage=converter(EVENTS, _CORE_NAMES),
                from_storage=converter(EVENTS_V1_EVENTS, {core: new for new, core in _CORE_NAMES.items()}),
                field_names={
                    **subject,
                    "reportingController": "reportingComponent",
                    "reason": "reason",
                    "type": "type",
                },
            ),
        ),
    }


RULES = KindRules(_strategies, checks={"core.v1.Event": _check_event, "events.v1.Event": _check_new_event})
