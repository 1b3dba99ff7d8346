"""Sets of fields, kept in their wire form so that nothing is converted on a write.

A set is a tree of dicts. A step is `f:NAME` into a struct or map, `k:{KEYS}` to an item of a keyed
list, or `v:VALUE` to an item of a set. A node is itself in the set if it has no children, or has
the child ".". An empty root is the empty set. No function here changes its arguments.
"""

from collections.abc import Callable, Iterator
from operator import and_, gt, or_
from typing import Any

import orjson

FieldSet = dict[str, Any]


def is_member(node: FieldSet | None) -> bool:
    return node is not None and (not node or "." in node)


def union(first: FieldSet, second: FieldSet) -> FieldSet:
    return _combine(first, second, or_)


def intersection(first: FieldSet, second: FieldSet) -> FieldSet:
    return _combine(first, second, and_)


def difference(first: FieldSet, second: FieldSet) -> FieldSet:
    return _combine(first, second, gt)


def _combine(first: FieldSet, second: FieldSet, keep: Callable[[bool, bool], bool]) -> FieldSet:
    """`keep` decides from membership in each. Returns the children only."""
    result = {step: node for step, node in first.items() if step not in second} if keep(True, False) else {}
    for step, theirs in second.items():
        ours = first.get(step)
        if ours is None:
            if keep(False, True):
                result[step] = theirs
        elif step != ".":
            children = _combine(ours, theirs, keep)
            member = keep(is_member(ours), is_member(theirs))
            if children or member:
                result[step] = {".": {}, **children} if children and member else children
    result.pop(".", None)
    return result


def is_well_formed(node: object) -> bool:
    return isinstance(node, dict) and all(
        (step == "." or step.startswith(("f:", "k:", "v:", "i:"))) and is_well_formed(child)
        for step, child in node.items()
    )


def paths(fields: FieldSet) -> Iterator[str]:
    """The members as people read them: `.spec.containers[name="web"].image`."""
    for step in sorted(fields):
        node = fields[step]
        if step != ".":
            head = _spelled(step)
            yield from [head] if is_member(node) else []
            yield from (head + rest for rest in paths(node))


def _spelled(step: str) -> str:
    if step.startswith("k:"):
        keys = orjson.loads(step[2:])
        return f"[{','.join(f'{name}={orjson.dumps(value).decode()}' for name, value in keys.items())}]"
    return f".{step[2:]}" if step.startswith("f:") else f"[={step[2:]}]"
