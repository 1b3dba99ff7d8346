"""kubectl's dialect of JSONPath, as far as printer columns use it: names, indexes, slices, `*`, `..`, filters."""

import json
import operator
import re
from collections.abc import Callable, Iterable
from typing import Any

Step = Callable[[Any], Iterable[Any]]

_QUOTED = r"""'[^']*'|"[^"]*\""""
_STEP = re.compile(
    rf"""(?P<everything>\.\*|\[\*\])
    | (?P<descend>\.(?=\.))
    | \.(?P<name>(?:\\.|[^.\[\]\s\\])*)
    | \[(?P<quoted>{_QUOTED})\]
    | \[(?P<index>-?[0-9]{{1,9}})\]
    | \[(?P<start>-?[0-9]{{0,9}}):(?P<stop>-?[0-9]{{0,9}})\]
    | \[\?\(\s*@(?P<left>[^=!<>()\s]*)\s*(?:(?P<test>[=!<>]=|[<>])\s*(?P<right>{_QUOTED}|[^()\s]+)\s*)?\)\]""",
    re.VERBOSE,
)
_TESTS = {"==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}


def parse_path(path: str) -> Callable[[Any], list[Any]]:
    """A function from a value to all that the path finds in it. Raises ValueError."""
    steps = []
    position = 0
    while position < len(path):
        match = _STEP.match(path, position)
        if not match:
            raise ValueError(f"cannot read the JSON path from {path[position:][:40]!r} on")
        steps.append(_step(match))
        position = match.end()

    def find(value: Any) -> list[Any]:
        found = [value]
        for step in steps:
            found = [inner for each in found for inner in step(each)]
        return found

    return find


def field_names(path: str) -> list[str]:
    """The names in a path that has nothing else, such as `.spec['a.b']`. Raises ValueError."""
    matches = list(_STEP.finditer(path))
    names = [_name(match) for match in matches]
    if not names or not all(names) or "".join(match[0] for match in matches) != path:
        raise ValueError("must be a path of field names, such as .spec.size")
    return names


def _name(match: re.Match[str]) -> str:
    return match["quoted"][1:-1] if match["quoted"] else (match["name"] or "").replace("\\", "")


def _step(match: re.Match[str]) -> Step:
    if match["everything"]:
        return _children
    if match["descend"]:
        return _descendants
    if match["left"] is not None:
        return _filter(parse_path(match["left"]), match["test"], match["right"])
    if match["index"]:
        return _slice(int(match["index"]), int(match["index"]) + 1 or None)
    if match["start"] is not None:
        return _slice(*(int(bound) if bound else None for bound in match.group("start", "stop")))
    if name := _name(match):
        return lambda value: [value[name]] if type(value) is dict and name in value else []
    return lambda value: [value]


def _slice(*bounds: int | None) -> Step:
    return lambda value: value[slice(*bounds)] if type(value) is list else []


def _children(value: Any) -> Iterable[Any]:
    return value.values() if type(value) is dict else value if type(value) is list else []


def _descendants(value: Any) -> Iterable[Any]:
    return [value, *(inner for child in _children(value) for inner in _descendants(child))]


def _filter(find: Callable[[Any], list[Any]], test: str | None, literal: str | None) -> Step:
    wanted = literal and (literal[1:-1] if literal[0] in "'\"" else json.loads(literal))

    def passes(item: Any) -> bool:
        try:
            return any(not test or getattr(operator, _TESTS[test])(found, wanted) for found in find(item))
        except TypeError:
            return False

    return lambda value: filter(passes, value) if type(value) is list else []
