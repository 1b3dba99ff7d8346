"""Charts on hollow nodes, and scripting the pods that a test cannot edit."""

import json

import pytest

from tests.manifests import container, deployment, pod, pod_spec


@pytest.fixture
def chart(tmp_path):
    hook = {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": "migrate", "annotations": {"helm.sh/hook": "pre-install"}},
        "spec": {"backoffLimit": 0, "template": {"spec": pod_spec(restartPolicy="Never")}},
    }
    test = pod("smoke", restartPolicy="Never")
    test["metadata"]["annotations"] = {"helm.sh/hook": "test"}
    (tmp_path / "Chart.yaml").write_text("{apiVersion: v2, name: shop, version: 1.0.0}")
    (tmp_path / "templates").mkdir()
    for name, manifest in {"hook": hook, "test": test, "web": deployment("web", pod_spec())}.items():
        (tmp_path / f"templates/{name}.yaml").write_text(json.dumps(manifest, indent=1))
    return str(tmp_path)


def test_hooks_succeed_and_other_jobs_go_on(ns, chart):
    ns.kubectl("create", "job", "plain", "--image=any")
    ns.helm("install", "shop", chart, "--wait")
    ns.helm("test", "shop")
    ns.wait("jobs", "migrate", "Complete")
    assert ns.wait("jobs", "plain", lambda job: job["status"]["ready"])["status"]["active"] == 1


def test_a_script_makes_a_hook_fail(ns, chart):
    ns.script_pods(labels="job-name=migrate", exit_code=1)
    with pytest.raises(AssertionError, match=r"(?s)helm install.*migrate"):
        ns.helm("install", "shop", chart)


def test_a_script_reaches_running_containers_by_their_image(cluster, ns):
    containers = [container("app"), container("side") | {"image": "example.com/tools/side:1.2"}]
    ns.create(pod("p", containers=containers, restartPolicy="Never"))
    ns.wait("pods", "p", "Ready")
    with cluster.temporary_namespace() as other:
        other.script_pods(exit_code=9)
        ns.script_pods(image="side", exit_code=3)
        ended = ns.wait("pods", "p", lambda p: p["status"]["containerStatuses"][1]["state"]["terminated"])
    app, side = ended["status"]["containerStatuses"]
    assert (list(app["state"]), side["state"]["terminated"]["exitCode"]) == (["running"], 3)


def test_a_script_fails_a_probe_until_a_newer_one_says_otherwise(ns):
    ns.script_pods(failing_probe="readiness")
    ns.create(pod("p", main={"readinessProbe": {"tcpSocket": {"port": 80}, "periodSeconds": 1}}))
    ns.wait_all("events", lambda events: any(event["reason"] == "Unhealthy" for event in events))
    ns.script_pods()
    ns.wait("pods", "p", "Ready")
