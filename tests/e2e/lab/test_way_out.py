import json
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize(
    ("mode", "reached", "proxied"),
    [("open", ["by address", "by name"], ["registry.outside.test:443"]), ("isolated", [], [])],
)
def test_what_a_lab_reaches_of_a_stand_in_outside(tmp_path, mode, reached, proxied):
    command = [
        "unshare",
        "--net",
        "--mount",
        sys.executable,
        "-m",
        "tests.e2e.lab.outside_world",
        tmp_path,
        mode,
    ]
    seen = json.loads(subprocess.check_output(command, cwd=Path(__file__).parents[3], timeout=200))
    assert seen == {"reached": reached, "proxied": proxied, "leaked": 0}
