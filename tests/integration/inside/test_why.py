import json
import os

import pytest

from kubekit.apimachinery.objects import has_condition
from tests.e2e.lab.command import failure_of, kubeling
from tests.integration.inside.asking import ask
from tests.manifests import container, core, deployment, pod, pod_spec


def why(subject, flags):
    return ask("why", subject, *flags)


def refused(obj):
    return has_condition(obj, "PodScheduled", "False")


def test_a_pending_pod_is_told_what_each_node_lacked_as_far_as_the_caller_may_see(here, flags, pod_reader):
    here.create(pod("big", main={"resources": {"requests": {"cpu": "100"}}}))
    here.wait("pods", "big", refused)
    assert "hollow1, hollow2: has insufficient cpu (100 wanted, 16 free)" in why("pod/big", flags)

    limited = why("pod/big", pod_reader)
    assert (
        "2 Insufficient cpu" in limited and "forbidden to read nodes" in limited and "hollow1" not in limited
    )
    assert "forbidden" in failure_of("why", "service/any", *pod_reader)
    view = f"/api/v1/namespaces/{here.namespace}/pods/big?view=scheduling"
    assert "cannot list" in here.kubectl("get", "--raw", view, *map(str, pod_reader), check=False).stderr


def test_the_scheduler_is_asked_about_rules_that_only_it_knows(here, flags):
    for name in "a", "b", "c":
        here.create(pod(name, main={"ports": [{"containerPort": 80, "hostPort": 8099}]}))
    here.wait("pods", "c", refused)
    assert "hollow1, hollow2: NodePorts says: node(s) didn't have free ports" in why("po/c", flags)


def test_a_rollout_is_traced_to_its_quota(here, flags):
    here.create(core("ResourceQuota", "tiny", spec={"hard": {"pods": "1"}}))
    here.wait("resourcequotas", "tiny", lambda quota: quota["status"]["used"])
    here.create(deployment("web", pod_spec(), replicas=2))
    here.wait(
        "deployments",
        "web",
        lambda each: has_condition(each, "ReplicaFailure") and each["status"]["replicas"],
    )
    assert "exceeded quota: tiny" in why("deploy/web", flags)


def test_a_rollout_and_its_service_are_traced_to_a_probe(here, flags):
    web = deployment("web", pod_spec(main={"readinessProbe": {"httpGet": {"path": "/ok", "port": 80}}}))
    web["spec"]["template"]["metadata"]["annotations"] = {"kubeling.io/failing-probe": "readiness"}
    here.create(web)
    here.create(core("Service", "web", spec={"selector": {"app": "web"}, "ports": [{"port": 80}]}))
    here.wait_all("pods", lambda pods: pods and pods[0]["status"]["phase"] == "Running")
    for subject in "deployments.apps/web", "svc/web":
        assert "its readiness probe (GET /ok on port 80) has not passed" in why(subject, flags)


def test_a_service_is_told_the_label_that_does_not_match(here, flags):
    here.create(pod("near", labels={"app": "web", "tier": "front"}))
    here.create(pod("far"))
    here.create(
        core("Service", "web", spec={"selector": {"app": "web", "tier": "fornt"}, "ports": [{"port": 80}]})
    )
    assert why("service/web", flags).splitlines() == [
        "service/web has no ready endpoints.",
        f"  No pod in {here.namespace} matches its selector app=web,tier=fornt.",
        "    near: has tier=front, not tier=fornt",
        "    Fix: Change spec.selector to app=web,tier=front, or change the pods' labels.",
    ]


def test_a_namespace_is_told_what_holds_it(cluster):
    cluster.create(core("Namespace", "doomed"))
    doomed = cluster.within("doomed")
    doomed.create(core("ConfigMap", "held", metadata={"name": "held", "finalizers": ["example.com/hold"]}))
    cluster.delete("namespaces", "doomed")
    doomed.wait("configmaps", "held", lambda held: held["metadata"]["deletionTimestamp"])
    answer = why(f"ns/{doomed.namespace}", ["--dir", cluster.directory])
    assert "configmap/held is still in it.\n    It waits for the finalizer example.com/hold" in answer


def test_a_failed_job_is_traced_to_its_exit_code(here, flags):
    template = {
        "metadata": {"annotations": {"kubeling.io/exit-code": "7"}},
        "spec": {"restartPolicy": "Never", "containers": [container()]},
    }
    here.create(core("Job", "once", apiVersion="batch/v1", spec={"backoffLimit": 0, "template": template}))
    here.wait("jobs", "once", "Failed")
    answer = json.loads(why("job/once", [*flags, "-o", "json"]))
    assert not answer["healthy"] and "exit code was 7" in answer["causes"][0]["causes"][0]["text"]


def test_a_job_that_runs_too_few_pods_is_traced_to_its_quota(here, flags):
    here.create(core("ResourceQuota", "tiny", spec={"hard": {"pods": "1"}}))
    here.wait("resourcequotas", "tiny", lambda quota: quota["status"]["used"])
    spec = {"parallelism": 3, "template": {"spec": pod_spec(restartPolicy="Never")}}
    here.create(core("Job", "wide", apiVersion="batch/v1", spec=spec))
    here.wait_all("events", lambda events: any("exceeded quota" in each["message"] for each in events))
    here.wait_all("pods", lambda pods: pods and has_condition(pods[0], "Ready"))
    assert "exceeded quota: tiny" in why("job/wide", flags)


def test_a_daemon_set_without_pods_is_told_what_the_nodes_lack(here, flags):
    spec = deployment("agent", pod_spec(nodeSelector={"disk": "ssd"}))["spec"]
    del spec["replicas"]
    here.create(core("DaemonSet", "agent", apiVersion="apps/v1", spec=spec))
    here.wait("daemonsets", "agent", lambda each: each["status"].get("observedGeneration"))
    assert "hollow1, hollow2: lacks the label disk=ssd" in why("ds/agent", flags)


def test_a_cron_job_that_has_run_is_told_what_holds_its_next_job(here, flags):
    job = {"suspend": True, "template": {"spec": pod_spec(restartPolicy="Never")}}
    spec = {"schedule": "0 0 29 2 *", "jobTemplate": {"spec": job}}
    cron = here.create(core("CronJob", "rare", apiVersion="batch/v1", spec=spec))
    here.kubectl("create", "job", "earlier", "--from=cronjob/rare")
    about = {"kind": "CronJob", "namespace": here.namespace, "name": "rare", "uid": cron["metadata"]["uid"]}
    for name, year in ("old", 2000), ("new", 2200):
        said = {"type": "Warning", "reason": "FailedCreate", "message": "no room"}
        here.create(
            core("Event", name, involvedObject=about, lastTimestamp=f"{year}-01-01T00:00:00Z", **said)
        )
        answer = why("cj/rare", flags)
        assert "job/earlier" in answer and ("FailedCreate: no room" in answer) == (name == "new")


def test_a_service_is_told_that_its_pods_have_completed(here, flags):
    done = pod("done", labels={"app": "web"}, restartPolicy="Never")
    done["metadata"]["annotations"] = {"kubeling.io/exit-code": "0"}
    here.create(done)
    here.wait("pods", "done", lambda each: each["status"]["phase"] == "Succeeded")
    here.create(core("Service", "web", spec={"selector": {"app": "web"}, "ports": [{"port": 80}]}))
    assert "All the pods that it selects have completed: done." in why("svc/web", flags)


def test_each_form_of_the_command(here, flags):
    here.create(pod("web", labels={"app": "web"}))
    here.create(core("Service", "web", spec={"selector": {"app": "wep"}, "ports": [{"port": 80}]}))
    here.wait("pods", "web", "Ready")
    assert ask("why", "pod", "web", *flags).startswith("pod/web is Running and Ready")
    assert json.loads(ask("why", *flags, "-o", "json"))["unhealthy"] == ["service/web"]
    assert ask("why", "pods", *flags) == f"Of 1 pod in {here.namespace}, none are unhealthy.\n"
    assert "cannot reach service/web on port 80" in ask("why", "pod/web", "--to", "svc/web:80", *flags)
    assert "ann may not get pods" in ask("why", "--can-i", "get", "pods", "--as", "ann", *flags)


def test_mistakes_are_named(flags):
    assert "KIND/NAME" in failure_of("why", "web", *flags)
    assert "no kind named 'pud'" in failure_of("why", "pud/web", *flags)
    assert 'pods "web" not found in the namespace' in failure_of("why", "pod/web", *flags)
    assert "name both ends" in failure_of("why", "--to", "svc/web", *flags)
    assert "from 1 to 65535" in failure_of("why", "pod/a", "--to", "svc/web:70000", *flags)
    assert "--as goes with --can-i" in failure_of("why", "--as", "ann", *flags)
    assert "is not UTF-8" in failure_of("history", os.fsdecode(b"pod/\xff"), *flags)
    assert "/nowhere/kubeconfig" in failure_of("history", "pod/web", "--dir", "/nowhere")


@pytest.mark.parametrize(
    ("typed", "offered"),
    [(["cm/se"], ["plain,cm/settings"]), (["cm", "se"], ["plain,settings"]), (["cm/settings", "n"], [])],
)
def test_the_shell_completes_objects(here, flags, typed, offered):
    here.create(core("ConfigMap", "settings"))
    assert "_KUBELING_COMPLETE" in kubeling("completion", "bash").stdout
    words = ["kubeling", "why", *map(str, flags), *typed]
    asked = {"COMP_WORDS": " ".join(words), "COMP_CWORD": str(len(words) - 1)}
    assert (
        kubeling(env=os.environ | asked | {"_KUBELING_COMPLETE": "bash_complete"}).stdout.split() == offered
    )


def test_a_service_is_not_said_to_have_endpoints_that_the_caller_cannot_check(here, pod_reader):
    here.create(core("Service", "web", spec={"selector": {"app": "web"}, "ports": [{"port": 80}]}))
    here.kubectl(
        "patch",
        "role/reader",
        "--type=json",
        '-p=[{"op":"add","path":"/rules/0/resources/-","value":"services"}]',
    )
    assert why("service/web", pod_reader).startswith("You may not see whether service/web has endpoints.")
