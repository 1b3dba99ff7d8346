"""Exploring an operator, and the commands for other languages. examples/exploration has each class of bug."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from kubeling.testing import ExplorationError

EXAMPLE = Path(__file__).parents[3] / "examples/exploration"
OPERATOR = [sys.executable, EXAMPLE / "database_operator.py"]
KUBELING = [sys.executable, "-m", "kubeling_cli"]
SHOP = {
    "apiVersion": "example.com/v1",
    "kind": "Database",
    "metadata": {"name": "shop"},
    "spec": {"version": "16"},
}


def create(objects):
    objects.create(SHOP)
    objects.wait("databases", "shop", lambda database: database["status"])


@pytest.mark.long
def test_a_sound_operator_gives_no_findings_and_leaves_nothing(cluster):
    cluster.apply_yaml(EXAMPLE / "database.yaml")
    assert cluster.explore(OPERATOR, create) == []
    assert not [
        each for each in cluster.list("namespaces") if each["metadata"]["name"].startswith("explore-")
    ]


def test_the_command_replays_a_finding(tmp_path):
    (tmp_path / "shop.json").write_text(json.dumps(SHOP))
    options = ["--install", EXAMPLE / "database.yaml", "--scenario", tmp_path, "-o", "json", "--patience=5"]
    command = [
        *KUBELING,
        "explore",
        *options,
        "--replay=crash:create:secrets:1",
        "--",
        *OPERATOR,
        "half-done",
    ]
    done = subprocess.run(command, stdout=subprocess.PIPE)
    (finding,) = json.loads(done.stdout)
    assert (done.returncode, finding["problems"]) == (1, ["Missing: persistentvolumeclaims/shop"])
    assert "killed right after `create secrets/shop-" in finding["fault"]


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        (["no-such-operator"], "cannot start no-such-operator"),
        (["sh", "-c", "echo oh no; exit 3"], "(?s)code 3.*oh no"),
    ],
)
def test_an_operator_that_does_not_start_is_an_error(cluster, command, complaint):
    with pytest.raises(ExplorationError, match=complaint):
        cluster.explore(command, create)


def test_a_scenario_that_always_fails_is_an_error(cluster):
    with pytest.raises(ExplorationError, match=r"even without a fault.*test_explore.py.*NotFound"):
        cluster.explore(OPERATOR, lambda objects: objects.get("secrets", "absent"))


@pytest.mark.long
def test_a_scenario_that_reaches_outside_its_namespace_is_run_alone(cluster, capfd):
    def with_a_role(objects):
        objects.kubectl("create", "clusterrole", "explored", "--verb=get", "--resource=pods")
        create(objects)

    cluster.apply_yaml(EXAMPLE / "database.yaml")
    findings = cluster.explore([*OPERATOR, "blind-retry"], with_a_role)
    assert [finding.id for finding in findings] == ["lost-answer:create:secrets:1"]
    assert "one run at a time" in capfd.readouterr().err
    assert not cluster.list("clusterroles", fields="metadata.name=explored")


def test_run_gives_a_command_a_cluster_and_passes_on_its_exit_code():
    script = 'kubectl get nodes -o name; echo "$USE_EXISTING_CLUSTER"; echo "$KUBECONFIG"; exit 7'
    done = subprocess.run([*KUBELING, "run", "sh", "-c", script], capture_output=True, text=True)
    *lines, kubeconfig = done.stdout.splitlines()
    assert (done.returncode, lines) == (7, ["node/hollow1", "node/hollow2", "true"]), done.stderr
    assert not Path(kubeconfig).parent.exists()
