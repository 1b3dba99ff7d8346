"""A runaway pod ends inside the lab. Each load here is bounded by itself, too."""

import os
from pathlib import Path

import pytest
from tests.e2e.kubelet.node import container_status
from tests.manifests import pod

from kubeling.testing import Cluster


@pytest.fixture(scope="module")
def small():
    with Cluster.start(nodes=2, max_memory="1536Mi", max_processes=1000) as cluster:
        yield cluster


def cgroups_of(pid):
    return Path(f"/proc/{pid}/cgroup").read_text().splitlines()


def test_every_program_is_under_the_labs_limits_and_leads_its_own_session(small):
    for process in small.status()["processes"]:
        limited = [line for line in cgroups_of(process["pid"]) if "/kubeling-" in line]
        assert len(limited) >= min(2, len(cgroups_of(process["pid"]))), process["name"]
        assert os.getsid(process["pid"]) == process["pid"]
    assert small.get("nodes", "node1")["status"]["capacity"]["memory"] == "1152Mi"


def test_a_pod_that_takes_all_memory_is_killed_and_the_programs_are_not(small):
    small.create(pod("hog", "exec dd if=/dev/zero of=/dev/null bs=1800M count=1", restartPolicy="Never"))
    ended = small.wait("pods", "hog", lambda it: it["status"]["phase"] == "Failed")
    assert container_status(ended)["state"]["terminated"]["exitCode"] == 137
    assert {process["restarts"] for process in small.status()["processes"]} == {0}


def test_a_pod_that_forks_and_forks_leaves_room_for_another(small):
    small.create(pod("forks", "(for _ in $(seq 1200); do sleep 600 & done) 2>&1; exec sleep 600"))
    small.wait_for_log("forks", "can't fork")
    small.create(pod("another", nodeName=small.get("pods", "forks")["spec"]["nodeName"]))
    small.wait("pods", "another", "Ready")
