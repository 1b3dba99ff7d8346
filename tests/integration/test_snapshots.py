"""Saving and restoring snapshots, in labs without nodes."""

import gzip
import hashlib
import json
import subprocess

import pytest

from kubeling.lab.programs import tools
from tests.e2e.lab.command import failure_of, kubeling
from tests.integration.apiserver.servers import Servers
from tests.integration.apiserver.wire import Wire, administrator, named, names, ok
from tests.polling import eventually


@pytest.fixture
def directory(tmp_path):
    yield tmp_path / "lab"
    kubeling("down", "--dir", tmp_path / "lab")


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
