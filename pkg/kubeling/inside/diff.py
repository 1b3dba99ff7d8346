"""The difference between two objects, written as YAML.

It walks both objects together, so a changed field is always shown under its own parents. Comparing their lines of
text cannot promise that: `image: web` looks the same in every container.
"""

import difflib
from collections.abc import Iterator, Sequence
from typing import Any

import orjson

from kubekit.apimachinery import yaml_codec
from kubekit.apimachinery.objects import Object

# The fields by which Kubernetes tells the items of a list apart.
_ITEM_KEYS = ("name", "type", "mountPath", "containerPort", "port", "key", "host", "path", "ip", "uid")
# difflib's time grows with the square of this.
_LONGEST_COMPARED = 1000
_STEP = "  "


def diff(old: Object, new: Object) -> list[str]:
    """Changed lines begin with + or -. Of the others, only those that they are nested in are kept."""
    return list(_of_maps(old, new, ""))


def _of_maps(old: Object, new: Object, indent: str) -> Iterator[str]:
    for key in sorted(old.keys() | new.keys()):
        if key not in new:
            yield from _whole("-", {key: old[key]}, indent)
        elif key not in old:
            yield from _whole("+", {key: new[key]}, indent)
        elif _encoded(old[key]) != _encoded(new[key]):
            yield from _of_field(key, old[key], new[key], indent)


def _of_field(key: str, old: Any, new: Any, indent: str) -> Iterator[str]:
    written_key = yaml_codec.dump({key: {}}).removesuffix(" {}\n").split("\n")
    heading = [f" {indent}{line}" for line in written_key]
    comparable = type(old) is type(new) and old and new
    if comparable and isinstance(old, dict):
        yield from heading
        yield from _of_maps(old, new, indent + _STEP)
    elif comparable and isinstance(old, list):
        yield from heading
        yield from _of_lists(old, new, indent)
    elif comparable and isinstance(old, str) and "\n" in old and "\n" in new:
        yield from [*heading[:-1], f"{heading[-1]} |"]
        yield from _of_texts(old.split("\n"), new.split("\n"), indent + _STEP)
    else:
        yield from _whole("-", {key: old}, indent)
        yield from _whole("+", {key: new}, indent)


def _of_lists(old: list[Any], new: list[Any], indent: str) -> Iterator[str]:
    key = next((key for key in _ITEM_KEYS if _tells_apart(key, old) and _tells_apart(key, new)), None)
    old_names = [_encoded(item[key] if key else item) for item in old]
    new_names = [_encoded(item[key] if key else item) for item in new]
    for same, old_places, new_places in _aligned(old_names, new_names):
        gone = [old[place] for place in old_places]
        come = [new[place] for place in new_places]
        # Items without names that took each other's places are taken to be the same ones, changed.
        edited = not key and len(gone) == len(come) and all(isinstance(item, dict) for item in gone + come)
        if not same and not edited:
            yield from _whole("-", gone, indent)
            yield from _whole("+", come, indent)
            continue
        for place, before, after in zip(new_places, gone, come, strict=True):
            if _encoded(before) == _encoded(after):
                continue
            yield from _whole(" ", [{key: after[key]}], indent) if key else [f" {indent}- # item {place + 1}"]
            yield from _of_maps(before, after, indent + _STEP)


def _of_texts(old: list[str], new: list[str], indent: str) -> Iterator[str]:
    for same, old_places, new_places in _aligned(old, new):
        if not same:
            yield from (f"-{indent}{old[place]}" for place in old_places)
            yield from (f"+{indent}{new[place]}" for place in new_places)


def _aligned(old: Sequence[object], new: Sequence[object]) -> Iterator[tuple[bool, range, range]]:
    """Stretches of both, and whether they are the same. A long middle that differs counts as replaced."""
    shorter = min(len(old), len(new))
    start = next((place for place in range(shorter) if old[place] != new[place]), shorter)
    tail = next((back for back in range(shorter - start) if old[~back] != new[~back]), shorter - start)
    old_middle = range(start, len(old) - tail)
    new_middle = range(start, len(new) - tail)
    yield True, range(start), range(start)
    if max(len(old_middle), len(new_middle)) > _LONGEST_COMPARED:
        yield False, old_middle, new_middle
    else:
        matcher = difflib.SequenceMatcher(None, old[start : old_middle.stop], new[start : new_middle.stop])
        for verb, old_start, old_end, new_start, new_end in matcher.get_opcodes():
            yield verb == "equal", old_middle[old_start:old_end], new_middle[new_start:new_end]
    yield True, range(old_middle.stop, len(old)), range(new_middle.stop, len(new))


def _tells_apart(key: str, items: list[Any]) -> bool:
    names = {_encoded(item[key]) for item in items if isinstance(item, dict) and key in item}
    return len(names) == len(items)


def _whole(sign: str, value: Object | list[Any], indent: str) -> list[str]:
    lines = yaml_codec.dump(value).rstrip("\n").split("\n") if value else []
    return [f"{sign}{indent}{line}" for line in lines]


def _encoded(value: Any) -> bytes:
    """For comparing. To Python, true equals 1."""
    return orjson.dumps(value, option=orjson.OPT_SORT_KEYS)
