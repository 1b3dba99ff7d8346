"""The fixtures, as another project's tests get them."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.polling import eventually

PYTEST = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider"]
RECORDING = """
import json, pathlib, time, pytest

@pytest.mark.parametrize("number", range(2))
def test_it(kubeling_cluster, kubeling_namespace, number):
    nodes = [node["metadata"]["name"] for node in kubeling_cluster.list("nodes")]
    record = [str(kubeling_cluster.kubeconfig), kubeling_namespace, nodes]
    pathlib.Path(f"{number}.part").write_text(json.dumps(record))
    pathlib.Path(f"{number}.part").rename(f"{number}.json")
"""


def run(folder, source, *arguments):
    (folder / "test_it.py").write_text(source)
    return subprocess.run([*PYTEST, *arguments], cwd=folder, capture_output=True, text=True, timeout=200)


def processes_of(directory):
    def command_line(process):
        try:
            return (process / "cmdline").read_bytes()
        except OSError:
            return b""

    return [p.name for p in Path("/proc").glob("[0-9]*") if bytes(directory) in command_line(p)]


@pytest.mark.long
def test_workers_share_one_cluster_which_ends_with_the_run(tmp_path):
    done = run(tmp_path, RECORDING, "-n", "2")
    assert done.returncode == 0, done.stdout
    first, second = (json.loads((tmp_path / f"{number}.json").read_text()) for number in range(2))
    assert first[0] == second[0] and first[1] != second[1] and first[2] == ["hollow1", "hollow2"]
    assert not Path(first[0]).parent.exists() and not processes_of(Path(first[0]).parent)


def test_a_killed_run_leaves_nothing(tmp_path):
    (tmp_path / "test_it.py").write_text(RECORDING + "    time.sleep(200)\n")
    with subprocess.Popen(PYTEST, cwd=tmp_path, stdout=subprocess.DEVNULL) as running:
        eventually((tmp_path / "0.json").exists)
        directory = Path(json.loads((tmp_path / "0.json").read_text())[0]).parent
        assert processes_of(directory)
        os.kill(running.pid, signal.SIGKILL)
    eventually(lambda: not directory.exists() and not processes_of(directory))


def test_a_failure_in_an_existing_cluster_comes_with_its_explanation(cluster, tmp_path):
    source = """
def test_it(kubeling_objects):
    container = {"name": "main", "image": "app", "resources": {"requests": {"cpu": "1000"}}}
    kubeling_objects.create(
        {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "big"}, "spec": {"containers": [container]}}
    )
    kubeling_objects.wait("pods", "big", lambda pod: pod["status"]["conditions"])
    kubeling_objects.wait_all("events", bool)
    assert False
"""
    output = run(tmp_path, source, f"--kubeling-kubeconfig={cluster.kubeconfig}").stdout
    assert "kubeling: events in test-" in output and "FailedScheduling" in output
    assert "big: Pending on no node" in output and "Insufficient cpu" in output


@pytest.mark.parametrize("flag", ["nonsense", "kube-nothing:--v=1"])
def test_a_wrong_option_is_named(tmp_path, flag):
    done = run(tmp_path, RECORDING, f"--kubeling-flag={flag}")
    assert (
        done.returncode == 1 and "Kubeling cannot start" in done.stdout and flag.split(":")[0] in done.stdout
    )


def test_a_project_that_asks_for_no_cluster_loads_only_the_plugin(tmp_path):
    source = """
import sys
def test_it():
    loaded = {name for name in sys.modules if name.startswith(("kubeling", "kubekit"))}
    assert loaded == {"kubeling", "kubeling.testing", "kubeling.testing.plugin"}
"""
    done = run(tmp_path, source)
    assert done.returncode == 0, done.stdout
