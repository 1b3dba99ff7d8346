"""Tests the operator against a real control plane. Needs kubeling, kopf, kubernetes and pytest."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from kubeling.testing import StatusError

HERE = Path(__file__).parent


@pytest.fixture
def greetings(kubeling_cluster, kubeling_objects):
    """A namespace in which Greetings can be created."""
    kubeling_cluster.apply_yaml(HERE / "greeting.yaml")
    kubeling_cluster.wait("customresourcedefinitions", "greetings.example.com", "Established")
    return kubeling_objects


@pytest.fixture
def operator(kubeling_cluster, kubeling_namespace, greetings):
    command = [
        sys.executable,
        "-m",
        "kopf",
        "run",
        "--standalone",
        "-n",
        kubeling_namespace,
        HERE / "greeter.py",
    ]
    with subprocess.Popen(
        command, env=os.environ | {"KUBECONFIG": str(kubeling_cluster.kubeconfig)}
    ) as process:
        yield
        process.kill()


def greeting(**spec):
    return {"apiVersion": "example.com/v1", "kind": "Greeting", "metadata": {"name": "first"}, "spec": spec}


def test_a_config_map_follows_its_greeting(greetings, operator):
    greetings.create(greeting(whom="world"))
    greetings.wait("greetings", "first", lambda obj: obj["status"]["text"] == "Hello, world!")
    assert greetings.get("configmaps", "first")["data"] == {"text": "Hello, world!"}

    greetings.patch("greetings", "first", {"spec": {"word": "Goodbye"}})
    greetings.wait("configmaps", "first", lambda obj: obj["data"]["text"] == "Goodbye, world!")

    greetings.delete("greetings", "first")
    greetings.wait_gone("configmaps", "first")


def test_the_definition_refuses_nonsense(greetings):
    with pytest.raises(StatusError, match="must differ"):
        greetings.create(greeting(whom="Hello"))
