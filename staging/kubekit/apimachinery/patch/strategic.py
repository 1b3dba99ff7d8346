"""Strategic merge patch: a merge patch in which the schema lets some lists merge item by item."""

from collections.abc import Hashable
from typing import Any

from kubekit.api.schema import ANY, Schema
from kubekit.apimachinery.objects import Object
from kubekit.apimachinery.patch import PatchDoesNotApply, PatchDoesNotMerge, PatchError

_ORDER = "$setElementOrder/"
_DELETE_FROM = "$deleteFromPrimitiveList/"


def apply_strategic_patch(schema: Schema, target: Any, patch: Any) -> Object:
    if not isinstance(patch, dict):
        raise PatchError("a strategic merge patch must be an object")
    directive = patch.get("$patch")
    if directive == "delete":
        return {}
    if directive not in (None, "replace"):
        raise PatchDoesNotMerge(f"unknown patch type: {directive}")
    original = target if isinstance(target, dict) and directive is None else {}
    result = _retained(original, patch)
    for key, value in patch.items():
        if key in ("$patch", "$retainKeys") or key.startswith((_ORDER, _DELETE_FROM)):
            continue
        child = schema.child(key)
        if value is None:
            result.pop(key, None)
        elif type(result.get(key)) is not type(value) and _ORDER + key not in patch:
            # There is nothing to merge with, so a directive has nothing to act on.
            result.pop(key, None)
            if not _is_directive(value):
                result[key] = _plain(value)
        elif isinstance(value, dict) and not child.replaces:
            result[key] = apply_strategic_patch(child, result.get(key), value)
        elif isinstance(value, list) and child.merges:
            result[key] = _merge_list(child, _as_list(result.get(key)), value)
        else:
            result[key] = value
    for key, value in patch.items():
        name = key.partition("/")[2]
        if key.startswith((_ORDER, _DELETE_FROM)) and not isinstance(value, list):
            raise PatchError(f"{key} must be a list")
        if key.startswith(_DELETE_FROM) and name in result:
            unwanted = {_identity(ANY, item) for item in value}
            result[name] = [item for item in _as_list(result[name]) if _identity(ANY, item) not in unwanted]
        elif key.startswith(_ORDER) and name in result:
            before = _as_list(original.get(name))
            result[name] = _ordered(schema.child(name), _as_list(result[name]), value, before)
    return result


def _is_directive(value: Any) -> bool:
    return isinstance(value, dict) and "$patch" in value


def _plain(value: Any) -> Any:
    """Without nulls, and without the parts that are directives."""
    if isinstance(value, list):
        return [_plain(item) for item in value if not _is_directive(item)]
    if isinstance(value, dict):
        return {
            key: _plain(item)
            for key, item in value.items()
            if item is not None
            and not _is_directive(item)
            and not key.startswith((_ORDER, _DELETE_FROM, "$retainKeys"))
        }
    return value


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _retained(original: Object, patch: Object) -> Object:
    keep = patch.get("$retainKeys")
    if keep is None:
        return dict(original)
    if not isinstance(keep, list):
        raise PatchError("$retainKeys must be a list")
    for key, value in patch.items():
        if value is not None and not key.startswith("$") and key not in keep:
            raise PatchDoesNotApply(f"the patch sets {key}, which its $retainKeys does not list")
    return {key: value for key, value in original.items() if key in keep}


def _identity(schema: Schema, item: Any) -> Hashable:
    if schema.merge_key:
        if not isinstance(item, dict) or schema.merge_key not in item:
            raise PatchDoesNotMerge(f"a list item does not contain declared merge key: {schema.merge_key}")
        item = item[schema.merge_key]
    if not isinstance(item, Hashable):
        raise PatchDoesNotMerge("the identity of a merged list's item must be a scalar")
    return item


def _merge_list(schema: Schema, original: list[Any], patch: list[Any]) -> list[Any]:
    element = schema.element or ANY
    directives = [item.get("$patch") if isinstance(item, dict) else None for item in patch]
    if unknown := [directive for directive in directives if directive not in (None, "delete", "replace")]:
        raise PatchDoesNotMerge(f"unknown patch type for a list: {unknown[0]}")
    changes = [item for item, directive in zip(patch, directives, strict=True) if directive is None]
    if "replace" in directives:
        return changes
    deleted = {
        _identity(schema, item) for item, directive in zip(patch, directives, strict=True) if directive
    }
    merged = [item for item in original if _identity(schema, item) not in deleted]
    position = _positions(schema, merged)
    for change in changes:
        index = position.setdefault(_identity(schema, change), len(merged))
        if index == len(merged):
            merged.append(None)
        merged[index] = apply_strategic_patch(element, merged[index], change) if schema.merge_key else change
    return _ordered(schema, merged, changes, original)


def _positions(schema: Schema, items: list[Any]) -> dict[Hashable, int]:
    """Where each identity first occurs."""
    return {_identity(schema, item): index for index, item in reversed(list(enumerate(items)))}


def _ordered(schema: Schema, items: list[Any], order: list[Any], original: list[Any]) -> list[Any]:
    """Items that `order` names follow it. The others stay ahead of those that they were ahead of."""
    rank = _positions(schema, order)
    was_at = _positions(schema, original)
    named = sorted(
        (i for i in items if _identity(schema, i) in rank), key=lambda i: rank[_identity(schema, i)]
    )
    others = [item for item in reversed(items) if _identity(schema, item) not in rank]
    result = []
    for item in named:
        place = was_at.get(_identity(schema, item), -1)
        while others and was_at.get(_identity(schema, others[-1]), len(original)) < place:
            result.append(others.pop())
        result.append(item)
    return result + others[::-1]
