"""The table says only what hack/conformance can have seen."""

import csv
from pathlib import Path

FOLDER = Path(__file__).parents[3] / "hack/conformance_tests"


def test_each_behaviour_has_a_test_that_exists_or_a_reason():
    lines = (FOLDER / "behaviours.tsv").read_text().splitlines()
    rows = list(csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE))
    sources = {path.stem: path.read_text() for path in FOLDER.glob("test_*.py")}
    assert len({row["behaviour"] for row in rows}) == 424
    for row in rows:
        if row["test"] == "none":
            assert row["why there is no test"], row
        else:
            module, _, test = row["test"].partition("::")
            assert f"def {test.partition('[')[0]}(" in sources[module], row
