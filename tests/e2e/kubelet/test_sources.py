"""Static pods, a standalone kubelet, `--runonce`, and a kubelet that is killed."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from kubeling.testing import Cluster
from tests.e2e.kubelet.node import Node, container_status, shell
from tests.manifests import container, core, pod
from tests.polling import eventually

KUBELET = [
    sys.executable,
    str(Path(sys.executable).with_name("kubelet")),
    "--pod-cidr=10.244.9.0/24",
    "--fail-swap-on=false",
    "--eviction-hard=",
]


def identity(of_pod):
    status = container_status(of_pod)
    return status["containerID"], status["restartCount"], status["ready"], of_pod["status"]["startTime"]


def test_a_static_pod_has_a_mirror_and_outlasts_a_broken_manifest(node):
    def manifest(word):
        static = pod("web", f"echo {word}; trap exit TERM; sleep 1000 & wait")
        static["metadata"]["namespace"] = node.ns.namespace
        return yaml.safe_dump(static)

    ns, folder = node.ns, node.home / "manifests"
    (folder / "web.yaml~").write_text(manifest("backup"))
    (folder / ".web.yaml.swp").write_bytes(b"\0\1")
    (folder / "web.yaml").write_bytes(b"\xef\xbb\xbf\r\n" + manifest("one").replace("\n", "\r\n").encode())
    first = ns.wait("pods", "web-node1", "Ready")
    assert first["metadata"]["ownerReferences"][0]["name"] == "node1"
    ns.wait_for_log("web-node1", "one")

    (folder / "web.yaml").write_text(manifest("two")[:60])
    eventually(lambda: "Cannot use a static pod manifest" in node.log())
    ns.delete("pods", "web-node1")
    again = ns.wait(
        "pods",
        "web-node1",
        lambda p: p["metadata"]["uid"] != first["metadata"]["uid"] and container_status(p),
    )
    assert identity(again) == identity(first)

    (folder / "web.yaml").write_text(manifest("two"))
    ns.wait("pods", "web-node1", lambda p: container_status(p)["containerID"] != identity(first)[0])
    ns.wait_for_log("web-node1", "two")
    (folder / "web.yaml").unlink()
    ns.wait_gone("pods", "web-node1")
    eventually(lambda: not node.containers_of("web-node1"))


def test_a_file_that_never_was_a_manifest_holds_up_no_other_pods_removal(node):
    ns, folder = node.ns, node.home / "manifests"
    for name in "stays", "goes":
        static = pod(name)
        static["metadata"]["namespace"] = ns.namespace
        (folder / name).write_text(yaml.safe_dump(static))
    ns.create(pod("deleted"))
    for name in "stays-node1", "goes-node1", "deleted":
        ns.wait("pods", name, "Ready")
    kubelet = node.pid_of("node1/kubelet")
    os.kill(kubelet, signal.SIGSTOP)
    (folder / "stays").write_text("kind: [")
    ns.delete("pods", "deleted", grace_seconds=0)
    os.kill(kubelet, signal.SIGKILL)
    eventually(lambda: not node.containers_of("deleted"))
    (folder / "goes").unlink()
    ns.wait_gone("pods", "goes-node1")
    assert node.containers_of("stays-node1") & node.running()
    (folder / "stays").unlink()
    ns.wait_gone("pods", "stays-node1")


def test_a_killed_kubelet_restarts_no_container_even_without_the_api_server(node):
    ns = node.ns
    ns.create(core("Secret", "s", stringData={"word": "sesame"}))
    probe = {"exec": {"command": ["true"]}, "periodSeconds": 1}
    main = {
        "readinessProbe": probe,
        "startupProbe": probe,
        "volumeMounts": [{"name": "s", "mountPath": "/s"}],
    }
    ns.create(pod("steady", main=main, volumes=[{"name": "s", "secret": {"secretName": "s"}}]))
    ns.create(
        pod(
            "watched",
            main={
                "livenessProbe": {"exec": {"command": ["test", "!", "-e", "/tmp/ill"]}, "periodSeconds": 1}
            },
        )
    )
    before = ns.wait("pods", "steady", "Ready")
    watched = container_status(ns.wait("pods", "watched", "Ready"))["containerID"].partition("://")[2]

    api_server = node.pid_of("kube-apiserver")
    os.kill(api_server, signal.SIGSTOP)
    try:
        os.kill(node.pid_of("node1/kubelet"), signal.SIGKILL)
        node.ctr("tasks", "exec", "--exec-id", "ill", watched, "touch", "/tmp/ill")
        # Only a kubelet that has restored the pod from its disk can act on the probe.
        eventually(lambda: watched not in node.running())
    finally:
        os.kill(api_server, signal.SIGCONT)
    ns.wait("pods", "watched", lambda p: container_status(p)["restartCount"] == 1)
    after = ns.get("pods", "steady")
    assert (
        identity(after) == identity(before)
        and after["status"]["conditions"] == before["status"]["conditions"]
    )
    assert shell(ns, "steady", "cat /s/word") == "sesame"


def test_a_kubelet_killed_in_the_middle_of_a_start_does_not_fail_it(node):
    ns, runtime_log = node.ns, node.cluster.directory / "logs/node1-containerd.log"
    ns.create(pod("host"))
    host = ns.wait("pods", "host", "Ready")["metadata"]
    before = node.containers_of("host")
    # containerd opens the log during the start, and so waits there until the pipe has a reader.
    folder = f"/var/log/pods/{host['namespace']}_host_{host['uid']}/late"
    node.run("sh", "-c", 'mkdir "$0" && mkfifo "$0/0.log"', folder)

    late = {"spec": {"ephemeralContainers": [container("late")]}}
    ns.patch("pods", "host", late, subresource="ephemeralcontainers")
    (started,) = eventually(lambda: node.containers_of("host") - before)
    eventually(lambda: f'StartContainer for \\"{started}' in runtime_log.read_text())
    os.kill(node.pid_of("node1/kubelet"), signal.SIGKILL)
    eventually(lambda: f'RemoveContainer for \\"{started}' in runtime_log.read_text())
    node.spawn("cat", f"{folder}/0.log")
    after = ns.wait("pods", "host", lambda p: "waiting" not in container_status(p, "late")["state"])
    assert list(container_status(after, "late")["state"]) == ["running"]
    assert container_status(after, "late")["containerID"].endswith(started)


def test_a_pod_deleted_while_the_kubelet_was_down_is_cleared_away(node):
    node.ns.create(pod("p"))
    uid = node.ns.wait("pods", "p", "Ready")["metadata"]["uid"]
    assert uid in node.paths_under("/var/lib/kubelet/pods")
    kubelet = node.pid_of("node1/kubelet")
    os.kill(kubelet, signal.SIGSTOP)
    node.ns.delete("pods", "p", grace_seconds=0)
    os.kill(kubelet, signal.SIGKILL)
    eventually(lambda: not node.containers_of("p"))
    eventually(
        lambda: uid not in node.paths_under("/var/lib/kubelet/pods", "/var/log/pods", "/sys/fs/cgroup/")
    )


def test_a_dead_sandbox_restarts_every_container_of_its_pod(node):
    node.ns.create(
        pod(
            "p",
            containers=[container("main"), container("other")],
            initContainers=[container("init", "true")],
        )
    )
    node.ns.wait("pods", "p", "Ready")
    [sandbox] = node.ctr(
        "containers",
        "list",
        "-q",
        'labels."io.kubernetes.pod.name"==p,labels."io.cri-containerd.kind"==sandbox',
    ).split()
    node.ctr("tasks", "kill", "--signal", "KILL", sandbox)
    names = ("init", "main", "other")
    node.ns.wait(
        "pods",
        "p",
        lambda p: all(
            container_status(p, n)["restartCount"] == 1 and container_status(p, n)["ready"] for n in names
        ),
    )


def test_pods_outlast_a_restart_of_containerd(node):
    node.ns.create(pod("p"))
    before = node.ns.wait("pods", "p", "Ready")
    node.cluster.restart("containerd")
    node.ns.create(pod("later"))
    node.ns.wait("pods", "later", "Ready")
    assert identity(node.ns.get("pods", "p")) == identity(before)


@pytest.fixture(scope="module")
def bare_node(mounts):
    """A node with a runtime and no kubelet."""
    with Cluster.start(
        nodes=1, without=["kubelet", "kube-proxy", "kube-scheduler"], mounts=mounts
    ) as cluster:
        yield Node(cluster)


def test_runonce_reports_each_pod_and_fails_if_one_did(bare_node, tmp_path):
    def run_once():
        command = bare_node.cluster.command_on(
            "node1", *KUBELET, "--runonce", f"--pod-manifest-path={tmp_path}"
        )
        return subprocess.run(command, capture_output=True, text=True, timeout=120)

    (tmp_path / "good.json").write_text(json.dumps(pod("good")))
    done = run_once()
    assert (done.returncode, done.stdout) == (0, "default/good-node1: started\n"), done.stderr
    started = bare_node.containers_of("good-node1")
    assert started <= bare_node.running()

    (tmp_path / "bad.json").write_text(
        json.dumps(pod("bad", main={"image": "localhost/absent:1", "imagePullPolicy": "Never"}))
    )
    (tmp_path / "mapped.json").write_text(json.dumps(pod("mapped", hostUsers=False)))
    (tmp_path / "broken.yaml").write_text("kind: [")
    done = run_once()
    assert done.returncode == 1 and "error: 3 of 4 static pods failed" in done.stderr
    assert "default/mapped-node1: failed: this kubelet does not support user namespaces" in done.stdout
    assert "default/bad-node1: failed: container main: ErrImageNeverPull" in done.stdout
    assert "broken.yaml: failed: line 2" in done.stdout
    assert bare_node.containers_of("good-node1") == started


def test_standalone_runs_the_pods_of_a_url_and_keeps_them_while_it_fails(bare_node, tmp_path):
    def running():
        return bare_node.containers_of("served-node1") & bare_node.running()

    served, log = tmp_path / "pods.yaml", tmp_path / "kubelet.log"
    served.write_text(yaml.safe_dump({"apiVersion": "v1", "kind": "PodList", "items": [pod("served")]}))
    bare_node.spawn(
        sys.executable,
        "-m",
        "http.server",
        "-b",
        "127.0.0.1",
        "-d",
        tmp_path,
        "8000",
        stderr=subprocess.DEVNULL,
    )
    with log.open("w") as output:
        kubelet = bare_node.spawn(
            *KUBELET,
            "--manifest-url=http://127.0.0.1:8000/pods.yaml",
            "--http-check-frequency=200ms",
            stderr=output,
        )
    started = eventually(running)
    assert bare_node.run("busybox", "wget", "-qO-", "http://127.0.0.1:10248/healthz") == "ok"

    served.unlink()
    eventually(lambda: "HTTP 404" in log.read_text())
    assert running() == started
    served.write_text("{apiVersion: v1, kind: PodList, items: []}")
    eventually(lambda: not running())
    kubelet.stdin.close()
    assert kubelet.wait(30) == 0
