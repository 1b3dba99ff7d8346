"""What moves or clears the whole cluster. These tests have one of their own."""

import json
import subprocess
import sys

import pytest

from kubekit.apimachinery.times import parse_time
from kubeling.testing import Cluster, LabError
from tests.manifests import core, definition, deployment, pod, pod_spec

HOUR = 3600


@pytest.fixture(scope="module")
def own_cluster():
    with Cluster.start(hollow_nodes=2) as started:
        yield started


@pytest.fixture
def cluster(own_cluster):
    yield own_cluster
    own_cluster.reset()


def job_spec(annotations, **fields):
    template = {"metadata": {"annotations": annotations}, "spec": pod_spec(restartPolicy="Never")}
    return {"template": template, **fields}


def job(name, annotations, **fields):
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": name},
        "spec": job_spec(annotations, **fields),
    }


def names(objects):
    return sorted(obj["metadata"]["name"] for obj in objects)


def test_a_cron_job_fires_at_each_time_and_nodes_stay_ready(cluster):
    spec = {
        "schedule": "17 * * * *",
        "concurrencyPolicy": "Forbid",
        "successfulJobsHistoryLimit": 100,
        "jobTemplate": {"spec": job_spec({"kubeling.io/exit-after": "5m"})},
    }
    cluster.create(
        {"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "hourly"}, "spec": spec}
    )
    conditions = [node["status"]["conditions"] for node in cluster.list("nodes")]
    cluster.advance(6 * HOUR)
    starts = sorted(parse_time(each["metadata"]["creationTimestamp"]) for each in cluster.list("jobs"))
    assert len(starts) in (6, 7)  # real time passes too
    assert all(17 * 60 <= start % HOUR < 18 * 60 for start in starts)
    for before, node in zip(conditions, cluster.list("nodes"), strict=True):
        assert [each["lastTransitionTime"] for each in node["status"]["conditions"]] == [
            each["lastTransitionTime"] for each in before
        ]


def test_deadlines_back_offs_and_ttls_run_out(cluster):
    cluster.create(job("late", {}, activeDeadlineSeconds=1800))
    cluster.create(job("failing", {"kubeling.io/exit-code": "1"}, backoffLimit=5))
    cluster.create(job("swept", {"kubeling.io/exit-code": "0"}, ttlSecondsAfterFinished=1800))
    cluster.create(pod("late", activeDeadlineSeconds=1800))
    cluster.advance(1200)
    assert cluster.get("jobs", "failing")["status"]["failed"] == 6
    assert cluster.get("jobs", "late")["status"]["active"] == 1
    assert cluster.get("jobs", "swept")
    cluster.advance(1200)
    assert names(cluster.list("jobs")) == ["failing", "late"]
    assert cluster.get("jobs", "late")["status"]["conditions"][-1]["reason"] == "DeadlineExceeded"
    assert cluster.get("pods", "late")["status"]["reason"] == "DeadlineExceeded"


def test_a_stopped_nodes_pods_are_evicted_once_their_toleration_ends(cluster):
    cluster.create(pod("p", nodeName="hollow1"))
    cluster.wait("pods", "p", "Ready")
    cluster.stop_node("hollow1")
    cluster.advance(120)
    assert "deletionTimestamp" not in cluster.get("pods", "p")["metadata"]
    cluster.advance(400)
    assert "deletionTimestamp" in cluster.get("pods", "p")["metadata"]
    cluster.start_node("hollow1")


def test_credentials_and_restarted_programs_survive_a_long_skip(cluster):
    token = cluster.kubectl("create", "token", "default").stdout.strip()
    before = cluster.create(core("ConfigMap", "before"))["metadata"]["creationTimestamp"]
    command = [sys.executable, "-m", "kubeling_cli", "advance", "20000h", "--dir", cluster.directory]
    assert "ahead of this machine" in subprocess.check_output(command, text=True)
    cluster.restart("kube-apiserver")
    after = cluster.kubectl("create", "configmap", "after", "-ojsonpath={.metadata.creationTimestamp}").stdout
    assert parse_time(after) - parse_time(before) >= 20000 * HOUR
    review = cluster.request(
        "POST", "/apis/authentication.k8s.io/v1/tokenreviews", {"spec": {"token": token}}
    )
    assert review["status"]["authenticated"]
    with pytest.raises(LabError, match="forward"):
        cluster.advance(-1)


def test_a_reset_removes_what_tests_made_whatever_holds_it(cluster):
    kinds = "namespaces", "crds", "clusterroles", "nodes", "services", "pods", "deployments", "ipaddresses"
    everywhere = cluster.within("")
    before = {kind: names(everywhere.list(kind)) for kind in kinds}
    service = core("Service", "web", spec={"type": "NodePort", "ports": [{"port": 80, "nodePort": 30080}]})
    knob = {
        "apiVersion": "example.com/v1",
        "kind": "Knob",
        "metadata": {"name": "k", "finalizers": ["example.com/x"]},
    }
    manifests = (
        json.dumps(definition("knobs", "Knob", scope="Cluster")) + json.dumps(knob) + json.dumps(service)
    )
    cluster.apply_yaml(manifests)
    cluster.create(core("Namespace", "shop"))
    cluster.within("shop").create(deployment("web", pod_spec(), replicas=5))
    cluster.within("shop").wait("deployments", "web", "Available")
    cluster.kubectl("create", "clusterrole", "mine", "--verb=get", "--resource=pods")
    cluster.patch(
        "nodes", "hollow2", {"metadata": {"labels": {"disk": "ssd"}}, "spec": {"unschedulable": True}}
    )
    cluster.add_node()

    cluster.reset()
    assert {kind: names(everywhere.list(kind)) for kind in kinds} == before
    node = cluster.get("nodes", "hollow2")
    assert "disk" not in node["metadata"]["labels"] and not node["spec"].get("unschedulable")
    # The same can be made again, and works.
    assert "deletionTimestamp" not in cluster.apply_yaml(manifests)[1]["metadata"]
    cluster.create(deployment("web", pod_spec(), replicas=2))
    cluster.wait("deployments", "web", "Available")
