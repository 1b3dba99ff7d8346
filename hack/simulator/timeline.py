"""Tells the story of a failure: the faults, the leaders, and the writes to the objects that it names."""

import re
from collections.abc import Iterator

from kubekit.apimachinery.objects import key_of
from kubeling.testing.simulation.ledger import Change

from .rounds import Outcome, Plan

_MOST_WRITES = 60
_MOST_FIELDS = 4
_DULL = re.compile(r"resourceVersion|[tT]ime$|[gG]eneration$|lastTimestamp")


def timeline(plan: Plan, outcome: Outcome) -> Iterator[str]:
    first = outcome.broken[0]
    named = set(re.findall(r"[\w./-]+", first.detail))
    numbers = {fault: number for number, fault in plan.faults.items()}
    lines = list(outcome.notes)
    for at, fault, victim in outcome.struck:
        lines.append((at, f"FAULT {numbers[fault]}: {fault.kind} for {fault.seconds:g} s: {victim}"))
    changes = [change for change in outcome.changes if key_of(change.obj) in named]
    for change in changes[-_MOST_WRITES:]:
        lines.append((change.at, f"  {change} by {_writer(change)}{_differences(change)}"))
    lines += [(broken.at + 0.0005, f"BROKEN {broken.promise}: {broken.detail}") for broken in outcome.broken]
    for at, text in sorted(lines, key=lambda line: line[0]):
        yield f"{at:9.3f}  {text}"


def _writer(change: Change) -> str:
    return change.request.who if change.request else "an API server"


def _differences(change: Change) -> str:
    if not (change.old and change.new):
        return ""
    old = dict(_leaves(change.old, ""))
    new = dict(_leaves(change.new, ""))
    paths = [path for path in {**new, **old} if old.get(path) != new.get(path) and not _DULL.search(path)]
    paths.sort(key=lambda path: path.count("."))
    shown = [f"{path}={new[path]}" if path in new else f"no {path}" for path in paths[:_MOST_FIELDS]]
    more = f" and {len(paths) - _MOST_FIELDS} more" if len(paths) > _MOST_FIELDS else ""
    return f": {', '.join(shown)}{more}" if shown else ""


def _leaves(value: object, path: str) -> Iterator[tuple[str, object]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(item, f"{path}.{key}" if path else key)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _leaves(
                item, f"{path}[{item.get('type', index) if isinstance(item, dict) else index}]"
            )
    else:
        yield path, value
