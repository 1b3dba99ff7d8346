"""Every field of every built-in kind, one at a time, with the values at the edges of its type.

Drawn cases find the common differences quickly, but a rule that concerns one field and one value hides from them
for long. A sweep has no such gaps, though it never tries two changes together.
"""

import random
from collections.abc import Iterator
from typing import Any

from kubekit.api.schema import Field
from kubekit.apimachinery.objects import Object

from .answers import SELF_WRITTEN
from .cases import Case, Edit, edited, places
from .choosing import is_active, own_starts
from .generating import Generator, Route, examples, meaningful_values, routes_in
from .resources import Served, served_as

_BAD_TEXT = "Not Valid!"
_EDGES: dict[str, list[Any]] = {
    "string": ["", _BAD_TEXT, "UPPER"],
    "bool": [True, False],
    "int32": [-1, 0, 2**31 - 1],
    "int64": [-1, 0, 2**40],
    "IntOrString": [-1, 0, ""],
    "Quantity": ["-1", "0"],
    "struct": [{}],
    "list": [[]],
    "map": [{}],
}
_OWNED_METADATA = {
    "labels": {"app": "a"},
    "annotations": {"a": "a"},
    "ownerReferences": [{"apiVersion": "v1", "kind": "Thing", "name": "a", "uid": "1"}],
}
_APPLIED = ("status", "approval", "resize", "ephemeralcontainers")
# With more fields than this, a kind's later examples are swept only in the parts that they have.
_MANY_FIELDS = 150


def sweep_cases(kinds: list[str]) -> list[Case]:
    """`kinds` may be empty, for all."""
    generator = Generator(random.Random(0))
    cases: list[Case] = []
    swept = set()
    for obj, definition in own_starts():
        if kinds and obj["kind"] not in kinds:
            continue
        served = served_as(obj, definition)
        routes = list(filter(_is_swept_here, routes_in(served.schema)))
        if served not in swept:
            cases += _contested(served, obj, definition)
        else:
            routes = [route for route in routes if route[0][1].name != "metadata"]
            if len(routes) > _MANY_FIELDS:
                routes = [route for route in routes if _has_parent(obj, route)]
        own = [case for route in routes for case in _cases(served, obj, route, generator)]
        # So that those with the same stored object follow each other.
        cases += sorted(own, key=lambda case: (case.needs_stored_object, str(case.base), str(case.history)))
        swept.add(served)
    return cases


def _contested(served: Served, obj: Object, definition: Object | None) -> Iterator[Case]:
    """Applies that change what another manager has set, through each subresource."""
    if "update" not in served.verbs:
        return
    owned = obj | {"metadata": obj["metadata"] | _OWNED_METADATA}
    parts = [] if served.kind in SELF_WRITTEN else [part for part in served.subresources if part in _APPLIED]
    for path, value in places(owned):
        if (
            type(value) in (str, int)
            and path[0] not in ("apiVersion", "kind")
            and path != ["metadata", "name"]
        ):
            for part in "", *parts:
                yield Case("apply", owned, [[path, value * 2]], part, definition=definition)


def _is_swept_here(route: Route) -> bool:
    """What many kinds share is swept in one of them, and only its top in the others."""
    owners = [owner for owner, _ in route]
    names = [field.name for _, field in route]
    if "core.v1.PodSpec" in owners[:-1] and owners[0] != "core.v1.Pod":
        return False
    for name in (
        "initContainers",
        "ephemeralContainers",
        "initContainerStatuses",
        "ephemeralContainerStatuses",
    ):
        if name in names[:-3]:
            return False
    return owners.count("apiextensions.v1.JSONSchemaProps") < 2 and "ownerReferences" not in names[:-1]


def _has_parent(obj: Object, route: Route) -> bool:
    way = [field.name for _, field in route[:-1]]
    return any([step for step in path if isinstance(step, str)] == way for path, _ in places(obj))


def _cases(served: Served, obj: Object, route: Route, generator: Generator) -> Iterator[Case]:
    *way, (path, valid) = generator.set_field(obj, route, valid=True)
    parts = _subresources(served, route)
    for value in valid, *_edges(route[-1][1], valid):
        edits: list[Edit] = [*way, [path, value]]
        if path[0] != "status" or len(path) < 4:
            yield Case("create", obj, edits)
        for part in parts:
            statuses = examples().get(served.schema.child("status").name, []) if path[0] == "status" else []
            for status in None, *statuses[-1:]:
                history = status and [[["status", key], item] for key, item in status.items()]
                yield Case("update", obj, edits, part, history)
    if path[0] in ("metadata", "status"):
        return
    for word in meaningful_values(*route[-1]):
        yield Case("create", obj, [*way, [path, word]])
    if "" in parts and not is_active(served):
        # The field comes to a stored object that has all the rest, and goes from one that has it too.
        yield Case("update", edited(obj, way), [[path, valid]])
        yield Case("update", edited(obj, [*way, [path, valid]]), [[path]])


def _subresources(served: Served, route: Route) -> list[str]:
    """Those through which the field might change. The object itself is ""."""
    names = [field.name for _, field in route]
    if "update" not in served.verbs:
        return []
    if served.kind in SELF_WRITTEN:
        return [""]
    wanted = {
        "": names[0] != "status" and (served.kind != "Pod" or len(names) < 5),
        "status": names[0] in ("metadata", "status"),
        "approval": names[0] in ("metadata", "status"),
        "finalize": names[0] in ("metadata", "spec"),
        "ephemeralcontainers": names[0] == "metadata" or "ephemeralContainers" in names,
        "resize": names[0] == "metadata" or "resources" in names[:3] or "resizePolicy" in names,
    }
    return [part for part in ("", *served.subresources) if wanted.get(part)]


def _edges(field: Field, valid: Any) -> list[Any]:
    schema = field.schema
    edges = list(_EDGES.get(schema.kind, ()))
    if schema.kind == "list" and isinstance(valid, list) and schema.element:
        edges.append(valid * 2)
        edges += [[item] for item in _EDGES.get(schema.element.kind, ())]
    elif schema.kind == "map" and isinstance(valid, dict) and schema.element:
        edges += [{_BAD_TEXT: item} for item in valid.values()]
        edges += [dict.fromkeys(valid, item) for item in _EDGES.get(schema.element.kind, ())[:2]]
    else:
        edges += field.enum
    return [edge for edge in edges if edge != valid]
