"""A node's disk and the lab's log folder, each a small file system that the test fills."""

import contextlib
import subprocess

import pytest
from tests import manifests

from kubeling.lab.control.lab import Lab
from kubeling.lab.folder.spec import LabSpec, NodeSpec, Settings
from kubeling.testing import Cluster

SMALL = "logs", "hosts/node1/var-lib", "hosts/node1/var-log"


@pytest.fixture
def lab(tmp_path):
    lab = Lab(tmp_path / "lab")
    lab.folder.create(LabSpec(nodes=[NodeSpec(number=1)], settings=Settings(isolated=True)))
    with contextlib.ExitStack() as stack:
        stack.callback(lab.down)
        for folder in (lab.folder.path / name for name in SMALL):
            folder.mkdir(parents=True)
            subprocess.run(["mount", "-t", "tmpfs", "-o", "size=48m", "tmpfs", folder], check=True)
            stack.callback(subprocess.run, ["umount", "--lazy", folder], check=True)
        stack.callback(lab.stop)
        lab.up()
        yield lab


@pytest.mark.long
def test_full_disks_crash_nothing_and_pods_start_once_there_is_room(lab):
    fillers = [lab.folder.path / name / "filler" for name in SMALL]
    with Cluster(lab.folder.kubeconfig) as cluster:
        cluster.create(manifests.pod("talker", "while :; do seq 2000; sleep 1; done"))
        [running] = cluster.wait("pods", "talker", "Ready")["status"]["containerStatuses"]
        for filler in fillers:
            with pytest.raises(OSError, match="No space"):
                filler.write_bytes(bytes(64 * 2**20))
        cluster.create(manifests.pod("late"))
        cluster.wait_all("events", lambda events: any("no space" in it["message"].lower() for it in events))
        lab.supervisor.restart("kubelet")
        for filler in fillers:
            filler.unlink()
        cluster.wait("pods", "late", "Ready")
        [still] = cluster.get("pods", "talker")["status"]["containerStatuses"]
        assert (still["containerID"], still["restartCount"]) == (running["containerID"], 0)
    restarts = {it["name"]: it["restarts"] for it in lab.supervisor.status()["processes"] if it["restarts"]}
    assert restarts == {"node1/kubelet": 1}
