"""Several control planes, and snapshots. These labs have no real nodes; test_chaos.py has the rest."""

import subprocess

import pytest
from tests import manifests
from tests.e2e.lab.command import failure_of, kubeling
from tests.integration.apiserver.wire import Wire, administrator, named, names, ok
from tests.polling import eventually

from kubekit.apimachinery.errors import ApiError
from kubeling.lab import tools
from kubeling.testing import Cluster


@pytest.fixture
def directory(tmp_path):
    yield tmp_path / "lab"
    kubeling("down", "--dir", tmp_path / "lab")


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


def test_a_restore_brings_back_the_objects_under_later_versions(directory, tmp_path):
    lab, snapshot = ("--dir", directory), tmp_path / "my snapshot"

    def api():
        return Wire(administrator(directory / "kubeconfig"), "default")

    kubeling("up", *lab, "--nodes=0", "--without=kube-controller-manager", "--without=kube-scheduler")
    ok(api().post("secrets", named("kept")))
    kubeling("snapshot", "save", *lab, snapshot)
    assert snapshot.stat().st_mode & 0o777 == 0o600
    subprocess.run([tools.require_etcdctl(), "snapshot", "status", snapshot], check=True)
    version = ok(api().post("secrets", named("later")))["metadata"]["resourceVersion"]
    assert "is running" in failure_of("up", *lab, "--restore", snapshot)
    kubeling("stop", *lab)

    (tmp_path / "cut short").write_bytes(snapshot.read_bytes()[:-5000])
    assert "cannot be restored" in failure_of("up", *lab, "--restore", tmp_path / "cut short")
    assert "--no-such" in failure_of("up", *lab, "--restore", snapshot, "--flag=kube-apiserver:--no-such")
    kubeling("up", *lab)
    assert names(ok(api().get("secrets"))) == ["kept", "later"]

    for _ in range(2):
        kubeling("stop", *lab)
        kubeling("up", *lab, "--restore", snapshot)
        assert names(ok(api().get("secrets"))) == ["kept"]
        assert api().watch("secrets", 1, resourceVersion=version)[0]["object"]["code"] == 410
        before, version = version, ok(api().post("secrets", named("new")))["metadata"]["resourceVersion"]
        assert int(version) > int(before)
    assert "made with --control-planes 1" in failure_of("up", *lab, "--control-planes=3")


def test_an_even_number_of_control_planes_is_refused(directory):
    assert "1, 3 or 5" in failure_of("up", "--dir", directory, "--nodes=0", "--control-planes=2")
    assert not directory.exists()
