"""The recipes of CONTRIBUTING.md, carried out on a copy of the source, and the links between the pages."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from kubeling.testing import Cluster

ROOT = Path(__file__).parents[2]
_, *RECIPES = (ROOT / "CONTRIBUTING.md").read_text().split("\n### ")
STEP = re.compile(
    r"Run `(?P<script>hack/\S+)`"
    r"|(?:Save as `(?P<new>\S+)`|In `(?P<old>\S+)`, after `(?P<anchor>[^`]+)` add):\n\n```\w+\n(?P<text>.*?)```",
    re.DOTALL,
)


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda recipe: recipe.partition("\n")[0])
def test_a_recipe_works_as_written(recipe, tmp_path):
    for folder in "hack", "pkg", "staging":
        shutil.copytree(ROOT / folder, tmp_path / folder)
    environment = os.environ | {"PYTHONPATH": f"{tmp_path}/pkg:{tmp_path}/staging"}

    def run(*arguments):
        command = [sys.executable, *arguments]
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    steps = list(STEP.finditer(recipe))
    assert sum(not step["script"] for step in steps) == recipe.count("```") / 2
    for step in steps:
        if step["script"]:
            run(step["script"])
        elif step["new"]:
            (tmp_path / step["new"]).write_text(step["text"])
        else:
            before, after = (tmp_path / step["old"]).read_text().split(step["anchor"] + "\n")
            (tmp_path / step["old"]).write_text(before + step["anchor"] + "\n" + step["text"] + after)
    run("-m", "pytest", "test_it.py")


@pytest.mark.parametrize("page", [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")], ids=lambda page: page.name)
def test_every_link_leads_to_a_file(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_a_lab_runs_the_recipes_controller(tmp_path):
    source = next(step["text"] for step in STEP.finditer(RECIPES[0]) if step["new"] == "greeter.py")
    (tmp_path / "greeter, mine.py").write_text(source)
    with Cluster.start(controller_files=[tmp_path / "greeter, mine.py"]) as cluster:
        assert cluster.wait("configmaps", "hello")["data"] == {"to": "default"}
