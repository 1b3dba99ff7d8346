"""The entries of `metadata.managedFields`, and how an update or an apply changes them."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import orjson

from kubekit.api.schema import Schema
from kubekit.apimachinery.errors import Conflict
from kubekit.apimachinery.objects import Object, annotations_of
from kubekit.apimachinery.ownership.field_set import (
    FieldSet,
    difference,
    intersection,
    is_well_formed,
    paths,
    union,
)
from kubekit.apimachinery.ownership.structure import compare, merge, prune, stated_fields

OWNABLE_METADATA = ("labels", "annotations", "finalizers", "ownerReferences", "generateName")
_MAX_UPDATERS = 10
_MAX_CONFLICTS_SHOWN = 1000
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


class Manager(NamedTuple):
    name: str
    operation: str  # "Apply" or "Update"
    api_version: str
    subresource: str = ""

    def wrote(self, entry: Object) -> bool:
        return (
            entry.get("manager", "") == self.name
            and entry["operation"] == self.operation
            and entry.get("subresource", "") == self.subresource
            and (self.operation == "Apply" or entry["apiVersion"] == self.api_version)
        )

    def entry(self, fields: FieldSet, now: str) -> Object:
        entry = {
            "manager": self.name,
            "operation": self.operation,
            "apiVersion": self.api_version,
            "time": now,
            "fieldsType": "FieldsV1",
            "fieldsV1": fields,
        }
        return entry | {"subresource": self.subresource} if self.subresource else entry


class View(NamedTuple):
    """A change as another version of the kind sees it."""

    schema: Schema
    old: Object
    new: Object


# By apiVersion. The fields of an entry in one of these versions are compared in that version.
Views = Mapping[str, View]


class _Change(NamedTuple):
    changed: FieldSet
    removed: FieldSet


@dataclass(slots=True)
class Ownership:
    """One manager's write."""

    schema: Schema
    manager: Manager
    now: str
    # Fields that this write cannot change: top-level ones such as `status`, or such as `metadata.labels`.
    ignored: Sequence[str] = ()
    # An apply has one configuration, however often it is tried.
    _claimed: FieldSet | None = None

    def record_update(self, old: Object, new: Object, views: Views | None = None) -> None:
        """Gives the manager every field that differs, in `new`. `old` is a blank object for a creation."""
        entries = self._starting_entries(old, new)
        if entries or "uid" not in old["metadata"]:  # tracking that was switched off stays off
            entries = self._after_update(entries, old, new, views or {})
        _set_entries(new, entries)

    def merged(self, live: Object, config: Object, entries: list[Object]) -> Object:
        """The first half of an apply: the live object with the configuration, less what the manager has given up.

        `entries` are the live object's, all in this write's version. Raises PatchError.
        """
        stated = self._stated(config)
        merged: Object = merge(self.schema, live, config)
        others = [entry["fieldsV1"] for entry in entries if not self.manager.wrote(entry)]
        for previous in filter(self.manager.wrote, entries):
            if previous["fieldsV1"] == stated:  # as nearly always, it has given nothing up
                continue
            owned: FieldSet = {"f:metadata": {}} | reduce(union, others, stated)
            merged = prune(self.schema, merged, previous["fieldsV1"], owned)
        return merged

    def record_apply(
        self,
        live: Object,
        blank: Object,
        config: Object,
        merged: Object,
        new: Object,
        force: bool,
        views: Views,
    ) -> None:
        """The second half: gives the manager what the configuration states, in `new`. Raises Conflict."""
        entries = live["metadata"].get("managedFields", [])
        if not entries and live is not blank:
            first = Manager("before-first-apply", "Update", self.manager.api_version)
            entries = Ownership(self.schema, first, self.now)._after_update([], blank, live, {})
        others = [entry for entry in entries if not self.manager.wrote(entry)]
        stated = self._stated(config)
        changed, removed = self._change(View(self.schema, live, new))
        if others:  # before defaults, so an atomic list that leaves them out is another list
            changed = self._change(View(self.schema, live, merged)).changed
        own = _Change(intersection(changed, stated), removed)
        elsewhere = {version: self._change(view) for version, view in views.items()}
        if not force:
            contested = own._replace(changed=difference(own.changed, self._applied_by_client(live)))
            _refuse_conflicts(others, contested, elsewhere)
        entry = self.manager.entry(stated, self.now)
        if merged == live and len(others) == len(entries):  # it has only joined the owners
            del entry["time"]
        entries = _without(others, own, elsewhere)
        _set_entries(new, [*entries, entry] if stated else entries)
        if self.manager.name == "kubectl" and _LAST_APPLIED in annotations_of(new):
            new["metadata"]["annotations"][_LAST_APPLIED] = _as_last_applied(config)

    def _stated(self, config: Object) -> FieldSet:
        if self._claimed is None:
            self._claimed = stated_fields(self.schema, self._ownable(config))
            if not self._claimed.get("f:metadata"):
                self._claimed.pop("f:metadata", None)
        return self._claimed

    def _change(self, view: View) -> _Change:
        return _Change(*compare(view.schema, self._ownable(view.old), self._ownable(view.new)))

    def _applied_by_client(self, live: Object) -> FieldSet:
        """What kubectl may take over from its own client-side apply: the fields that still are as it left them."""
        if self.manager.name != "kubectl" or _LAST_APPLIED not in annotations_of(live):
            return {}
        try:
            last = self._ownable(orjson.loads(annotations_of(live)[_LAST_APPLIED]))
            return difference(
                stated_fields(self.schema, last), union(*compare(self.schema, last, self._ownable(live)))
            )
        except (ValueError, AttributeError, TypeError, RecursionError):  # anyone can write an annotation
            return {}

    def _starting_entries(self, old: Object, new: Object) -> list[Object]:
        """A client may rewrite the entries, or clear them by sending a single empty one."""
        stored: list[Object] = old["metadata"].get("managedFields", [])
        sent: list[Object] = new["metadata"].get("managedFields", stored)
        if self.manager.subresource or sent == stored:
            return stored
        return [] if sent == [{}] else sent if all(map(_is_usable, sent)) else stored

    def _after_update(self, entries: list[Object], old: Object, new: Object, views: Views) -> list[Object]:
        change = self._change(View(self.schema, old, new))
        elsewhere = {version: self._change(view) for version, view in views.items()}
        if not change.changed:
            return _without(entries, change, elsewhere)
        own = next((entry["fieldsV1"] for entry in entries if self.manager.wrote(entry)), None)
        others = _without((entry for entry in entries if not self.manager.wrote(entry)), change, elsewhere)
        owned = union(difference(own, change.removed), change.changed) if own else change.changed
        return [*_capped(others), self.manager.entry(owned, self.now)]

    def _ownable(self, obj: Object) -> Object:
        return ownable(obj, self.ignored)


def ownable(obj: Object, ignored: Sequence[str] = ()) -> Object:
    """The part of an object that managers can own."""
    meta = obj.get("metadata") or {}
    names = [name for name in OWNABLE_METADATA if name in meta and f"metadata.{name}" not in ignored]
    part = obj | {"metadata": {name: meta[name] for name in names} or None}
    for name in "kind", "apiVersion", *ignored:
        part.pop(name, None)
    return part


def differs_only_in_times(new: Object, old: Object) -> bool:
    """Whether a write would change nothing but when its manager last wrote."""

    def timeless(obj: Object) -> Object:
        entries = [entry | {"time": ""} for entry in obj["metadata"].get("managedFields", ())]
        return {**obj["metadata"], "managedFields": sorted(entries, key=_rank)}

    if new | {"metadata": None} != old | {"metadata": None} or timeless(new) != timeless(old):
        return False
    # To Python, true is 1. In a field that has no schema, one can become the other.
    return _content_as_json(new) == _content_as_json(old)


def _content_as_json(obj: Object) -> bytes:
    return orjson.dumps(obj | {"metadata": None}, option=orjson.OPT_SORT_KEYS)


def _is_usable(entry: Object) -> bool:
    described = entry.get("operation") in ("Apply", "Update") and "apiVersion" in entry
    return described and entry.get("fieldsType") == "FieldsV1" and is_well_formed(entry.get("fieldsV1"))


def _without(entries: Iterable[Object], change: _Change, elsewhere: Mapping[str, _Change]) -> list[Object]:
    """A manager loses a field that someone else has changed or removed."""
    kept = []
    for entry in entries:
        fields = entry["fieldsV1"]
        for lost in elsewhere.get(entry["apiVersion"], change):
            fields = difference(fields, lost) if lost else fields
        if fields:
            kept.append(entry | {"fieldsV1": fields})
    return kept


def _capped(entries: list[Object]) -> list[Object]:
    """Makes room for one more updater by folding the oldest into one."""
    updates = sorted((entry for entry in entries if entry["operation"] == "Update"), key=_rank)
    if len(updates) < _MAX_UPDATERS:
        return entries
    oldest = updates[: 2 - _MAX_UPDATERS]
    recent = updates[2 - _MAX_UPDATERS :]
    fields = reduce(union, (entry["fieldsV1"] for entry in oldest))
    ancient = oldest[-1] | {"manager": "ancient-changes", "fieldsV1": fields}
    ancient.pop("subresource", None)
    applies = [entry for entry in entries if entry["operation"] == "Apply"]
    return [*applies, ancient, *recent]


def _rank(entry: Object) -> list[str]:
    return [entry.get(name, "") for name in ("operation", "time", "manager", "apiVersion", "subresource")]


def _set_entries(obj: Object, entries: list[Object]) -> None:
    obj["metadata"].pop("managedFields", None)
    if entries:
        obj["metadata"]["managedFields"] = sorted(entries, key=_rank) if len(entries) > 1 else entries


def _as_last_applied(config: Object) -> str:
    annotations = {key: value for key, value in annotations_of(config).items() if key != _LAST_APPLIED}
    recorded = config | {"metadata": config["metadata"] | {"annotations": annotations}}
    return orjson.dumps(recorded, option=orjson.OPT_SORT_KEYS | orjson.OPT_APPEND_NEWLINE).decode()


def _refuse_conflicts(others: list[Object], change: _Change, elsewhere: Mapping[str, _Change]) -> None:
    overlaps = []
    for entry in others:
        taken = elsewhere.get(entry["apiVersion"], change).changed
        overlaps.append((_describe(entry), list(paths(intersection(taken, entry["fieldsV1"])))))
    conflicts = sorted((owner, fields) for owner, fields in overlaps if fields)
    count = sum(len(fields) for _, fields in conflicts)
    conflicts = [(owner, fields[:_MAX_CONFLICTS_SHOWN]) for owner, fields in conflicts]
    causes = [
        {"reason": "FieldManagerConflict", "message": f"conflict with {owner}", "field": path}
        for owner, fields in conflicts
        for path in fields
    ]
    if len(causes) == 1:
        raise Conflict(
            f"Apply failed with 1 conflict: {causes[0]['message']}: {causes[0]['field']}", causes=causes
        )
    if causes:
        listing = "\n".join("\n- ".join([f"conflicts with {owner}:", *fields]) for owner, fields in conflicts)
        raise Conflict(f"Apply failed with {count} conflicts: {listing}", causes=causes)


def _describe(entry: Object) -> str:
    text = json.dumps(entry.get("manager", ""))
    if "subresource" in entry:
        text += f" with subresource {json.dumps(entry['subresource'])}"
    return f"{text} using {entry['apiVersion']}" if entry["operation"] == "Update" else text
