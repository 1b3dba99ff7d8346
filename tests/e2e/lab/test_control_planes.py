"""Several control planes, and a restore under a real node. test_chaos.py has their faults under load."""

import os

import pytest
from tests import manifests
from tests.e2e.lab.command import failure_of, kubeling
from tests.polling import eventually

from kubekit.apimachinery.errors import ApiError
from kubeling.testing import Cluster


@pytest.fixture
def directory(tmp_path):
    yield tmp_path / "lab"
    kubeling("down", "--dir", tmp_path / "lab")


@pytest.mark.long
def test_the_cluster_works_on_without_the_control_plane_of_its_leader():
    quick = ["--leader-elect-lease-duration=8s", "--leader-elect-renew-deadline=7s"]
    flags = {"kube-controller-manager": quick, "kube-scheduler": quick}
    with Cluster.start(control_planes=3, hollow_nodes=1, flags=flags) as cluster:
        lease = cluster.within("kube-system").get("leases", "kube-controller-manager")
        logs = cluster.directory.glob("logs/control*-kube-controller-manager.log")
        [leader] = [log.name[:8] for log in logs if lease["spec"]["holderIdentity"] in log.read_text()]
        cluster.stop_node(leader)

        def applied():
            try:
                return cluster.apply(manifests.deployment("web", manifests.pod_spec()))
            except ApiError:  # while etcd elects a leader
                return None

        eventually(applied)
        cluster.wait("deployments", "web", lambda it: it["status"]["readyReplicas"] == 1)
        assert {it["name"]: it["state"] for it in cluster.status()["controlPlanes"]}[leader] == "stopped"
        cluster.start_node(leader)
        assert {process["state"] for process in cluster.status()["processes"]} == {"running"}


@pytest.mark.long
def test_after_a_restore_a_node_runs_the_pods_of_the_snapshot_alone(directory, tmp_path):
    lab, snapshot = ("--dir", directory), tmp_path / "snapshot"

    def pod_folders():
        # Unlike a glob, `os.walk` passes over a folder that is removed while it looks.
        walk = os.walk(directory / "hosts/node1")
        return [name for path, names, _ in walk if path.endswith("/kubelet/pods") for name in names]

    kubeling("up", *lab, "--nodes=1", "--isolated")
    with Cluster(directory / "kubeconfig") as cluster:
        kept = cluster.create(manifests.pod("kept"))["metadata"]["uid"]
        cluster.wait("pods", "kept", "Ready")
        kubeling("snapshot", "save", *lab, snapshot)
        cluster.delete("pods", "kept")
        cluster.wait_gone("pods", "kept")
        later = cluster.create(manifests.pod("later"))["metadata"]["uid"]
        cluster.wait("pods", "later", "Ready")
        assert later in pod_folders()
    kubeling("stop", *lab)

    kubeling("up", *lab, "--restore", snapshot)
    with Cluster(directory / "kubeconfig") as cluster:
        # The snapshot says that it is Ready, so only the container itself can tell.
        eventually(lambda: cluster.kubectl("exec", "kept", "--", "true", check=False).returncode == 0)
        eventually(lambda: pod_folders() == [kept])
        assert [pod["metadata"]["name"] for pod in cluster.list("pods")] == ["kept"]


@pytest.mark.long
def test_a_snapshot_without_a_majority_names_the_trouble_of_every_member(tmp_path):
    with Cluster.start(control_planes=3) as cluster:
        cluster.stop_node("control2")
        cluster.stop_node("control3")
        failure = failure_of("snapshot", "save", "--dir", cluster.directory, tmp_path / "snapshot")
    assert all(part in failure for part in ("majority", "etcd on control1", "control2 is stopped"))
    assert not (tmp_path / "snapshot").exists()


def test_an_even_number_of_control_planes_is_refused(directory):
    assert "1, 3 or 5" in failure_of("up", "--dir", directory, "--nodes=0", "--control-planes=2")
    assert not directory.exists()
