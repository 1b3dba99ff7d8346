"""Pulls from a registry inside the lab, and both garbage collectors."""

import base64
import io
import json
import os
import random
import signal
import subprocess
import tarfile

import yaml

from kubeling.lab.hosts.images import write_archive
from tests.e2e.kubelet.node import container_status, in_phase, waiting_for
from tests.manifests import IDLE, IMAGE, core, pod
from tests.polling import eventually

REGISTRY = "10.200.0.11:5000"
LOGINS = "robot:$2b$04$FgOHXe9ODQBeR9gcsIwRh.iCIv9r4XmxVTGZ9PXwLXzQlMXyLqDOK\n"  # the password is sesame


def test_a_private_image_is_pulled_once_the_pod_has_its_secret(node, tmp_path):
    (tmp_path / "logins").write_text(LOGINS)
    config = {
        "version": "0.1",
        "http": {"addr": REGISTRY},
        "storage": {"inmemory": {}},
        "auth": {"htpasswd": {"realm": "lab", "path": str(tmp_path / "logins")}},
    }
    (tmp_path / "registry.yaml").write_text(yaml.safe_dump(config))
    node.spawn(
        "docker-registry",
        "serve",
        tmp_path / "registry.yaml",
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    (node.home / "registries" / REGISTRY).mkdir()
    (node.home / "registries" / REGISTRY / "hosts.toml").write_text(f'[host."http://{REGISTRY}"]\n')
    eventually(lambda: REGISTRY in node.run("ss", "-ltn"))
    image = f"{REGISTRY}/team/app:1"
    node.ctr("images", "push", "--plain-http", "--user", "robot:sesame", image, IMAGE)

    node.ns.create(pod("without", main={"image": image}))
    node.ns.wait("pods", "without", waiting_for("ImagePullBackOff"))
    summaries = {"Error: ErrImagePull", "Error: ImagePullBackOff"}
    node.ns.wait_all("events", lambda events: summaries < {event["message"] for event in events})
    logins = {"auths": {REGISTRY: {"auth": base64.b64encode(b"robot:sesame").decode()}}}
    node.ns.create(
        core(
            "Secret",
            "login",
            type="kubernetes.io/dockerconfigjson",
            stringData={".dockerconfigjson": json.dumps(logins)},
        )
    )
    node.ns.create(pod("with", main={"image": image}, imagePullSecrets=[{"name": "login"}]))
    assert container_status(node.ns.wait("pods", "with", "Ready"))["imageID"]
    node.ns.wait_all(
        "events",
        lambda events: any("Successfully pulled" in e["message"] for e in events),
        fields="reason=Pulled",
    )
    node.ns.create(pod("always", main={"image": image, "imagePullPolicy": "Always"}))
    node.ns.wait("pods", "always", waiting_for("ImagePullBackOff"))


def test_dead_containers_are_trimmed_and_a_strangers_are_left(node):
    node.configure(crashLoopBackOff={"maxContainerRestartPeriod": "1s"})
    node.ctr("containers", "create", IMAGE, "stranger")
    script = f"echo >>/v/runs; [ $(wc -l </v/runs) -ge 4 ] || exit 1; {IDLE}"
    node.ns.create(
        pod(
            "p",
            script,
            {"volumeMounts": [{"name": "v", "mountPath": "/v"}]},
            volumes=[{"name": "v", "emptyDir": {}}],
        )
    )
    meta = node.ns.wait("pods", "p", lambda p: container_status(p)["restartCount"] == 3)["metadata"]
    logs = node.home / f"var-log/pods/{meta['namespace']}_p_{meta['uid']}/main"
    eventually(lambda: sorted(log.name for log in logs.iterdir()) == ["2.log", "3.log"])
    assert len(node.containers_of("p")) == 2
    assert "stranger" in node.ctr("containers", "list", "-q")
    node.ctr("containers", "delete", "stranger")


def filler_layer(seed):
    layer = io.BytesIO()
    with tarfile.open(fileobj=layer, mode="w") as tar:
        entry = tarfile.TarInfo("filler")
        entry.size = 8 << 20
        tar.addfile(entry, io.BytesIO(random.Random(seed).randbytes(entry.size)))
    return layer.getvalue()


def test_a_full_image_disk_loses_unused_images_and_then_evicts(node, tmp_path):
    def images():
        return {name for name in node.ctr("images", "list", "-q").split() if name.startswith("localhost/")}

    eventually(lambda: not node.ctr("containers", "list", "-q"))
    store = "/var/lib/containerd"
    containerd = node.pid_of("node1/containerd")
    os.kill(containerd, signal.SIGSTOP)  # or it may remove a snapshot in the middle of the copy
    try:
        node.run(
            "sh",
            "-ec",
            f"mkdir /run/small; mount -t tmpfs -o size=100m tmpfs /run/small;"
            f" cp -a {store}/. /run/small; mount --bind /run/small {store}",
        )
    finally:
        os.kill(containerd, signal.SIGKILL)
    node.ns.create(pod("first"))  # which shows that containerd is back
    node.ns.wait("pods", "first", "Ready")
    for number in range(4):  # 16 MiB each, packed and unpacked
        write_archive(
            tmp_path / "image.tar", filler_layer(number), {f"localhost/filler:{number}": ["/filler"]}
        )
        node.ctr("images", "import", tmp_path / "image.tar")
    node.ns.create(pod("dead", main={"image": "localhost/filler:0"}, restartPolicy="Never"))
    node.ns.wait("pods", "dead", in_phase("Failed"))
    node.ns.kubectl("delete", "pod", "first")

    node.configure(imageGCHighThresholdPercent=60, imageGCLowThresholdPercent=50, imageMinimumGCAge="1s")
    eventually(lambda: len(images()) == 4)
    assert images() > {IMAGE, "localhost/pause:lab", "localhost/filler:0"}

    node.configure(evictionHard={"imagefs.available": "30%"}, evictionPressureTransitionPeriod="1s")
    node.ns.create(pod("greedy", f"dd if=/dev/zero of=/tmp/fill bs=1M count=56; {IDLE}"))
    evicted = node.ns.wait("pods", "greedy", in_phase("Failed"))["status"]
    assert evicted["reason"] == "Evicted" and "ephemeral-storage" in evicted["message"]
    assert images() == {IMAGE, "localhost/pause:lab", "localhost/filler:0"}
