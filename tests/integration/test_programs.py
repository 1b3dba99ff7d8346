"""What every program has in common, seen from the outside."""

import contextlib
import os
import re
import resource
import socket
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from kubeling.testing import Cluster
from tests.integration.apiserver.servers import eventually
from tests.manifests import deployment, pod_spec

PROGRAMS = sorted(set(tomllib.loads(Path("pyproject.toml").read_text())["project"]["scripts"]) - {"kubeling"})


def run(program, *flags):
    return subprocess.run(
        [Path(sys.executable).with_name(program), *flags], capture_output=True, text=True, timeout=100
    )


def test_help_and_version():
    assert run("kube-dns", "--version").stdout.startswith("Kubernetes v1.34.")
    shown = " ".join(run("kube-proxy", "--help").stdout.split())
    assert "Logging flags:" in shown and "flushed. (default 5s)" in shown


@pytest.mark.parametrize("program", PROGRAMS)
def test_every_bad_flag_is_named(program):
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


@contextlib.contextmanager
def low_limit_on_open_files():
    """For the programs that are started meanwhile."""
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (512, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, before)


def use_up_open_files(pid, port):
    most = len(os.listdir(f"/proc/{pid}/fd")) + 10
    before = resource.prlimit(pid, resource.RLIMIT_NOFILE)
    assert before[0] > 512
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (most, before[1]))
    with contextlib.ExitStack() as idle:

        def connect(count):
            for _ in range(count):
                idle.enter_context(socket.create_connection(("127.0.0.1", port), timeout=30))

        # A server at its limit drops those who wait, and its own files come and go. So keep connecting.
        eventually(lambda: connect(1) or len(os.listdir(f"/proc/{pid}/fd")) >= most - 1)
        connect(50)
    resource.prlimit(pid, resource.RLIMIT_NOFILE, before)


def test_every_server_raises_its_limit_on_open_files_and_survives_reaching_it():
    with low_limit_on_open_files():
        cluster = Cluster.start(hollow_nodes=1, control_planes=3)
    with cluster:
        status = cluster.status()
        use_up_open_files(
            int((cluster.directory / "run/lock").read_text()), int(status["server"].split(":")[2])
        )
        for process in status["processes"]:
            if port := re.search(r"--secure-port=(\d+)", process["command"]):
                use_up_open_files(process["pid"], int(port[1]))
        cluster.create(deployment("after", pod_spec()))
        cluster.wait("deployments", "after", "Available")
        assert [process["restarts"] for process in cluster.status()["processes"]] == [0] * 13
