"""A lab's first programs are forked from one process, and must be like any that was started afresh."""

import os
import signal
from pathlib import Path

from kubeling.testing import Cluster
from tests.integration.apiserver.servers import eventually


def programs_of(cluster):
    return {process["name"]: process for process in cluster.status()["processes"]}


def parent_of(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])


def test_a_forked_program_has_its_own_command_line_and_comes_back_without_the_server(monkeypatch):
    monkeypatch.setenv("A_SECRET", "of-the-user")
    with Cluster.start(without=["kube-controller-manager"]) as cluster:
        before = programs_of(cluster)
        scheduler = Path("/proc", str(before["kube-scheduler"]["pid"]))
        shown = (scheduler / "cmdline").read_text().rstrip("\0")
        assert shown.startswith("kube-scheduler --") and before["kube-scheduler"]["command"].endswith(shown)
        assert b"of-the-user" not in (scheduler / "environ").read_bytes()
        assert not any(os.readlink(file).endswith("lock") for file in (scheduler / "fd").iterdir())

        fork_server = parent_of(scheduler.name)
        assert fork_server != parent_of(before["etcd"]["pid"])
        os.kill(fork_server, signal.SIGKILL)

        def restarted():
            now = programs_of(cluster)
            return all(
                now[name]["restarts"] and now[name]["pid"] for name in ("kube-apiserver", "kube-scheduler")
            )

        eventually(restarted)
        assert programs_of(cluster)["kube-scheduler"]["lastExit"] == -signal.SIGKILL
