"""Objects seen as fields, by their schema: which they have, which differ, and merging and pruning by them."""

from typing import Any

import orjson

from kubekit.api.schema import ANY, Schema
from kubekit.apimachinery.ownership.field_set import FieldSet, is_member
from kubekit.apimachinery.patch import PatchError

_HAVE_PARTS = ("struct", "map", "any", "custom")
_CONTAINERS = (dict, list)
_ABSENT: Any = object()


def _parts(schema: Schema, value: Any) -> dict[str, tuple[Schema, Any]] | None:
    """What can be owned separately inside a value, by step. None if it is owned as a whole."""
    if schema.atomic:
        return None
    if type(value) is dict and schema.kind in _HAVE_PARTS:
        child = schema.child
        return {"f:" + name: (child(name), item) for name, item in value.items()}
    if type(value) is list and schema.kind == "list":
        element = (schema.element or ANY) if schema.list_keys else _WHOLE
        return {_step_to(schema, item): (element, item) for item in value}
    return None


_WHOLE = Schema("any", atomic=True)


def _step_to(schema: Schema, item: Any) -> str:
    if not schema.list_keys or type(item) is not dict:
        return "v:" + orjson.dumps(item, option=orjson.OPT_SORT_KEYS).decode()
    keys = {}
    for name in schema.list_keys:
        value = item[name] if name in item else _implied_key(schema, name)
        if value is not None:
            keys[name] = value
    return "k:" + orjson.dumps(keys, option=orjson.OPT_SORT_KEYS).decode()


def _implied_key(schema: Schema, name: str) -> Any:
    """Of a list item that leaves one of its keys out."""
    element = schema.element or ANY
    field = element.fields.get(name)
    if field is None or field.default is not None:
        return field and field.default
    if field in element.always_present or element.name == "core.v1.LocalObjectReference":
        return "" if field.schema.kind == "string" else 0
    return None


def _compared_parts(schema: Schema, value: Any) -> dict[str, tuple[Schema, Any]]:
    """List items with the same key cannot be told apart, so they are owned together, as a whole."""
    parts = _parts(schema, value) or {}
    if parts and len(parts) < len(value):
        by_step: dict[str, list[Any]] = {}
        for item in value:
            by_step.setdefault(_step_to(schema, item), []).append(item)
        parts |= {step: (_WHOLE, items) for step, items in by_step.items() if len(items) > 1}
    return parts


def _everything(schema: Schema, value: Any) -> FieldSet:
    """The node for a value that came or went: it and all within it."""
    node: FieldSet = {".": {}}
    if _has_named_parts(schema, value):
        for name, item in value.items():
            node["f:" + name] = _everything(schema.child(name), item) if type(item) in _CONTAINERS else {}
    else:
        for step, (inner, item) in _compared_parts(schema, value).items():
            node[step] = _everything(inner, item) if type(item) in _CONTAINERS else {}
    return node if len(node) > 1 else {}


def compare(schema: Schema, old: Any, new: Any) -> tuple[FieldSet, FieldSet]:
    """The fields that are new or have another value, and the fields that are gone."""
    changed: FieldSet = {}
    removed: FieldSet = {}
    for step, inner, was, value in _differences(schema, old, new):
        if was is _ABSENT:
            changed[step] = _everything(inner, value) if type(value) in _CONTAINERS else {}
        elif value is _ABSENT:
            removed[step] = _everything(inner, was)
        elif _is_divisible(inner, was) and _is_divisible(inner, value):
            changed_inside, removed_inside = compare(inner, was, value)
            if changed_inside:
                changed[step] = changed_inside
            if removed_inside:
                removed[step] = removed_inside
        else:
            changed[step] = {}
    return changed, removed


def _differences(schema: Schema, old: Any, new: Any) -> list[tuple[str, Schema, Any, Any]]:
    """For each part that differs: its step, its schema, and its old and its new value."""
    found = []
    if type(old) is dict and _has_named_parts(schema, new):
        # Few fields change in one write, and only those need a step and a schema.
        for name in new | old:
            was = old.get(name, _ABSENT)
            value = new.get(name, _ABSENT)
            if was != value:
                found.append(("f:" + name, schema.child(name), was, value))
        return found
    before = _compared_parts(schema, old)
    for step, (inner, value) in _compared_parts(schema, new).items():
        _, was = before.pop(step, (inner, _ABSENT))
        if was != value:
            found.append((step, inner, was, value))
    return found + [(step, inner, was, _ABSENT) for step, (inner, was) in before.items()]


def _has_named_parts(schema: Schema, value: Any) -> bool:
    return type(value) is dict and not schema.atomic and schema.kind in _HAVE_PARTS


def _is_divisible(schema: Schema, value: Any) -> bool:
    if schema.atomic or (value is None and schema.kind == "any"):
        return False
    return schema.kind == "list" or (schema.kind in _HAVE_PARTS and (value is None or type(value) is dict))


def stated_fields(schema: Schema, config: Any, path: str = "") -> FieldSet:
    """What an applied configuration claims: its leaves and list items. Raises PatchError."""
    fields: FieldSet = {}
    if schema.atomic:
        _check_inside(schema, config, path)
    parts = _parts(schema, config) or {}
    if parts and len(parts) < len(config):
        raise PatchError(f"{path}: duplicate entries for the same key")
    for step, (inner, value) in parts.items():
        if value is None and type(config) is list and schema.list_keys:
            raise PatchError(f"{path}: an item is null")
        if step == "k:{}" and value.keys().isdisjoint(schema.list_keys):
            raise PatchError(f"{path}: an item omits its key ({', '.join(schema.list_keys)})")
        if type(value) not in _CONTAINERS:
            fields[step] = {}
            continue
        inside = stated_fields(inner, value, f"{path}.{step[2:]}")
        is_declared = step.startswith("f:") and step[2:] in schema.fields
        if inside:
            fields[step] = inside if is_declared else {".": {}, **inside}
        elif value != [] or not _is_divisible(inner, value):
            fields[step] = {}
    return fields


def _check_inside(schema: Schema, value: Any, path: str) -> None:
    """An atomic value is owned whole, but the lists within it need distinct keys all the same."""
    if type(value) is dict:
        for name, item in value.items():
            if type(item) in _CONTAINERS:
                stated_fields(schema.child(name), item, f"{path}.{name}")
    elif type(value) is list and schema.element:
        for index, item in enumerate(value):
            stated_fields(schema.element, item, f"{path}[{index}]")


def merge(schema: Schema, live: Any, config: Any) -> Any:
    """The configuration laid over the live value. The result may share parts with both."""
    if type(live) not in _CONTAINERS:
        return config
    existing = _parts(schema, live)
    if config is None and existing:
        return live
    wanted = _parts(schema, config)
    if not existing or wanted is None:
        return config
    merged = {
        step: merge(inner, existing.get(step, (inner, None))[1], item)
        for step, (inner, item) in wanted.items()
    }
    if type(config) is dict:
        return live | {step[2:]: item for step, item in merged.items()}
    # The configuration's items keep its order. Others stay behind the item that they followed.
    followers: dict[str | None, list[Any]] = {}
    leader = None
    for item in live:
        if (step := _step_to(schema, item)) in merged:
            leader = step
        else:
            followers.setdefault(leader, []).append(item)
    return followers.get(None, []) + [
        each for step, item in merged.items() for each in (item, *followers.get(step, ()))
    ]


def without_fields(schema: Schema, value: Any, fields: FieldSet) -> Any:
    """The value without the set's list items and its innermost fields."""
    parts = _parts(schema, value)
    if parts is None:
        return value
    kept = {}
    for step, (inner, item) in parts.items():
        node = fields.get(step)
        if node is None:
            kept[step] = item
        elif node and not (type(value) is list and is_member(node)):
            kept[step] = without_fields(inner, item, node)
    return list(kept.values()) if type(value) is list else {step[2:]: item for step, item in kept.items()}


def prune(schema: Schema, value: Any, given_up: FieldSet, owned: FieldSet) -> Any:
    """The value without what was given up and has no owner now."""
    if type(value) not in _CONTAINERS or _parts(schema, value) is None:
        return value
    is_list = type(value) is list
    steps = (
        [(_step_to(schema, item), item) for item in value]
        if is_list
        else [("f:" + k, v) for k, v in value.items()]
    )
    kept = []
    for step, item in steps:
        if step in given_up:
            # An item goes with its last owner; a field stays while anything within it has one.
            if (
                (is_member(given_up[step]) and not is_member(owned.get(step)))
                if is_list
                else step not in owned
            ):
                continue
            inner = (schema.element or ANY) if is_list else schema.child(step[2:])
            item = prune(inner, item, given_up[step], owned.get(step, {}))
        kept.append((step, item))
    return [item for _, item in kept] if is_list else {step[2:]: item for step, item in kept}
