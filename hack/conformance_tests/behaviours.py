"""behaviours.tsv: each behaviour's name, the test that covers it, and how that last went on each cluster."""

import csv
import re
from collections.abc import Sequence
from pathlib import Path

import pytest

TABLE = Path(__file__).with_name("behaviours.tsv")
COLUMNS = ("behaviour", "test", "kubeling", "upstream", "why there is no test")
NO_TEST = "none"
Row = dict[str, str]


def load() -> list[Row]:
    with TABLE.open(newline="") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE, restval=""))


def save(rows: Sequence[Row]) -> None:
    lines = [COLUMNS, *([row[column] for column in COLUMNS] for row in rows)]
    TABLE.write_text("".join("\t".join(line).rstrip("\t") + "\n" for line in lines))


def tests_by_behaviour(items: Sequence[pytest.Item]) -> dict[str, str]:
    """From the tests' `covers` marks. Each of those gives a part of a name, without its tags in brackets."""
    plain = {row["behaviour"]: " ".join(re.sub(r"\[.*?\]", "", row["behaviour"]).split()) for row in load()}
    tests: dict[str, str] = {}
    faults = []
    for item in items:
        for part in (part for mark in item.iter_markers("covers") for part in mark.args):
            containing = [name for name, text in plain.items() if part in text]
            found = [name for name in containing if plain[name].endswith(part)] or containing
            exact = [name for name in found if plain[name] == part]
            if len(exact or found) != 1 or (exact or found)[0] in tests:
                faults.append(
                    f"{item.name}: {part!r} fits {len(found)} behaviours, or one that has a test already"
                )
            else:
                tests[(exact or found)[0]] = f"{item.path.stem}::{item.name}"
    if faults:
        raise pytest.UsageError("\n".join(faults))
    return tests
