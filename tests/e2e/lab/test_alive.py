"""Changing a lab while it runs: its nodes, its images and its programs."""

import gzip
import io
import json
import os
import re
import signal
import subprocess
import tarfile

import pytest
from tests.e2e.lab.command import KUBELING, failure_of, kubeling
from tests.manifests import deployment, pod, pod_spec
from tests.polling import eventually

from kubeling.testing import Cluster


@pytest.fixture(scope="module")
def cluster(mounts):
    with Cluster.start(nodes=1, fast=True, mounts=mounts) as started:
        yield started


def exported(cluster, tmp_path, name):
    """The lab's busybox under another name, as an OCI archive."""
    ctr = cluster.command_on("node1", "ctr", "-n", "k8s.io", "images")
    subprocess.run(
        [*ctr, "export", "--skip-manifest-json", tmp_path / "oci.tar", "localhost/busybox:lab"], check=True
    )
    with tarfile.open(tmp_path / "oci.tar") as source, tarfile.open(tmp_path / "named.tar", "w") as target:
        for member in source:
            content = source.extractfile(member).read() if member.isfile() else b""
            if member.name == "index.json":
                index = json.loads(content)
                index["manifests"][0]["annotations"] = {"org.opencontainers.image.ref.name": name}
                content = json.dumps(index).encode()
            member.size = len(content)
            target.addfile(member, io.BytesIO(content))
    return tmp_path / "named.tar"


def test_an_added_node_has_its_size_and_the_images_and_a_lost_one_gives_up_its_pods(cluster, ns, tmp_path):
    lab = "--dir", cluster.directory
    archive = gzip.compress(exported(cluster, tmp_path, "mine:1").read_bytes())
    loaded = subprocess.run([KUBELING, "image", "load", *lab], input=archive, capture_output=True)
    assert loaded.stdout == b"Loaded docker.io/library/mine:1.\n", loaded.stderr
    assert "node2 is ready" in kubeling("node", "add", *lab, "--cpu=1", "--memory=1Gi", "--zone=b").stdout
    node = cluster.get("nodes", "node2")
    assert (node["status"]["capacity"]["cpu"], node["status"]["capacity"]["memory"]) == ("1", "1Gi")

    in_zone = {
        "matchExpressions": [{"key": "topology.kubernetes.io/zone", "operator": "In", "values": ["b"]}]
    }
    preferred = {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "preference": in_zone}]}
    ns.create(deployment("web", pod_spec(main={"image": "mine:1"}, affinity={"nodeAffinity": preferred})))
    ns.wait("deployments", "web", "Available")
    assert ns.list("pods")[0]["spec"]["nodeName"] == "node2"
    kubeling("node", "stop", "node2", *lab)
    ns.wait_all("pods", lambda pods: pods[0]["status"]["phase"] == "Running", fields="spec.nodeName=node1")

    kubeling("node", "remove", "node2", *lab)
    assert [n["metadata"]["name"] for n in cluster.list("nodes")] == ["node1"]
    assert not (cluster.directory / "hosts/node2").exists()
    assert "no node named node2; it has node1" in failure_of("node", "start", "node2", *lab)
    assert "this machine has" in failure_of("node", "add", *lab, "--cpu=100000")


def test_an_archive_without_a_name_gets_the_given_one(cluster, ns, tmp_path):
    archive = exported(cluster, tmp_path, "latest")
    assert "--name" in failure_of("image", "load", archive, "--dir", cluster.directory)
    assert cluster.load_images(archive, "example.com/app") == ["example.com/app:latest"]
    ns.create(pod("p", main={"image": "example.com/app", "imagePullPolicy": "Never"}))
    assert ns.wait("pods", "p", "Ready")
    assert cluster.load_images(cluster.directory / "run/images.tar") == [
        "localhost/busybox:lab",
        "localhost/pause:lab",
    ]
    assert "not an image archive" in failure_of("image", "load", __file__, "--dir", cluster.directory)


def test_a_crashed_component_is_restarted_and_its_log_can_be_followed(cluster):
    def scheduler():
        return next(
            process for process in cluster.status()["processes"] if process["name"] == "kube-scheduler"
        )

    follow = [KUBELING, "logs", "kube-scheduler", "-f", "--tail=1", "--dir", cluster.directory]
    with subprocess.Popen(follow, stdout=subprocess.PIPE, text=True) as following:
        assert following.stdout.readline()
        os.kill(scheduler()["pid"], signal.SIGKILL)
        assert any('"Starting" program="kube-scheduler"' in line for line in following.stdout)
        following.terminate()
    eventually(lambda: scheduler()["state"] == "running")
    assert (scheduler()["restarts"], scheduler()["lastExit"]) == (1, -9)
    assert re.search(r"node1-containerd +\| ", kubeling("logs", "node1", "--dir", cluster.directory).stdout)
    assert "no log of kube-nothing" in failure_of("logs", "kube-nothing", "--dir", cluster.directory)


def test_the_doctor_finds_this_machine_ready():
    assert "ready    sudo kubeling up\n" in kubeling("doctor").stdout
