"""The exercises' machinery, with a teacher's own folder. tests/e2e/inside tries those of the library."""

import json
import shutil

import pytest

from tests.e2e.lab.command import failure_of, kubeling
from tests.manifests import core

GREETING = """\
title: Greet
nodes: 0
task: Make a ConfigMap named hello in $NAMESPACE.
hints: [First., Second.]
checks:
  - that: It greets.
    run: expect "The word" "$(field configmap/hello .data.word)" hello
solution: kubectl create configmap hello --from-literal word=hello
"""


@pytest.fixture
def course(tmp_path):
    (tmp_path / "my course/greet/files").mkdir(parents=True)
    (tmp_path / "my course/greet/files/notes.txt").write_text("fresh")
    # As an editor on Windows saves it.
    (tmp_path / "my course/greet/exercise.yaml").write_text(GREETING, encoding="utf-8-sig", newline="\r\n")
    return tmp_path / "my course"


@pytest.fixture
def flags(cluster, course, tmp_path):
    return "--dir", cluster.directory, "--from", course, "--work-dir", tmp_path / "work"


def test_a_teachers_exercise_is_listed_checked_reset_and_removed(cluster, flags, tmp_path):
    listed = json.loads(kubeling("exercise", "list", "-o", "json", *flags).stdout)
    assert len(listed) > 25 and listed[-1]["name"] == "greet"
    assert kubeling("exercise", "hint", "greet", "2", *flags).stdout.startswith("Second.")
    assert "has not been started" in failure_of("exercise", "check", "greet", *flags)

    assert "hello in ex-greet." in kubeling("exercise", "start", "greet", *flags).stdout
    student = cluster.within("ex-greet")
    student.create(core("ConfigMap", "hello", data={"word": "bye"}))
    (tmp_path / "work/greet/notes.txt").write_text("mine")
    wrong = kubeling("exercise", "check", "greet", "--wait", "0", *flags, check=False)
    assert wrong.returncode == 1 and "The word is 'bye', and should be 'hello'." in wrong.stdout

    solved = kubeling("exercise", "solve", "greet", *flags).stdout
    assert "starts again" in solved and solved.endswith("Solved.\n")
    assert (tmp_path / "work/greet/notes.txt").read_text() == "fresh"
    assert (tmp_path / "work/greet.1/notes.txt").read_text() == "mine"

    kubeling("exercise", "stop", "greet", *flags)
    assert not cluster.list("namespaces", fields="metadata.name=ex-greet")


def test_it_leaves_alone_what_is_not_its_own(cluster, course, flags, tmp_path, monkeypatch):
    (course / "greet").rename(course / "taken")
    cluster.create(core("Namespace", "ex-taken"))
    assert "is not this exercise's" in failure_of("exercise", "start", "taken", *flags)
    assert cluster.get("namespaces", "ex-taken")["status"]["phase"] == "Active"
    monkeypatch.delenv("KUBELING_DIR", raising=False)
    monkeypatch.setenv("KUBECONFIG", str(shutil.copy(cluster.kubeconfig, tmp_path / "company")))
    assert "is not a lab's" in failure_of("exercise", "start", "read-only-account")


def test_mistakes_are_named(course, flags):
    assert "did you mean first-pod?" in failure_of("exercise", "start", "frist-pod", *flags)
    assert "needs 1 real node" in failure_of("exercise", "start", "first-pod", *flags)
    (course / "greet/exercise.yaml").write_text(GREETING.replace("hints", "hint"))
    assert "unknown field hint (did you mean hints?)" in failure_of("exercise", "list", *flags)


@pytest.mark.long
@pytest.mark.parametrize(
    ("name", "account", "verb", "resource"),
    [
        ("read-only-account", "viewer", "watch", "secrets"),
        ("still-forbidden", "deployer", "create", "deployments"),
    ],
)
def test_a_right_too_many_is_not_a_solution(cluster, flags, name, account, verb, resource):
    assert kubeling("exercise", "solve", name, *flags).stdout.endswith("Solved.\n")
    student = cluster.within(f"ex-{name}")
    student.kubectl("create", "role", "more", f"--verb={verb}", f"--resource={resource}")
    student.kubectl("create", "rolebinding", "more", "--role=more", f"--serviceaccount=ex-{name}:{account}")
    checked = kubeling("exercise", "check", name, "--wait", "0", *flags, check=False)
    assert checked.returncode == 1 and f"may {verb} {resource}" in checked.stdout
