import sys
from contextlib import nullcontext
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from click.testing import CliRunner

from kubeling.testing.exploration.file_scenarios import scenario_of
from kubeling.testing.exploration.scenario import ScenarioObjects
from kubeling_cli import harness


@pytest.fixture
def step(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setenv("PATH", "/usr/bin")  # the command adds to it

    def write(text, name="step.py"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


def play(path, then_delete=False):
    objects = Mock(ScenarioObjects, namespace="ns", progress=Mock())
    objects.within.return_value = objects
    scenario_of([path], then_delete=then_delete)(objects)
    return objects


def test_an_async_scenario_is_run_and_may_import_its_neighbours(step):
    step("KIND = 'pods'", "neighbour_of_step.py")
    path = step("from neighbour_of_step import KIND\nasync def scenario(objects): objects.list(KIND)")
    play(path).list.assert_called_once_with("pods")


def test_a_script_that_only_mentions_a_scenario_is_not_run_beforehand(step, tmp_path):
    scenario_of([step(f"# def scenario(objects)\nopen('{tmp_path}/ran', 'w').close()")], then_delete=False)
    assert not (tmp_path / "ran").exists()


def test_then_delete_waits_until_the_objects_have_gone(step):
    path = step("{apiVersion: v1, kind: Secret, metadata: {name: a}}", "a.yaml")
    play(path, then_delete=True).wait_gone.assert_called_once_with("v1/Secret", "a")


@pytest.mark.parametrize(
    ("text", "option", "complaint"),
    [
        ("", "--then-delete", "no step is a manifest"),
        ("", "--scenario=absent.yaml", "does not exist"),
        ("misspelt\ndef scenario(objects): ...", "--workers=1", "NameError"),
    ],
)
def test_bad_input_does_not_end_as_findings_do(step, text, option, complaint):
    done = CliRunner().invoke(
        harness.explore, [f"--scenario={step(text)}", option, "true"], standalone_mode=False
    )
    assert (done.exit_code, complaint in done.stderr) == (2, True)


def test_what_a_step_prints_stays_out_of_the_json(step, monkeypatch):
    def explore(command, scenario, **_):
        scenario(Mock(ScenarioObjects))
        return []

    monkeypatch.setattr(harness, "_start", lambda **_: nullcontext(SimpleNamespace(explore=explore)))
    path = step("def scenario(objects): print('hello')")
    done = CliRunner().invoke(harness.explore, [f"--scenario={path}", "-ojson", "true"])
    assert (done.stdout, done.stderr) == ("[]\n", "hello\n")
