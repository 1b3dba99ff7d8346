"""What the controllers do that takes real nodes to see."""

import subprocess

import pytest

from kubekit.apimachinery.objects import has_condition, is_terminating
from kubeling.testing import Cluster
from tests.manifests import IDLE, core, deployment, pod, pod_spec


def serving_nodes(pods):
    return sorted(p["spec"]["nodeName"] for p in pods if has_condition(p, "Ready") and not is_terminating(p))


@pytest.mark.long
def test_the_pods_of_a_stopped_node_run_on_the_other():
    flags = {"kube-controller-manager": ["--node-monitor-period=1s", "--node-monitor-grace-period=15s"]}
    brief = {
        "key": "node.kubernetes.io/unreachable",
        "operator": "Exists",
        "effect": "NoExecute",
        "tolerationSeconds": 1,
    }
    spread = {
        "maxSkew": 1,
        "topologyKey": "kubernetes.io/hostname",
        "whenUnsatisfiable": "DoNotSchedule",
        "nodeTaintsPolicy": "Honor",
        "labelSelector": {"matchLabels": {"app": "web"}},
    }
    with Cluster.start(nodes=2, flags=flags) as cluster:
        cluster.create(
            deployment("web", pod_spec(tolerations=[brief], topologySpreadConstraints=[spread]), replicas=2)
        )
        cluster.wait_all("pods", lambda pods: serving_nodes(pods) == ["node1", "node2"])
        cluster.stop_node("node2")
        cluster.wait_all("pods", lambda pods: serving_nodes(pods) == ["node1", "node1"])
        cluster.start_node("node2")
        cluster.wait_all("pods", lambda pods: len(pods) == 2)


def test_a_stateful_set_keeps_its_data_until_its_claim_is_deleted(ns):
    script = f"echo start >> /data/starts; wc -l < /data/starts; {IDLE}"
    mount = {"volumeMounts": [{"name": "data", "mountPath": "/data"}]}
    stateful = deployment("db", pod_spec(script, mount, securityContext={"runAsUser": 1000})) | {
        "kind": "StatefulSet"
    }
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    stateful["spec"]["volumeClaimTemplates"] = [{"metadata": {"name": "data"}, "spec": claim}]
    ns.create(stateful)
    assert ns.wait_for_log("db-0", "\n") == "1\n"
    first = ns.get("pods", "db-0")
    ns.delete("pods", "db-0")
    ns.wait("pods", "db-0", lambda found: found["metadata"]["uid"] != first["metadata"]["uid"])
    assert ns.wait_for_log("db-0", "\n") == "2\n"

    volume = ns.get("pvc", "data-db-0")["spec"]["volumeName"]
    folders = [{"name": "data", "hostPath": {"path": "/var/lib/kubeling/volumes"}}]
    script = f"ls -d /data/{volume}; while test -e /data/{volume}; do sleep 0.2; done; echo removed; {IDLE}"
    ns.create(pod("witness", script, mount, volumes=folders, nodeName=first["spec"]["nodeName"]))
    assert ns.wait_for_log("witness", "\n") == f"/data/{volume}\n"
    ns.delete("sts", "db")
    ns.delete("pvc", "data-db-0")
    ns.wait_gone("pv", volume)
    ns.wait_for_log("witness", "removed")


def test_a_hand_made_folder_is_emptied_by_recycle_and_removed_by_delete(cluster, ns):
    common = {"accessModes": ["ReadWriteOnce"], "storageClassName": ns.namespace}

    def claim_and_release(policy):
        ns.patch("pv", ns.namespace, {"spec": {"persistentVolumeReclaimPolicy": policy}})
        ns.create(
            core(
                "PersistentVolumeClaim", "data", spec={**common, "resources": {"requests": {"storage": "1"}}}
            )
        )
        ns.wait("pvc", "data", lambda claim: claim["status"]["phase"] == "Bound")
        ns.delete("pvc", "data")
        ns.wait_gone("pvc", "data")

    def on_node(script):
        argv = cluster.command_on("node1", "bash", "-ec", script, parent, folder)
        return subprocess.check_output(argv, text=True).splitlines()

    parent = f"/tmp/{ns.namespace}"
    folder = f"{parent}/odd $(name); x"
    # Deeper than a path can name, and with a link to its neighbour at the bottom.
    fill = 'mkdir -p "$1/.hidden"; cd "$1/.hidden"; d=$(printf "%0250d"); for _ in {1..70}; do mkdir $d; cd $d; done'
    on_node(f'{fill}; mkdir "$0/odd"; touch "$0/odd/kept"; ln -s "$0/odd" link')
    spec = {**common, "capacity": {"storage": "1"}, "hostPath": {"path": folder}}
    ns.create(core("PersistentVolume", ns.namespace, spec=spec))
    claim_and_release("Recycle")
    ns.wait("pv", ns.namespace, lambda volume: volume["status"]["phase"] == "Available")
    assert on_node('ls -A "$1"') == []
    on_node(fill)
    claim_and_release("Delete")
    ns.wait_gone("pv", ns.namespace)
    assert on_node('cd "$0"; find . -mindepth 1') == ["./odd", "./odd/kept"]


@pytest.mark.long
def test_an_autoscaler_adds_replicas_for_real_cpu_and_memory_use():
    flags = [
        "--horizontal-pod-autoscaler-sync-period=1s",
        "--horizontal-pod-autoscaler-cpu-initialization-period=0s",
    ]
    resources = {"requests": {"cpu": "10m", "memory": "10Ki"}, "limits": {"cpu": "100m", "memory": "64Mi"}}
    with Cluster.start(nodes=1, flags={"kube-controller-manager": flags}) as cluster:
        for resource in "cpu", "memory":
            cluster.create(deployment(resource, pod_spec("while :; do :; done", {"resources": resources})))
            target = {"name": resource, "target": {"type": "Utilization", "averageUtilization": 50}}
            spec = {
                "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": resource},
                "maxReplicas": 2,
                "metrics": [{"type": "Resource", "resource": target}],
            }
            cluster.create(
                core("HorizontalPodAutoscaler", resource, spec=spec) | {"apiVersion": "autoscaling/v2"}
            )
        cluster.wait_all("hpa", lambda found: [each["status"]["desiredReplicas"] for each in found] == [2, 2])
        cluster.wait_all("pods", lambda pods: len(serving_nodes(pods)) == 4)
