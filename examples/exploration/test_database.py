"""Explores the operator as it should be, and with each of its bugs. Needs kubeling and pytest."""

import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
OPERATOR = [sys.executable, HERE / "database_operator.py"]


@pytest.fixture
def cluster(kubeling_cluster):
    kubeling_cluster.apply_yaml(HERE / "database.yaml")
    return kubeling_cluster


def ask_for(objects, version):
    metadata = {"name": "shop"}
    objects.apply(
        {
            "apiVersion": "example.com/v1",
            "kind": "Database",
            "metadata": metadata,
            "spec": {"version": version},
        }
    )
    objects.wait("databases", "shop", lambda database: database["status"]["version"] == version)


def create_and_upgrade(objects):
    ask_for(objects, "16")
    ask_for(objects, "17")


def create_and_delete(objects):
    ask_for(objects, "16")
    objects.delete("databases", "shop")
    objects.wait_gone("databases", "shop")


def delete_and_create_again(objects):
    create_and_delete(objects)
    ask_for(objects, "17")


@pytest.mark.long
@pytest.mark.parametrize("scenario", [create_and_upgrade, create_and_delete, delete_and_create_again])
def test_the_operator_is_sound(cluster, scenario):
    assert cluster.explore(OPERATOR, scenario) == []


@pytest.mark.long
@pytest.mark.parametrize(
    ("bug", "scenario", "finding", "problem"),
    [
        ("half-done", create_and_upgrade, "crash:create:secrets:1", "Missing: persistentvolumeclaims/shop"),
        ("blind-retry", create_and_upgrade, "lost-answer:create:secrets:1", "Doubled: 2 of secrets/shop-*"),
        ("no-retry", create_and_upgrade, "refusal:create:deployments.apps:1", "The scenario is stuck"),
        (
            "edge-triggered",
            create_and_delete,
            "missed-event:deleted:databases.example.com:1",
            "Left behind: configmaps/shop",
        ),
        ("trusts-cache", delete_and_create_again, "old-list:modified:databases.example.com:3", "Data lost"),
        ("busy-status", create_and_upgrade, "no-fault", "Its writes never stop"),
    ],
)
def test_a_bug_is_found(cluster, bug, scenario, finding, problem):
    findings = {each.id: each for each in cluster.explore([*OPERATOR, bug], scenario)}
    assert problem in str(findings[finding])
