"""Makes a case smaller for as long as the two servers still differ on it in the same way."""

import dataclasses
from collections.abc import Awaitable, Callable, Iterator

from .cases import Case, edited, places

_MOST_TRIES = 150
_NEEDED = (["apiVersion"], ["kind"], ["metadata"], ["metadata", "name"])


async def shrink(case: Case, still_differs: Callable[[Case], Awaitable[bool]]) -> Case:
    if case.verb == "create" and all(path[0] not in ("apiVersion", "kind") for path, *_ in case.edits):
        case = dataclasses.replace(case, base=edited(case.base, case.edits), edits=[])
    position = 0
    for _ in range(_MOST_TRIES):
        candidates = list(_smaller(case))
        if position >= len(candidates):
            break
        if await still_differs(candidates[position]):
            case = candidates[position]  # what came next has now moved up to this position
        else:
            position += 1
    return case


def _smaller(case: Case) -> Iterator[Case]:
    """The case with one part less, large parts first."""
    for index in range(len(case.edits)):
        yield dataclasses.replace(case, edits=case.edits[:index] + case.edits[index + 1 :])
    if case.history:
        yield dataclasses.replace(case, history=None)
    # What is really stored may have been made harmless by one of its parts, so it keeps them all.
    if not case.needs_stored_object:
        for path in sorted((path for path, _ in places(case.base) if path not in _NEEDED), key=len):
            yield dataclasses.replace(case, base=edited(case.base, [[path]]))
