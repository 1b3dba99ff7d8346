"""Several control planes, and snapshots. test_chaos.py has their faults under load."""

import gzip
import hashlib
import json
import os
import subprocess

import pytest
from tests import manifests
from tests.e2e.lab.command import failure_of, kubeling
from tests.integration.apiserver.servers import Servers
from tests.integration.apiserver.wire import Wire, administrator, named, names, ok
from tests.polling import eventually

from kubekit.apimachinery.errors import ApiError
from kubeling.lab.programs import tools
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


def sealed(content):
    return content + hashlib.sha256(content).digest()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "it is empty"),
        (b"hello\n", "checksum"),
        (bytes(8192), "checksum"),
        (b"x" + sealed(bytes(8192))[1:], "checksum"),
        (gzip.compress(sealed(bytes(8192))), "checksum"),
    ],
    ids=["empty", "text", "no checksum", "damaged", "compressed"],
)
def test_a_file_that_is_no_whole_snapshot_is_refused_before_a_lab_is_made(
    directory, tmp_path, content, cause
):
    (tmp_path / "file").write_bytes(content)
    assert cause in failure_of("up", "--dir", directory, "--nodes=0", "--restore", tmp_path / "file")
    assert not directory.exists()


def test_a_snapshot_that_etcd_refuses_leaves_no_data_behind(directory, tmp_path):
    (tmp_path / "file").write_bytes(sealed(b"x" * 8192))
    assert "cannot be restored" in failure_of(
        "up", "--dir", directory, "--nodes=0", "--restore", tmp_path / "file"
    )
    assert not list(directory.glob("hosts/*/etcd*"))


def etcdctl(servers, *arguments):
    subprocess.run([tools.require_etcdctl(), f"--endpoints={servers.etcd_url}", *arguments], check=True)


@pytest.mark.long
def test_a_snapshot_of_a_full_etcd_is_restored_without_its_alarm(directory, tmp_path):
    with Servers(tmp_path) as servers:
        servers.etcd.kill()
        servers.etcd.wait()
        servers.start_etcd("--quota-backend-bytes=4000000")
        api = servers.start()
        answers = (api.post("configmaps", named(f"big-{n}", data={"a": "x" * 400_000})) for n in range(200))
        assert "etcd is full" in next(answer for answer in answers if not answer.is_success).text
        etcdctl(servers, "snapshot", "save", tmp_path / "full")
    kubeling("up", "--dir", directory, "--nodes=0", "--restore", tmp_path / "full")
    api = Wire(administrator(directory / "kubeconfig"), "default")
    assert "big-0" in names(ok(api.get("configmaps")))
    ok(api.post("secrets", named("after")))


@pytest.mark.parametrize(
    ("key", "mark", "cause"),
    [
        ("/other", "1", "not of a Kubeling cluster"),
        ("/registry/format", "text", "not of a Kubeling cluster"),
        ("/registry/format", json.dumps({"format": 99}), "format 99"),
    ],
    ids=["no mark", "no JSON", "newer"],
)
def test_a_snapshot_of_other_data_is_refused(directory, tmp_path, key, mark, cause):
    with Servers(tmp_path) as servers:
        eventually(servers.etcd_answers)
        etcdctl(servers, "put", key, mark)
        etcdctl(servers, "snapshot", "save", tmp_path / "other")
    assert cause in failure_of("up", "--dir", directory, "--nodes=0", "--restore", tmp_path / "other")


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
