"""What a user of kind or minikube reaches for, on one lab that is found through KUBECONFIG."""

import gzip
import hashlib
import json
import os
import socket
import tarfile

import httpx
import pytest
from tests.e2e.lab.command import failure_of, kubeling
from tests.manifests import core, pod
from tests.polling import eventually

from kubeling.lab.hosts import images
from kubeling.lab.programs import tools
from kubeling.testing import Cluster


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(home))
        patch.setenv("KUBECONFIG", str(home / "lab/kubeconfig"))
        patch.delenv("SUDO_UID", raising=False)
        try:
            kubeling(
                "up", "--dir", home / "lab", "--nodes=1", "--isolated", "--registry", "--publish=18080:30080"
            )
            with Cluster(home / "lab/kubeconfig") as cluster:
                yield cluster
        finally:
            kubeling("down", "--dir", home / "lab")
        assert kubeling("list", "-o", "json").stdout.strip() == "[]"
        assert not (home / "config").exists()


def run_to_end(lab, name, script, **main):
    lab.create(pod(name, script, main=main, restartPolicy="Never"))
    lab.wait("pods", name, lambda each: each["status"]["phase"] in ("Succeeded", "Failed"))
    return lab.logs(name)


def test_the_lab_is_listed_and_merged(lab):
    home = lab.kubeconfig.parents[1]
    (listed,) = json.loads(kubeling("list", "-o", "json").stdout)
    assert (listed["directory"], listed["state"], listed["nodes"]) == (str(home / "lab"), "running", 1)
    merged = os.environ | {"KUBECONFIG": str(home / "config")}
    kubeling("kubeconfig", "--merge", "--dir", home / "lab", env=merged)
    assert "node1/kubelet" in kubeling("status", env=merged).stdout
    with Cluster(home / "config") as through_merged:
        assert "node1" in through_merged.kubectl("get", "nodes").stdout


def test_a_host_is_entered_with_its_tools(lab):
    assert images.BUSYBOX in kubeling("node", "exec", "node1", "--", "ctr", "images", "list", "-q").stdout
    eventually(lambda: "KUBE-SERVICES" in kubeling("node", "exec", "node1", "--", "iptables-save").stdout)
    keys = kubeling(
        "node", "exec", "control", "--", "etcdctl", "get", "--prefix", "--keys-only", "/registry/core/nodes"
    )
    assert keys.stdout.strip() == "/registry/core/nodes/node1"
    assert kubeling("node", "exec", "node1", input="hostname").stdout.strip() == "node1"
    assert "it has control, node1" in failure_of("node", "exec", "node7")


def test_a_component_is_stopped_and_started_and_its_pod_shows_it(lab):
    system = lab.within("kube-system")

    def health():
        return {
            each["metadata"]["name"]: each["conditions"][0]["status"]
            for each in lab.list("componentstatuses")
        }

    assert health() == {"controller-manager": "True", "scheduler": "True", "etcd-0": "True"}
    assert (
        "Starting"
        in system.kubectl("logs", "-l", "component=kube-scheduler", "--tail=-1", "--since=1h").stdout
    )
    assert system.list("pods", labels="k8s-app=kube-proxy")
    assert not lab.within("").list("pods", fields="spec.nodeName=node1")
    assert "kubeling node exec" in system.kubectl("exec", "etcd-control", "--", "sh", check=False).stderr

    kubeling("stop", "kube-scheduler")
    lab.create(pod("waiting"))
    system.wait("pods", "kube-scheduler-control", "Ready=False")
    assert health()["scheduler"] == "False"
    assert "nodeName" not in lab.get("pods", "waiting")["spec"]
    kubeling("start", "kube-scheduler")
    lab.wait("pods", "waiting", "Ready")
    system.wait("pods", "kube-scheduler-control", "Ready")
    assert "no component named scheduler" in failure_of("stop", "scheduler")


@pytest.mark.parametrize(
    ("stopped", "commands"),
    [
        ("node1/containerd", [("restart", "kubelet"), ("image", "load", "images.tar")]),
        ("kube-controller-manager", [("node", "add"), ("node", "add", "--hollow")]),
    ],
)
def test_nothing_waits_for_a_stopped_component(lab, tmp_path, monkeypatch, stopped, commands):
    monkeypatch.chdir(tmp_path)
    kubeling("image", "base", "images.tar")
    kubeling("stop", stopped)
    try:
        for command in commands:
            assert f"start it with `kubeling start {stopped}`" in failure_of(*command)
    finally:
        kubeling("start", stopped)


def test_time_is_not_skipped_beside_real_nodes(lab):
    assert "advance cannot skip time in a lab with real nodes" in failure_of("advance", "1h")


def test_a_published_port_answers_and_wget_takes_a_timeout(lab):
    lab.create(pod("web", "echo hello >/tmp/index.html; exec httpd -f -h /tmp", labels={"app": "web"}))
    spec = {"type": "NodePort", "selector": {"app": "web"}, "ports": [{"port": 80, "nodePort": 30080}]}
    lab.create(core("Service", "web", spec=spec))

    def answer():
        try:
            return httpx.get("http://127.0.0.1:18080", trust_env=False).text
        except httpx.TransportError:
            return None

    assert eventually(answer) == "hello\n"
    assert run_to_end(lab, "client", "wget -T 30 -qO- web") == "hello\n"


@pytest.fixture
def archive(tmp_path):
    images.build_lab_images(tools.static_busybox(), tmp_path / "images.tar")
    with tarfile.open(tmp_path / "images.tar") as tar:
        return tar.extractfile("layer.tar").read(), tar.extractfile("0.json").read()


def test_nodes_pull_what_the_machine_has_pushed(lab, archive):
    name = json.loads(kubeling("status", "-o", "json").stdout)["registry"]
    layer, config = archive

    with httpx.Client(base_url=f"http://{name}", trust_env=False, timeout=60) as registry:

        def push(content, media_type):
            digest = f"sha256:{hashlib.sha256(content).hexdigest()}"
            place = registry.post("/v2/app/blobs/uploads/").headers["location"]
            registry.put(f"{place}&digest={digest}", content=content).raise_for_status()
            return {
                "mediaType": f"application/vnd.oci.image.{media_type}",
                "digest": digest,
                "size": len(content),
            }

        layers = [push(gzip.compress(layer, 1), "layer.v1.tar+gzip")]
        manifest = {"schemaVersion": 2, "config": push(config, "config.v1+json"), "layers": layers}
        headers = {"content-type": "application/vnd.oci.image.manifest.v1+json"}
        registry.put("/v2/app/manifests/1", content=json.dumps(manifest), headers=headers).raise_for_status()
    assert run_to_end(lab, "pulled", "echo pushed", image=f"{name}/app:1") == "pushed\n"
    assert (
        name
        in lab.within("kube-public").get("cm", "local-registry-hosting")["data"]["localRegistryHosting.v1"]
    )


def test_an_engines_image_is_found_by_its_short_name(lab, archive, tmp_path):
    """The engines are stand-ins. Docker lacks the image, and Podman has it under its own kind of name."""
    images.write_archive(tmp_path / "saved.tar", archive[0], {"localhost/myapp:dev": ["sh"]})
    scripts = {
        "docker": "echo No such image >&2; exit 1",
        "podman": f'[ "$*" = "save myapp:dev" ] && cat {tmp_path}/saved.tar',
    }
    for engine, script in scripts.items():
        (tmp_path / engine).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / engine).chmod(0o755)
    with_engines = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    assert "docker.io/library/myapp:dev" in kubeling("image", "load", "myapp:dev", env=with_engines).stdout
    assert run_to_end(lab, "loaded", "echo mine", image="myapp:dev") == "mine\n"
    assert "No such image" in failure_of("image", "load", "other", env=with_engines)


def test_an_edit_to_the_kubelets_configuration_survives_a_restart(lab):
    with (lab.kubeconfig.parent / "hosts/node1/kubelet.yaml").open("a") as file:
        file.write("maxPods: 42\n")
    kubeling("node", "stop", "node1")
    kubeling("node", "start", "node1")
    lab.wait("nodes", "node1", lambda node: node["status"]["capacity"]["pods"] == "42")


@pytest.mark.parametrize(
    ("option", "complaint"),
    [
        ("--publish=8080", "is not [ADDRESS:]HOSTPORT:NODEPORT"),
        ("--publish=53:30053/udp", "only TCP"),
        ("--publish=8080:30080", "needs real nodes"),
        ("--registry", "needs real nodes"),
    ],
)
def test_what_cannot_be_done_is_refused(tmp_path, option, complaint):
    assert complaint in failure_of("up", "--dir", tmp_path / "lab", "--nodes=0", option)
    assert not (tmp_path / "lab").exists()


@pytest.mark.parametrize("option", ["--port={}", "--publish={}:30080"])
def test_a_busy_port_leaves_no_lab_behind(tmp_path, option):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        said = failure_of("up", "--dir", tmp_path / "lab", "--isolated", option.format(port))
    assert f"cannot listen on 127.0.0.1:{port}" in said
    assert not (tmp_path / "lab").exists()
