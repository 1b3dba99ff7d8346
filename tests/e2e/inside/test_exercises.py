"""Each exercise fails when it is started, and passes when it is solved."""

import json
import shlex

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


def patch(title, operation, path, value):
    steps = json.dumps([{"op": operation, "path": path, "value": value}])
    return shlex.join(["kubectl", "patch", title, "--type=json", "-p", steps])


# Each is run after the exercise's own solution. With it comes what the check then says, or None if it is still right.
OTHER_ANSWERS = {
    "too-big": (
        patch(
            "deployment/report",
            "replace",
            "/spec/template/spec/containers/0/resources",
            {"limits": {"cpu": "100m"}},
        ),
        None,
    ),
    "blocked-drain": (
        "kubectl delete pdb shop; kubectl create pdb mine --selector app=shop --min-available 1",
        None,
    ),
    "out-of-memory": (
        patch("deployment/cache", "replace", "/spec/template/spec/containers/0/command", ["sleep", "999"]),
        "has been changed",
    ),
    "secret-as-file": (
        patch(
            "deployment/app",
            "replace",
            "/spec/template/spec/containers/0/volumeMounts",
            [{"name": "database", "mountPath": "/etc/database/password", "subPath": "password"}],
        ),
        "never updated",
    ),
    "first-ingress": (patch("ingress/site", "replace", "/spec/rules/0/host", ""), "other.example too"),
    "only-the-frontend": (
        patch(
            "networkpolicy/db",
            "replace",
            "/spec/ingress/0/from/0/podSelector",
            {"matchExpressions": [{"key": "app", "operator": "NotIn", "values": ["stranger"]}]},
        ),
        "What newcomer gets",
    ),
}


@pytest.mark.long
@pytest.mark.parametrize("name", OTHER_ANSWERS)
def test_another_answer_passes_only_if_it_is_right(cluster, exercise, name):
    commands, complaint = OTHER_ANSWERS[name]
    try:
        solved = exercise("solve", name)
        assert solved.returncode == 0, solved.stdout + solved.stderr
        for command in commands.split("; "):
            cluster.within(f"ex-{name}").kubectl(*shlex.split(command)[1:])
        checked = exercise("check", name)
        assert complaint in checked.stdout if complaint else checked.returncode == 0, checked.stdout
    finally:
        exercise("stop", name)
