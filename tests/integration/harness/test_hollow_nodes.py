"""The real kubelet on a runtime that runs nothing."""

import os
import select
import signal
import subprocess

import pytest

from kubeling.testing import Cluster, LabError
from tests.manifests import container, core, deployment, pod, pod_spec


def annotated(manifest, **annotations):
    manifest.setdefault("metadata", {})["annotations"] = {
        f"kubeling.io/{key.replace('_', '-')}": value for key, value in annotations.items()
    }
    return manifest


def in_phase(phase):
    return lambda pod: pod["status"]["phase"] == phase


def main_status(pod):
    return pod["status"]["containerStatuses"][0]


def test_a_misspelt_node_is_answered_with_the_hollow_nodes_names(cluster):
    with pytest.raises(LabError, match=r"no node named holow1; it has .*hollow1"):
        cluster.stop_node("holow1")


def test_pods_run_with_addresses_and_go_with_their_owner(cluster, ns):
    assert len(cluster.list("nodes", labels="kubeling.io/simulated=true")) == 2
    main = {"readinessProbe": {"httpGet": {"port": 80}}, "securityContext": {"runAsNonRoot": True}}
    spec = pod_spec(main=main, initContainers=[container("first"), container("side", restartPolicy="Always")])
    ns.create(deployment("web", spec, replicas=4))
    ns.wait("deployments", "web", lambda d: d["status"]["availableReplicas"] == 4)
    pods = ns.list("pods")
    assert len({p["status"]["podIP"] for p in pods}) == 4
    assert {p["spec"]["nodeName"] for p in pods} == {"hollow1", "hollow2"}
    assert "simulated" in ns.logs(pods[0]["metadata"]["name"], "main")
    assert "simulated" in ns.kubectl("exec", pods[0]["metadata"]["name"], "--", "true", check=False).stderr
    ns.delete("deployments", "web")
    ns.wait_all("pods", lambda pods: not pods)


@pytest.mark.parametrize(("code", "phase"), [(0, "Succeeded"), (3, "Failed")])
def test_a_pod_can_be_made_to_end(ns, code, phase):
    ns.create(pod("p", restartPolicy="Never"))
    ns.wait("pods", "p", "Ready")
    ns.finish_pod("p", code)
    assert main_status(ns.wait("pods", "p", in_phase(phase)))["state"]["terminated"]["exitCode"] == code


def test_a_template_says_how_its_pods_end(ns):
    template = annotated({"spec": pod_spec(restartPolicy="Never")}, exit_after="50ms")
    spec = {"completions": 3, "template": template}
    ns.create({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "j"}, "spec": spec})
    ns.create(annotated(pod("crashing"), exit_code="1"))
    ns.create(annotated(pod("mistyped", restartPolicy="Never"), exit_code="one"))
    assert ns.wait("jobs", "j", "Complete")["status"]["succeeded"] == 3
    ns.wait("pods", "crashing", lambda p: main_status(p)["state"]["waiting"]["reason"] == "CrashLoopBackOff")
    ended = main_status(ns.wait("pods", "mistyped", in_phase("Failed")))["state"]["terminated"]
    assert "must be a number from 0 to 255" in ended["message"]


def test_a_probe_can_be_made_to_fail(ns):
    ns.create(
        pod(
            "p",
            main={"readinessProbe": {"tcpSocket": {"port": 1}, "periodSeconds": 1, "failureThreshold": 1}},
        )
    )
    ns.wait("pods", "p", "Ready")
    ns.patch("pods", "p", annotated({}, failing_probe="readiness"))
    assert main_status(ns.wait("pods", "p", lambda p: not main_status(p)["ready"]))["restartCount"] == 0


def test_a_pod_waits_for_its_config_map_and_gets_its_claim(ns):
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    ns.create(core("PersistentVolumeClaim", "data", spec=claim))
    volumes = [
        {"name": "c", "configMap": {"name": "c"}},
        {"name": "d", "persistentVolumeClaim": {"claimName": "data"}},
    ]
    mounts = [{"name": name, "mountPath": f"/{name}"} for name in "cd"]
    ns.create(pod("p", main={"volumeMounts": mounts}, volumes=volumes))
    ns.wait_all("events", bool, fields="reason=FailedMount")
    ns.create(core("ConfigMap", "c"))
    assert ns.wait("pods", "p", "Ready")["status"]["phase"] == "Running"


def test_an_added_node_has_its_size_and_a_lost_one_gives_up_its_pods(cluster, ns):
    name = cluster.add_node(cpu="64", memory="1Ti", zone="far")
    node = cluster.get("nodes", name)
    assert (node["status"]["allocatable"]["cpu"], node["status"]["allocatable"]["memory"]) == ("64", "1Ti")
    in_zone = {"topology.kubernetes.io/zone": "far"}
    ns.create(pod("stays", nodeSelector=in_zone, tolerations=[{"operator": "Exists"}]))
    ns.create(pod("goes", nodeSelector=in_zone))
    for each in "stays", "goes":
        ns.wait("pods", each, "Ready")

    cluster.partition_node(name)
    ns.wait("pods", "goes", lambda p: p["metadata"]["deletionTimestamp"])
    cluster.heal_node(name)
    ns.wait_gone("pods", "goes")
    assert main_status(ns.wait("pods", "stays", "Ready"))["restartCount"] == 0

    cluster.stop_node(name)
    assert [n["state"] for n in cluster.status()["nodes"] if n["name"] == name] == ["stopped"]
    with pytest.raises(LabError, match="is stopped"):
        cluster.partition_node(name)
    cluster.start_node(name)
    ns.wait("pods", "stays", lambda p: main_status(p)["restartCount"] == 1)

    cluster.remove_node(name)
    assert [n["name"] for n in cluster.status()["nodes"]] == ["hollow1", "hollow2"]


@pytest.mark.parametrize("size", [{"cpu": "many"}, {"memory": "-1"}, {"zone": "a zone"}])
def test_a_wrong_size_is_refused_by_name(cluster, size):
    with pytest.raises(LabError, match=f"--{next(iter(size))}: "):
        cluster.add_node(**size)


def test_a_resource_that_is_added_to_a_node_is_allocatable_at_once(cluster):
    cluster.patch(
        "nodes", "hollow1", {"status": {"capacity": {"example.com/gpu": "2"}}}, subresource="status"
    )
    try:
        cluster.wait("nodes", "hollow1", lambda node: node["status"]["allocatable"]["example.com/gpu"] == "2")
    finally:
        gone = {"example.com/gpu": None}
        cluster.patch(
            "nodes", "hollow1", {"status": {"capacity": gone, "allocatable": gone}}, subresource="status"
        )


@pytest.mark.long
def test_several_processes_share_the_nodes_and_end_with_the_first():
    with Cluster.start(hollow_nodes=6, flags={"hollow-nodes": ["--processes=2"]}) as cluster:
        cluster.create(deployment("web", pod_spec(), replicas=12))
        cluster.wait("deployments", "web", lambda d: d["status"]["availableReplicas"] == 12)
        assert len({each["spec"]["nodeName"] for each in cluster.list("pods")}) == 6
        assert len(cluster.list("events", fields="reason=Starting")) == 6  # no node has two kubelets
        [first] = [each["pid"] for each in cluster.status()["processes"] if each["name"] == "hollow-nodes"]
        [second] = children_of(first)
        with open(os.pidfd_open(int(second)), "rb") as end_of_second:
            os.kill(first, signal.SIGKILL)
            assert select.select([end_of_second], [], [], 60)[0]


def children_of(pid):
    return subprocess.run(["pgrep", "-P", str(pid)], capture_output=True, check=True).stdout.split()
