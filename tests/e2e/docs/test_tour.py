"""docs/tour.md, run as it stands."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from tests.e2e.lab.command import KUBELING, kubeling
from tests.pages import blocks_of

from kubeling.lab.programs.tools import search_path


@pytest.mark.long
def test_the_tour_shows_what_it_says(tmp_path):
    script = "".join(code for kind, code in blocks_of("docs/tour.md") if kind != "setup")
    environment = os.environ | {
        "PATH": f"{Path(KUBELING).parent}:{search_path()}",
        "KUBELING_DIR": str(tmp_path / "lab"),
    }
    try:
        done = subprocess.run(
            ["bash", "-ec", script], env=environment, capture_output=True, text=True, timeout=240
        )
    finally:
        kubeling("down", env=environment)
    assert done.returncode == 0, done.stdout + done.stderr
    story = [
        "stored deployment/hello, created by kubernetes-admin",
        "has insufficient cpu (1k wanted",
        "cpu: 1k",
        "goes once node2 has stopped it",
        "node/node2 is not ready",
        "deleted by system:node:node2",
        "Removed the lab",
    ]
    assert re.search(".*".join(map(re.escape, story)), done.stdout, re.DOTALL), done.stdout
