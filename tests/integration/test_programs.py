"""What every program has in common, seen from the outside."""

import socket
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from kubeling.testing import Cluster

PROGRAMS = sorted(set(tomllib.loads(Path("pyproject.toml").read_text())["project"]["scripts"]) - {"kubeling"})


def run(program, *flags):
    return subprocess.run(
        [Path(sys.executable).with_name(program), *flags], capture_output=True, text=True, timeout=100
    )


@pytest.mark.parametrize("program", PROGRAMS)
def test_help_version_and_bad_flags(program):
    assert run(program, "--version").stdout.startswith("Kubernetes v1.34.")
    shown = " ".join(run(program, "--help").stdout.split())
    assert "Logging flags:" in shown and "flushed. (default 5s)" in shown
    failed = run(program, "--nonsense=1", "--v=loud", "--feature-gates=Nonsense=true")
    lines = failed.stderr.splitlines()
    assert failed.returncode == 1 and all(line.startswith("error: ") for line in lines)
    assert all(any(word in line for line in lines) for word in ("--nonsense", "--v", "Nonsense"))


def test_the_api_server_names_an_etcd_that_does_not_answer():
    with socket.socket() as closed, socket.create_server(("127.0.0.1", 0)) as free:
        closed.bind(("127.0.0.1", 0))
        etcd, port = f"http://127.0.0.1:{closed.getsockname()[1]}", free.getsockname()[1]
        free.close()
        failed = run(
            "kube-apiserver", f"--etcd-servers={etcd}", f"--secure-port={port}", "--bind-address=127.0.0.1"
        )
    assert failed.returncode == 1 and f"error: cannot reach etcd at {etcd}" in failed.stderr


def test_sigterm_ends_each_program_cleanly():
    with Cluster.start(hollow_nodes=1) as cluster:
        names = [process["name"] for process in cluster.status()["processes"] if process["name"] != "etcd"]
        for name in names:
            cluster.restart(name)
        assert {p["name"]: p["lastExit"] for p in cluster.status()["processes"][1:]} == dict.fromkeys(
            names, 0
        )
