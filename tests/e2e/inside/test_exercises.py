"""Each exercise fails when it is started, and passes when it is solved."""

import pytest

from kubeling.inside.exercises.catalog import Catalog
from tests.e2e.lab.command import kubeling

IN_EVERY_RUN = ("silent-service",)


def marked(exercise):
    return pytest.param(exercise.name, marks=() if exercise.name in IN_EVERY_RUN else pytest.mark.long)


@pytest.fixture
def exercise(cluster, tmp_path):
    def run(*words):
        return kubeling("exercise", *words, "--dir", cluster.directory, "--work-dir", tmp_path, check=False)

    return run


@pytest.mark.parametrize("name", list(map(marked, Catalog().all())))
def test_it_fails_when_started_and_passes_when_solved(exercise, name):
    started = exercise("start", name)
    assert started.returncode == 0 and "$" not in started.stdout, started
    try:
        unsolved = exercise("check", name, "--wait", "0" if name in IN_EVERY_RUN else "2")
        assert unsolved.returncode == 1 and "not yet" in unsolved.stdout, unsolved
        print(unsolved.stdout)
        solved = exercise("solve", name)
        assert solved.returncode == 0 and "starts again" not in solved.stdout, solved.stdout + solved.stderr
        if name not in IN_EVERY_RUN:
            again = exercise("check", name)
            assert again.returncode == 0, again.stdout
    finally:
        stopped = exercise("stop", name)
    assert stopped.returncode == 0, stopped.stderr


@pytest.mark.long
@pytest.mark.parametrize("name", ["pending-claim", "broken-node"])
def test_starting_again_resets_what_lies_outside_the_namespace(exercise, name):
    assert exercise("solve", name).returncode == 0
    for _ in range(2):
        assert exercise("start", name).returncode == 0
        assert exercise("check", name, "--wait", "2").returncode == 1
    assert exercise("solve", name).returncode == 0


@pytest.mark.long
def test_the_next_exercise_gets_its_nodes_back(cluster, exercise):
    exercise("start", "broken-node")
    assert "Ending broken-node first" in exercise("start", "first-pod").stdout
    assert {node["state"] for node in cluster.status()["nodes"]} == {"running"}
