"""`GET OBJECT?view=history`: an object's recent versions, with when and by whom.

They are the versions that the watch cache keeps anyway, so a write stores nothing more for them.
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
from kubekit.apiserver.storage.collection import Transition

MAX_CHANGES = 100


async def serve_history(api: Api, ttl: float, request: Request) -> ASGIApp:
    target = request.target
    kind = api.kinds[target.group, target.version, target.resource]
    key = kind.key(target.namespace, target.name)
    current = await api.cache.read(key)
    remembered = api.cache.collection(key.collection).changes_of(key)
    changes = recent(remembered, max(clock.now() - ttl, _birth_of_namespace(api, key.namespace)))
    if not changes and not current:
        raise NotFound.of(kind.resource, target.name)
    before = changes[0].old if changes else current
    entries = [entry for entry in (before, *(change.new for change in changes)) if entry]
    objects = dict(zip(entries, await kind.objects_of(entries), strict=True))
    if kind.resource == SECRETS:
        hide_values(list(objects.values()))
    described = [
        {
            "type": "DELETED" if not change.new else "MODIFIED" if change.old else "ADDED",
            "time": format_micro_time(change.time),
            "user": change.new.writer if change.new else change.deleter,
            "resourceVersion": str(change.version),
            "object": objects[change.new] if change.new else None,
        }
        for change in changes
    ]
    start = {"user": before.writer, "object": objects[before]} if before else None
    encoded = await compute(HEAVY, lambda: [orjson.Fragment(orjson.dumps(change)) for change in described])
    return json_response({"kind": "History", "before": start, "changes": encoded})


def recent(changes: Sequence[Transition], since: float) -> list[Transition]:
    return [change for change in changes if change.time >= since][-MAX_CHANGES:]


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
