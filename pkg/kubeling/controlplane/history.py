"""`GET OBJECT?view=history`: an object's recent versions, with when and by whom.

They are the versions that the watch cache keeps anyway, so a write stores nothing more for them. Most writes are
programs' reports of status, and a rollout makes hundreds. So wherever something must go, what people did goes last.
"""

from collections.abc import Sequence

import orjson
from starlette.types import ASGIApp

from kubekit.api.resources import NAMESPACES, SECRETS
from kubekit.apimachinery import clock
from kubekit.apimachinery.costly import HEAVY, compute
from kubekit.apimachinery.errors import NotFound
from kubekit.apimachinery.objects import Object, dig
from kubekit.apimachinery.times import format_micro_time, parse_time
from kubekit.apiserver.registry.api import Api
from kubekit.apiserver.request import Request
from kubekit.apiserver.responses import json_response
from kubekit.apiserver.storage.entry import Entry
from kubekit.apiserver.storage.watcher import Transition

MAX_CHANGES = 100
_PROGRAMS = ("system:", "kubeling:")
_ACCOUNTS = "system:serviceaccount:"
# These change with every write.
_BOOKKEEPING = ("resourceVersion", "managedFields")


async def serve_history(api: Api, ttl: float, request: Request) -> ASGIApp:
    target = request.target
    kind = api.kinds[target.group, target.version, target.resource]
    key = kind.key(target.namespace, target.name)
    current = await api.cache.read(key)
    remembered = api.cache.collection(key.collection).changes_of(key)
    since = max(clock.now() - ttl, _birth_of_namespace(api, key.namespace))
    changes = await compute(HEAVY, recent, remembered, since)
    if not changes and not current:
        raise NotFound.of(kind.resource, target.name)
    before = changes[0].old if changes else current
    versions = [before, *(entry for change in changes for entry in (change.old, change.new))]
    entries = list(dict.fromkeys(filter(None, versions)))
    objects = dict(zip(entries, await kind.objects_of(entries), strict=True))
    if kind.resource == SECRETS:
        hide_values(list(objects.values()))
    described = []
    shown = before
    for change in changes:
        description = {
            "type": "DELETED" if not change.new else "MODIFIED" if change.old else "ADDED",
            "time": format_micro_time(change.time),
            "user": _user_of(change),
            "resourceVersion": str(change.version),
            "object": objects[change.new] if change.new else None,
        }
        # After a gap, the last object shown would lay other people's changes at this user's door.
        if change.old is not shown:
            description["previous"] = objects[change.old] if change.old else None
        described.append(description)
        shown = change.new
    start = {"user": before.writer, "object": objects[before]} if before else None
    encoded = await compute(HEAVY, lambda: [orjson.Fragment(orjson.dumps(change)) for change in described])
    return json_response({"kind": "History", "before": start, "changes": encoded})


def recent(changes: Sequence[Transition], since: float) -> list[Transition]:
    """As many as fit: first people's edits, then programs' edits, then status, and of each the newest."""

    def worth(change: Transition) -> tuple[bool, bool, int]:
        edit = _is_edit(change)
        return edit, edit and _is_person(_user_of(change)), change.version

    young = [change for change in changes if change.time >= since]
    if len(young) <= MAX_CHANGES:
        return young
    return sorted(sorted(young, key=worth)[-MAX_CHANGES:], key=lambda change: change.version)


def is_edit_by_person(change: Transition) -> bool:
    """The cache keeps these for longer. The cheap question comes first, since this is asked of every write."""
    return _is_person(_user_of(change)) and _is_edit(change)


def _user_of(change: Transition) -> str:
    return change.new.writer if change.new else change.deleter


def _is_person(user: str) -> bool:
    """Or a tool of theirs: anyone but the cluster's own programs."""
    if user.startswith(_ACCOUNTS):
        return not user.startswith(f"{_ACCOUNTS}kube-system:")
    return not user.startswith(_PROGRAMS)


def _is_edit(change: Transition) -> bool:
    """Whether it changed more than the status."""
    if not change.old or not change.new:
        return True
    return _without_status(change.old) != _without_status(change.new)


def _without_status(entry: Entry) -> Object:
    obj = entry.decode()
    obj.pop("status", None)
    for field in _BOOKKEEPING:
        obj["metadata"].pop(field, None)
    return obj


def hide_values(versions: Sequence[Object]) -> None:
    """Numbers each key's values in turn, so that a diff shows which changed. `kubectl apply` and other
    tools copy a Secret's values into its annotations, so those go too.
    """
    for path in ("data",), ("metadata", "annotations"):
        seen: dict[str, tuple[str, int]] = {}
        for secret in versions:
            values = dig(secret, *path, default={})
            for name, value in values.items():
                last, number = seen.get(name, (None, 0))
                seen[name] = value, number + (value != last)
                values[name] = f"(hidden value {seen[name][1]})"


def _birth_of_namespace(api: Api, name: str) -> float:
    """Whoever has rights in a namespace has none in an earlier one of the same name."""
    key = api.kind_of(NAMESPACES).key("", name)
    namespaces = api.cache.collection(key.collection)
    if births := [change.time for change in namespaces.changes_of(key) if not change.old]:
        return births[-1]
    entry = namespaces.get("", name)
    return parse_time(entry.decode()["metadata"]["creationTimestamp"]) if entry else 0
