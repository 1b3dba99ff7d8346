"""The difference between two objects, written as each kind of patch."""

from collections.abc import Iterator
from typing import Any

from kubekit.api.schema import ANY, Schema
from kubekit.apimachinery.objects import Object
from kubekit.apimachinery.patch.merge import merge_patch_between

from .cases import Edit, edited, value_at


def json_patch(old: Any, new: Any, pointer: str = "") -> Iterator[Object]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in {**old, **new}:
            here = pointer + "/" + key.replace("~", "~0").replace("/", "~1")
            if key not in new:
                yield {"op": "remove", "path": here}
            elif key not in old:
                yield {"op": "add", "path": here, "value": new[key]}
            else:
                yield from json_patch(old[key], new[key], here)
    elif isinstance(old, list) and isinstance(new, list):
        for index, (before, after) in enumerate(zip(old, new, strict=False)):
            yield from json_patch(before, after, f"{pointer}/{index}")
        for index in reversed(range(len(new), len(old))):
            yield {"op": "remove", "path": f"{pointer}/{index}"}
        for item in new[len(old) :]:
            yield {"op": "add", "path": f"{pointer}/-", "value": item}
    elif old != new:
        yield {"op": "replace", "path": pointer, "value": new}


def strategic_patch(schema: Schema, old: Object, new: Object) -> Object:
    """As `kubectl apply` writes it, with directives for what leaves a list and for the order of the rest."""
    patch = merge_patch_between(old, new)
    for key in list(patch):
        child = schema.child(key)
        before = old.get(key)
        after = new.get(key)
        if isinstance(before, dict) and isinstance(after, dict):
            patch[key] = strategic_patch(child, before, after)
        elif child.merges and isinstance(before, list) and isinstance(after, list):
            patch |= _list_patch(child, key, before, after)
    return patch


def _list_patch(schema: Schema, name: str, old: list[Any], new: list[Any]) -> Object:
    key = schema.merge_key
    if not key:
        return {
            name: [item for item in new if item not in old],
            f"$deleteFromPrimitiveList/{name}": [item for item in old if item not in new],
        }
    if not all(isinstance(item, dict) and isinstance(item.get(key), str | int) for item in (*old, *new)):
        return {name: new}
    before = {item[key]: item for item in old}
    after = {item[key]: item for item in new}
    changes = [
        strategic_patch(schema.element or ANY, before.get(identity, {}), item) | {key: identity}
        for identity, item in after.items()
        if item != before.get(identity)
    ]
    changes += [{key: identity, "$patch": "delete"} for identity in before if identity not in after]
    return {name: changes, f"$setElementOrder/{name}": [{key: identity} for identity in after]}


def replacing_patch(old: Object, new: Object, edits: list[Edit]) -> Object:
    """A strategic patch with whole lists, and `$patch: replace` in the object that the first edit is in."""
    patch = merge_patch_between(old, new)
    path = edits[0][0][:-1] if edits else []
    holder = value_at(new, path)
    if len(path) > 1 and isinstance(holder, dict) and all(isinstance(step, str) for step in path):
        return edited(patch, [[path, holder | {"$patch": "replace"}]])
    return patch
