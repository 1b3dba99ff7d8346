"""`kubeling up`, `status` and `down`, and what they leave on the machine."""

import json
import os
import signal
import socket
import subprocess
from pathlib import Path

import pytest
from tests.e2e.lab.command import KUBELING, failure_of, kubeling
from tests.manifests import core, pod
from tests.polling import eventually

from kubeling.testing import Cluster


def machine_state():
    commands = ["ip link", "ip route show table all", "nft list ruleset", "cat /proc/self/mounts"]
    return {
        command: subprocess.run(command.split(), capture_output=True, text=True).stdout
        for command in commands
    }


def traces_of(directory, lab_id):
    """The processes and cgroups of a lab."""
    # Unlike a glob, `os.walk` passes over a folder that is removed while it looks.
    found = [path for path, _, _ in os.walk("/sys/fs/cgroup") if path.endswith(f"/kubeling-{lab_id}")]
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if (
                f"kubeling-{lab_id}" in (process / "cgroup").read_text()
                or bytes(directory) in (process / "cmdline").read_bytes()
            ):
                found += [process.name] if (process / "cmdline").read_bytes() else []
        except OSError:
            continue
    return found


def id_of(directory):
    return json.loads((directory / "lab.json").read_text())["id"]


@pytest.fixture
def directory(tmp_path):
    yield tmp_path / "a lab"
    kubeling("down", "--dir", tmp_path / "a lab")


def test_a_lab_runs_beside_another_resumes_and_leaves_nothing(cluster, directory):
    directory.mkdir()
    (directory / "notes.txt").write_text("mine")
    before = machine_state()
    as_sudo = os.environ | {"SUDO_UID": "65534", "SUDO_GID": "65534"}
    assert (
        "as good as root"
        in kubeling("up", "--dir", directory, "--nodes", 1, "--isolated", env=as_sudo).stdout
    )
    lab_id, kubeconfig = id_of(directory), directory / "kubeconfig"
    assert (kubeconfig.stat().st_uid, kubeconfig.stat().st_mode & 0o777) == (65534, 0o600)
    assert "already running" in kubeling("up", "--dir", directory).stdout
    assert "has 1 nodes, not 3" in failure_of("up", "--dir", directory, "--nodes", 3)
    assert machine_state() == before
    listening = subprocess.check_output(["ss", "-Hltun"], text=True).splitlines()
    assert all(line.split()[4].startswith("127.0.0.1:") for line in listening)

    with Cluster(kubeconfig) as own:
        own.create(core("ConfigMap", "kept"))
        own.create(pod("p"))
        own.wait("pods", "p", "Ready")
    assert len(cluster.list("nodes")) == 2
    table = kubeling("status", "--dir", directory).stdout
    assert all(word in table for word in ("etcd", "kube-scheduler", "node1/kubelet", "running", "Ready"))

    kubeling("stop", "--dir", directory)
    assert traces_of(directory, lab_id) == []
    assert "not running" in failure_of("status", "--dir", directory)
    kubeling("up", "--dir", directory)
    with Cluster(kubeconfig) as own:
        assert own.get("configmaps", "kept")
        own.wait("pods", "p", lambda p: p["status"]["containerStatuses"][0]["restartCount"] == 1)

    os.kill(int((directory / "run/lock").read_text()), signal.SIGKILL)
    kubeling("down", "--dir", directory)
    eventually(lambda: traces_of(directory, lab_id) == [])
    assert [entry.name for entry in directory.iterdir()] == ["notes.txt"]
    assert machine_state() == before


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_start_leaves_nothing(directory, how):
    with subprocess.Popen(
        [KUBELING, "up", "--dir", directory, "--nodes=1", "--isolated"], stdout=subprocess.PIPE
    ) as up:
        eventually((directory / "logs/node1-kubelet.log").exists)
        up.send_signal(how)
    lab_id = id_of(directory)
    eventually(lambda: traces_of(directory, lab_id) == [])
    kubeling("down", "--dir", directory)
    assert not directory.exists()


def test_a_component_that_dies_at_start_is_named_with_its_log(directory):
    message = failure_of(
        "up", "--dir", directory, "--nodes=1", "--isolated", "--flag", "kube-scheduler:--nonsense=1"
    )
    assert "kube-scheduler exited with code 1" in message and "unknown flag: --nonsense" in message
    assert traces_of(directory, id_of(directory)) == []


def test_a_busy_port_is_named(directory):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        message = failure_of("up", "--dir", directory, "--nodes=0", "--port", port)
    assert f"127.0.0.1:{port}" in message and "--port" in message


def test_a_folder_with_files_of_a_labs_names_is_left_alone(directory):
    (directory / "logs").mkdir(parents=True)
    assert "already holds logs" in failure_of("up", "--dir", directory, "--nodes=0")
    kubeling("down", "--dir", directory)
    assert (directory / "logs").is_dir()


def test_a_lab_of_a_newer_format_is_refused_and_kept(tmp_path):
    (tmp_path / "lab.json").write_text('{"format": 99}')
    for command in "up", "down":
        assert "has format 99" in failure_of(command, "--dir", tmp_path)
    assert (tmp_path / "lab.json").exists()


def test_a_missing_program_is_named_with_its_package(directory, tmp_path):
    message = failure_of(
        "up", "--dir", directory, "--nodes=0", env={"PATH": "/nowhere", "KUBELING_TOOLS": str(tmp_path)}
    )
    assert "lacks etcd" in message and "etcd-server" in message
    assert not directory.exists()
