"""kube-scheduler as a program, on a real API server. The nodes are objects without a kubelet."""

import base64
import contextlib
import re
import socket
import ssl
import subprocess
import sys
from collections import Counter
from pathlib import Path

import httpx
import pytest
import yaml

from kubekit.apimachinery.objects import condition_of
from kubeling.testing import Cluster
from tests import manifests

MANUAL = (Path(__file__).parents[2] / "docs/scheduler.md").read_text()
(PLUGIN,) = re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL)
CONFIG, POLICY = re.findall(r"```yaml\n(.*?)```", MANUAL, re.DOTALL)


@pytest.fixture(scope="module")
def cluster():
    """Of its own, because nodes belong to no namespace and each test brings its scheduler."""
    with Cluster.start(without=["kube-scheduler"]) as started:
        yield started


@pytest.fixture
def add_node(ns):
    names = []

    def add(name, cpu="4", **labels):
        room = {"cpu": cpu, "memory": "4Gi", "pods": "100"}
        node = manifests.core("Node", name, status={"capacity": room, "allocatable": room})
        node["metadata"]["labels"] = {"kubernetes.io/hostname": name, **labels}
        names.append(ns.create(node)["metadata"]["name"])

    yield add
    for pod in ns.list("pods"):
        ns.delete("pods", pod["metadata"]["name"], grace_seconds=0)
    for name in names:
        ns.delete("nodes", name)


@pytest.fixture
def start(cluster):
    with contextlib.ExitStack() as stack:

        def start(*flags):
            common = [f"--kubeconfig={cluster.directory}/pki/kube-scheduler.conf", "--secure-port=0"]
            process = stack.enter_context(
                subprocess.Popen([sys.executable, "-m", "kube_scheduler", *common, *flags])
            )
            stack.callback(process.terminate)
            return process

        yield start


def add_pod(ns, name, cpu="1", labels=None, **spec):
    spec = {"tolerations": [{"operator": "Exists"}], "terminationGracePeriodSeconds": 0, **spec}
    ns.create(manifests.pod(name, main={"resources": {"requests": {"cpu": cpu}}}, labels=labels, **spec))


def node_of(ns, name):
    return ns.wait("pods", name, lambda pod: pod["spec"]["nodeName"])["spec"]["nodeName"]


def refused(ns, name, reason):
    ns.wait("pods", name, lambda pod: reason in (condition_of(pod, "PodScheduled") or {})["message"])


def test_the_manual_leads_to_a_running_plugin_that_explains_itself(cluster, ns, add_node, start, tmp_path):
    (tmp_path / "quiet.py").write_text(PLUGIN)
    (tmp_path / "scheduler.yaml").write_text(CONFIG)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    serving = [
        "--bind-address=127.0.0.1",
        f"--secure-port={port}",
        f"--client-ca-file={cluster.directory}/pki/ca.crt",
    ]
    add_node("a", noisy="true")
    add_node("b", noisy="true")
    start(f"--config={tmp_path}/scheduler.yaml", *serving)
    add_pod(ns, "foreign")
    add_pod(ns, "calm", schedulerName="mine")
    refused(ns, "calm", "0/2 nodes are available: 2 node(s) were too noisy.")
    ns.patch("nodes", "a", {"metadata": {"labels": {"noisy": None}}})
    assert node_of(ns, "calm") == "a"
    assert "conditions" not in ns.get("pods", "foreign")["status"]

    user = yaml.safe_load(cluster.kubeconfig.read_text())["users"][0]["user"]
    pem = b"".join(base64.b64decode(user[f"client-{part}-data"]) for part in ("certificate", "key"))
    (tmp_path / "me.pem").write_bytes(pem)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE

    def explain(name):
        return httpx.get(
            f"https://127.0.0.1:{port}/explain/{ns.namespace}/{name}", verify=tls, trust_env=False
        )

    assert explain("calm").status_code in (401, 403)
    tls.load_cert_chain(tmp_path / "me.pem")
    assert explain("foreign").status_code == 404
    explanation = explain("calm").json()
    assert explanation["refused"] == [{"node": "b", "plugin": "Quiet", "reasons": ["node(s) were too noisy"]}]
    assert (explanation["candidates"][0]["scores"]["Quiet"], explanation["weights"]["Quiet"]) == (100, 5)


def test_the_manuals_policy(ns, add_node, start, tmp_path):
    (tmp_path / "policy.yaml").write_text(POLICY)
    add_node("plain", "64")
    add_node("fast", fast="")
    add_node("retiring", "64", fast="", retiring="")
    start(f"--policy-config-file={tmp_path}/policy.yaml", "--leader-elect=false")
    add_pod(ns, "p")
    assert node_of(ns, "p") == "fast"


def test_no_node_is_overcommitted_when_the_leader_is_killed(ns, add_node, start):
    timing = {"lease-duration": "3s", "renew-deadline": "2500ms", "retry-period": "200ms"}
    flags = [f"--leader-elect-{name}={value}" for name, value in timing.items()]
    add_node("small", "1")
    add_node("large", "3")
    leader = start(*flags)
    add_pod(ns, "p0", "250m")
    node_of(ns, "p0")
    start(*flags)
    for number in range(1, 30):
        add_pod(ns, f"p{number}", "250m")
        if number == 8:
            leader.kill()
    pods = ns.wait_all("pods", lambda pods: all(condition_of(pod, "PodScheduled") for pod in pods))
    assert Counter(pod["spec"].get("nodeName") for pod in pods) == {"small": 4, "large": 12, None: 14}


def test_preemption_marks_its_victim_and_nominates_the_node(ns, add_node, start):
    priority = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "value": 9}
    ns.create(priority | {"metadata": {"name": "high"}})
    add_node("n", "1")
    start("--leader-elect=false")
    add_pod(ns, "low", terminationGracePeriodSeconds=600)
    node_of(ns, "low")
    add_pod(ns, "vip", priorityClassName="high")
    victim = ns.wait("pods", "low", lambda pod: pod["metadata"]["deletionTimestamp"])
    assert condition_of(victim, "DisruptionTarget")["reason"] == "PreemptionByScheduler"
    ns.wait("pods", "vip", lambda pod: pod["status"]["nominatedNodeName"] == "n")
    ns.delete("pods", "low", grace_seconds=0)
    assert node_of(ns, "vip") == "n"


def test_claim_that_waits_for_its_pod_gets_a_volume_in_reach(ns, add_node, start):
    waiting = {"provisioner": "kubernetes.io/no-provisioner", "volumeBindingMode": "WaitForFirstConsumer"}
    ns.create(
        {"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": "local"}} | waiting
    )
    common, size = {"storageClassName": "local", "accessModes": ["ReadWriteOnce"]}, {"storage": "1Gi"}
    term = {"matchExpressions": [{"key": "disk", "operator": "Exists"}]}
    local = {"local": {"path": "/data"}, "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}}
    ns.create(manifests.core("PersistentVolume", "v", spec=common | local | {"capacity": size}))
    ns.create(manifests.core("PersistentVolumeClaim", "c", spec=common | {"resources": {"requests": size}}))
    add_node("roomy", "64")
    add_node("with-disk", disk="")
    start("--leader-elect=false")
    add_pod(ns, "p", volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": "c"}}])
    assert node_of(ns, "p") == "with-disk"
    assert ns.get("persistentvolumeclaims", "c")["spec"]["volumeName"] == "v"


def test_two_profiles_run_the_two_examples(ns, add_node, start, tmp_path):
    def profile(name, plugin, **args):
        plugin = f"kubeling.scheduler.examples.{plugin}"
        enabled = {"multiPoint": {"enabled": [{"name": plugin, "weight": 5}]}}
        return {"schedulerName": name, "plugins": enabled, "pluginConfig": [{"name": plugin, "args": args}]}

    profiles = [profile("gang", "gang:Gang", timeout=2.5), profile("green", "low_carbon:LowCarbon")]
    config = yaml.safe_load(CONFIG) | {"profiles": profiles, "podMaxBackoffSeconds": 1}
    (tmp_path / "scheduler.yaml").write_text(yaml.safe_dump(config))
    add_node("coal", "2")
    start(f"--config={tmp_path}/scheduler.yaml")
    for name in "abc":
        add_pod(
            ns, name, labels={"example.com/gang": "job", "example.com/gang-size": "3"}, schedulerName="gang"
        )
    refused(ns, "a", "gang job found no room for 3 pods")
    assert not any("nodeName" in pod["spec"] for pod in ns.list("pods"))
    add_node("wind", "1", **{"example.com/carbon": "10"})
    assert Counter(node_of(ns, name) for name in "abc") == {"coal": 2, "wind": 1}
    add_pod(ns, "clean", "0", schedulerName="green")
    assert node_of(ns, "clean") == "wind"
