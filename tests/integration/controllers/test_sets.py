"""DaemonSets and StatefulSets."""

import pytest

from kubekit.apimachinery.objects import is_terminating
from tests.integration.controllers.builders import (
    is_serving,
    names,
    pod_history,
    reports,
    roll,
    serving,
    template,
    uids,
    version_of,
    workload,
)

CLAIM = {
    "metadata": {"name": "data"},
    "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}},
}


def test_a_daemon_set_follows_the_nodes_labels(ns):
    ns.create(workload("DaemonSet", template(nodeSelector={"wanted": ns.namespace})))
    ns.wait("ds", "web", reports(observedGeneration=1, desiredNumberScheduled=0))
    ns.patch("nodes", "hollow2", {"metadata": {"labels": {"wanted": ns.namespace}}})
    assert ns.wait_all("pods", serving(1))[0]["spec"]["nodeName"] == "hollow2"
    ns.wait("ds", "web", reports(desiredNumberScheduled=1, numberAvailable=1, updatedNumberScheduled=1))
    ns.patch("nodes", "hollow2", {"metadata": {"labels": {"wanted": None}}})
    ns.wait_all("pods", lambda pods: not pods)


@pytest.mark.parametrize(("surge", "unavailable"), [(0, 1), (1, 0)])
def test_a_daemon_set_rolls_within_its_limits_and_back(ns, surge, unavailable):
    strategy = {"rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}}
    ns.create(workload("DaemonSet", updateStrategy=strategy))
    ns.wait_all("pods", serving(2))
    states = pod_history(ns, lambda: roll(ns, "ds", "2"), serving(2, "2"))
    assert min(sum(map(is_serving, pods)) for pods in states) == 2 - unavailable
    assert max(sum(not is_terminating(pod) for pod in pods) for pods in states) == 2 + surge
    ns.kubectl("rollout", "undo", "ds/web")
    ns.wait_all("pods", serving(2))
    assert sorted(each["revision"] for each in ns.list("controllerrevisions")) == [2, 3]


def test_a_stateful_set_starts_in_order_and_stops_in_reverse(ns):
    for pods in pod_history(ns, lambda: ns.create(workload("StatefulSet", replicas=3)), serving(3)):
        assert names(pods) == ["web-0", "web-1", "web-2"][: len(pods)] and all(map(is_serving, pods[:-1]))
    for pods in pod_history(ns, lambda: ns.patch("sts", "web", {"spec": {"replicas": 1}}), serving(1)):
        assert names(pods) == ["web-0", "web-1", "web-2"][: len(pods)] and all(map(is_serving, pods[:-1]))


def test_a_partition_keeps_the_lower_pods_old_even_when_they_are_made_again(ns):
    ns.create(
        workload(
            "StatefulSet",
            replicas=2,
            updateStrategy={"type": "RollingUpdate", "rollingUpdate": {"partition": 1}},
        )
    )
    first, _ = ns.wait_all("pods", serving(2))
    roll(ns, "sts", "2")
    ns.wait(
        "sts", "web", reports(updatedReplicas=1, currentReplicas=1, readyReplicas=2, observedGeneration=2)
    )
    ns.delete("pods", "web-0")
    assert version_of(ns.wait("pods", "web-0", lambda pod: uids([pod]) != uids([first]))) == "1"
    ns.patch("sts", "web", {"spec": {"updateStrategy": {"rollingUpdate": {"partition": 0}}}})
    ns.wait("sts", "web", lambda s: s["status"]["currentRevision"] == s["status"]["updateRevision"])
    ns.wait_all("pods", serving(2, "2"))


def test_claims_are_provisioned_and_follow_the_retention_policy(ns):
    policy = {"whenScaled": "Delete", "whenDeleted": "Retain"}
    ns.create(
        workload(
            "StatefulSet",
            template(main={"volumeMounts": [{"name": "data", "mountPath": "/data"}]}),
            replicas=2,
            volumeClaimTemplates=[CLAIM],
            persistentVolumeClaimRetentionPolicy=policy,
        )
    )
    pods = ns.wait_all("pods", serving(2))
    volume = ns.get("pv", ns.get("pvc", "data-web-1")["spec"]["volumeName"])
    [term] = volume["spec"]["nodeAffinity"]["required"]["nodeSelectorTerms"]
    assert term["matchExpressions"][0]["values"] == [pods[1]["spec"]["nodeName"]]
    ns.patch("sts", "web", {"spec": {"replicas": 1}})
    ns.wait_gone("pv", volume["metadata"]["name"])
    ns.delete("sts", "web", propagation="Foreground")
    ns.wait_gone("sts", "web")
    assert names(ns.list("pvc")) == ["data-web-0"]
    ns.within("kube-system").wait_all("pods", lambda helpers: not helpers)
