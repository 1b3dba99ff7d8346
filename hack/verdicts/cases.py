"""A case: one request, written so that it means the same on any cluster.

An update cannot be given as a body, because each cluster has put its own uid and times into the stored object.
So a case has an object to start from, and *edits*, which each cluster's own copy of that object then gets.
"""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

import orjson

from kubekit.apimachinery.objects import Object, clone

# The way to a value: keys of objects and indexes of lists.
Path = list[str | int]
# `[path, value]` sets a value, and `[path]` removes it.
Edit = list[Any]
Verb = Literal["create", "apply-new", "update", "json", "merge", "strategic", "replace", "apply", "force"]


@dataclass(frozen=True)
class Case:
    verb: Verb
    base: Object
    edits: list[Edit]
    subresource: str = ""
    # Edits of the stored object's status that are made first, for rules such as "a finished Job stays finished".
    history: list[Edit] | None = None
    # Whether unknown fields are refused, as kubectl asks. Otherwise they draw a warning.
    strict: bool = True
    # For a custom resource.
    definition: Object | None = None

    @property
    def needs_stored_object(self) -> bool:
        return self.verb not in ("create", "apply-new")

    @property
    def key(self) -> str:
        return hashlib.sha256(orjson.dumps(self)).hexdigest()[:32]

    def as_json(self) -> Object:
        """Without what has its default."""
        usual = {"subresource": "", "history": None, "strict": True, "definition": None}
        return {name: value for name, value in vars(self).items() if usual.get(name, ...) != value}


def edited(obj: Object, edits: Iterable[Edit]) -> Object:
    """A copy. An edit makes the objects and lists on its way, and is skipped if something else is there."""
    result = clone(obj)
    for path, *value in edits:
        holder = _holder_of(result, path, make=bool(value))
        if holder is None:
            continue
        if value:
            _put(holder, path[-1], clone(value[0]))
        elif _has(holder, path[-1]):
            del holder[path[-1]]
    return result


def value_at(value: Any, path: Path) -> Any:
    for step in path:
        if not _fits(value, step) or not _has(value, step):
            return None
        value = value[step]
    return value


def places(value: Any, path: Path | None = None) -> Iterator[tuple[Path, Any]]:
    """Every value within `value`, each before those that it holds."""
    if isinstance(value, dict | list):
        for step in value if isinstance(value, dict) else range(len(value)):
            here = [*(path or ()), step]
            yield here, value[step]
            yield from places(value[step], here)


def _holder_of(holder: Any, path: Path, make: bool) -> Any:
    for step, following in zip(path, [*path[1:], None], strict=True):
        if not _fits(holder, step):
            return None
        if following is None:
            break
        if not _has(holder, step) or holder[step] is None:
            if not make:
                return None
            step = _put(holder, step, [] if isinstance(following, int) else {})
        holder = holder[step]
    return holder


def _fits(holder: Any, step: str | int) -> bool:
    return isinstance(holder, list if isinstance(step, int) else dict)


def _has(holder: Any, step: str | int) -> bool:
    return step < len(holder) if isinstance(step, int) else step in holder


def _put(holder: Any, step: str | int, value: Any) -> str | int:
    """Past the end of a list, it appends. Returns where the value went."""
    if isinstance(step, int) and step >= len(holder):
        holder.append(value)
        return len(holder) - 1
    holder[step] = value
    return step
