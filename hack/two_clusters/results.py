"""What came of each test: "passed", "failed" or "skipped", by its name. One file a side."""

import json
from pathlib import Path
from xml.etree import ElementTree

Results = dict[str, str]


def from_junit(path: Path, prefix: str = "") -> Results:
    results: Results = {}
    for case in ElementTree.parse(path).iter("testcase"):
        name = f"{prefix}{case.attrib['classname'].rpartition('.')[2]}::{case.attrib['name']}"
        tags = {child.tag for child in case}
        # A test that also fails in its clean-up is listed twice.
        if tags & {"failure", "error"} or results.get(name) == "failed":
            results[name] = "failed"
        else:
            results[name] = "skipped" if "skipped" in tags else "passed"
    return results


def load(folder: Path, side: str) -> Results:
    path = folder / f"{side}.json"
    return dict(json.loads(path.read_text())) if path.exists() else {}


def add(folder: Path, side: str, results: Results) -> None:
    """Tests that did not run this time keep their last result."""
    (folder / f"{side}.json").write_text(json.dumps(load(folder, side) | results, indent=1))
