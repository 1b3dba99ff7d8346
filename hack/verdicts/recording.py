"""Cases with upstream's answer, one to a line. tests/unit/controlplane/test_verdicts.py replays them.

A line has the facts of an answer and none of its wording. Of the object it has a fingerprint.
"""

import hashlib
from collections.abc import Iterable, Iterator
from pathlib import Path

import orjson

from kubekit.apimachinery.objects import Object

from .answers import Answer
from .cases import Case


def facts_of(answer: Answer) -> Object:
    facts = {
        "code": answer.code,
        "reason": answer.reason,
        "fields": answer.fields,
        "warnings": answer.warnings,
    }
    if answer.object:
        text = orjson.dumps(answer.object, option=orjson.OPT_SORT_KEYS)
        facts["object"] = hashlib.sha256(text).hexdigest()[:8]
    return {name: value for name, value in facts.items() if value}


def append(file: Path, answered: Iterable[tuple[Case, Answer]]) -> None:
    lines = set(file.read_bytes().splitlines()) if file.exists() else set()
    lines |= {
        orjson.dumps({"base": case.base} | case.as_json() | {"upstream": facts_of(answer)})
        for case, answer in answered
    }
    file.write_bytes(b"".join(line + b"\n" for line in sorted(lines)))


def read(file: Path) -> Iterator[tuple[Case, Object]]:
    for line in file.read_bytes().splitlines():
        row = orjson.loads(line)
        facts = row.pop("upstream")
        yield Case(**row), facts
