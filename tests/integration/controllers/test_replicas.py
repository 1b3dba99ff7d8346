import itertools

import pytest

from kubekit.apimachinery.objects import condition_of, controller_of, has_condition
from kubekit.apimachinery.times import parse_time
from kubekit.component_helpers.pods import is_finished, ready_since
from tests.integration.controllers.builders import (
    APP,
    is_serving,
    manifest,
    names,
    pod_history,
    reports,
    roll,
    serving,
    template,
    uids,
    version_of,
    wait_for_event,
    workload,
)
from tests.manifests import core, pod, pod_spec


def test_a_replica_set_makes_each_pod_once_however_often_it_is_woken(ns):
    def create_and_poke():
        ns.create(workload("ReplicaSet", replicas=30))
        for number in range(10):
            ns.patch("rs", "web", {"metadata": {"annotations": {"poke": str(number)}}})

    assert len(uids(itertools.chain(*pod_history(ns, create_and_poke, serving(30))))) == 30
    ns.wait(
        "rs", "web", reports(replicas=30, readyReplicas=30, availableReplicas=30, fullyLabeledReplicas=30)
    )


def test_a_replication_controller_adopts_releases_and_orphans(ns):
    ns.create(pod("stray", labels={**APP, "version": "1"}))
    ns.create(manifest("v1", "ReplicationController", replicas=2, selector=APP, template=template()))
    assert "stray" in names(
        ns.wait_all("pods", lambda pods: len(pods) == 2 and all(map(controller_of, pods)))
    )
    ns.patch("pods", "stray", {"metadata": {"labels": {"app": "debug"}}})
    ns.wait("pods", "stray", lambda found: not controller_of(found))
    before = ns.wait_all("pods", serving(2), labels="app=web")
    ns.delete("rc", "web")
    ns.wait_gone("rc", "web")
    after = ns.list("pods", labels="app=web")
    assert uids(after) == uids(before) and not any(map(controller_of, after))


def test_a_set_that_cannot_make_pods_says_so_holds_up_no_other_and_recovers(ns):
    ns.create(workload("Deployment", template(serviceAccountName="missing")))
    failing = ns.wait("deployments", "web", "ReplicaFailure")
    assert condition_of(failing, "ReplicaFailure")["reason"] == "FailedCreate"
    assert "missing" in wait_for_event(ns, "FailedCreate")["message"]
    other = {"metadata": {"labels": {"app": "other"}}, "spec": pod_spec()}
    ns.create(manifest("v1", "ReplicationController", "other", template=other))
    ns.wait("rc", "other", reports(readyReplicas=1))
    ns.create(core("ServiceAccount", "missing"))
    ns.wait(
        "deployments",
        "web",
        lambda d: has_condition(d, "Available") and not condition_of(d, "ReplicaFailure"),
    )


def test_pods_become_available_after_min_ready_seconds(ns):
    ns.create(workload("Deployment", minReadySeconds=2))
    available = condition_of(ns.wait("deployments", "web", "Available"), "Available")
    assert parse_time(available["lastTransitionTime"]) >= ready_since(ns.list("pods")[0]) + 2


def size_changes(events):
    """In the order in which they happened, which is that of the events' names."""
    messages = [
        event["message"].split() for event in sorted(events, key=lambda each: each["metadata"]["name"])
    ]
    return [int(words[-1]) - int(words[-3]) for words in messages]


@pytest.mark.parametrize(("surge", "unavailable"), [(1, 0), (0, 1), (2, 1)])
def test_a_rolling_update_keeps_within_its_limits(ns, surge, unavailable):
    strategy = {"rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}}
    ns.create(workload("Deployment", replicas=4, strategy=strategy))
    ns.wait("deployments", "web", reports(availableReplicas=4))
    states = pod_history(ns, lambda: roll(ns, "deployments", "2"), serving(4, "2"))
    assert min(sum(map(is_serving, pods)) for pods in states) >= 4 - unavailable
    # The surge limits the ReplicaSets' sizes. An old pod may go a moment after its successor has come.
    events = ns.wait_all(  # four pods have come, four have gone, and four have replaced them
        "events", lambda found: sum(map(abs, size_changes(found))) == 12, fields="reason=ScalingReplicaSet"
    )
    assert max(itertools.accumulate(size_changes(events))) == 4 + surge


def test_recreate_never_runs_two_versions(ns):
    ns.create(workload("Deployment", replicas=3, strategy={"type": "Recreate"}))
    ns.wait_all("pods", serving(3))
    for pods in pod_history(ns, lambda: roll(ns, "deployments", "2"), serving(3, "2")):
        assert len({version_of(pod) for pod in pods if not is_finished(pod)}) <= 1


def test_history_is_numbered_trimmed_and_can_be_undone(ns):
    ns.create(workload("Deployment", revisionHistoryLimit=1))
    for version in "123":
        roll(ns, "deployments", version)
        ns.wait_all("pods", serving(1, version))
    ns.wait_all("rs", lambda sets: len(sets) == 2)
    ns.kubectl("rollout", "undo", "deployment/web")
    ns.kubectl("rollout", "status", "deployment/web")
    ns.wait_all("pods", serving(1, "2"))
    metadata = ns.get("deployments", "web")["metadata"]
    assert (metadata["annotations"]["deployment.kubernetes.io/revision"], metadata["generation"]) == ("4", 4)


def test_a_paused_deployment_scales_but_does_not_roll(ns):
    ns.create(workload("Deployment"))
    ns.wait_all("pods", serving(1))
    ns.patch(
        "deployments", "web", {"spec": {"paused": True, "replicas": 2, "template": template(version="2")}}
    )
    paused = ns.wait("deployments", "web", reports(readyReplicas=2))
    assert condition_of(paused, "Progressing")["reason"] == "DeploymentPaused" and len(ns.list("rs")) == 1
    ns.patch("deployments", "web", {"spec": {"paused": False}})
    ns.wait_all("pods", serving(2, "2"))


def test_a_stuck_rollout_times_out_and_is_scaled_in_proportion(ns):
    strategy = {"rollingUpdate": {"maxSurge": 3, "maxUnavailable": 2}}
    ns.create(workload("Deployment", replicas=10, strategy=strategy, progressDeadlineSeconds=1))
    ns.wait("deployments", "web", reports(availableReplicas=10))
    ns.patch("deployments", "web", {"spec": {"template": template("2", ready=False)}})
    ns.wait_all("rs", lambda sets: sorted(each["spec"]["replicas"] for each in sets) == [5, 8])
    ns.wait(
        "deployments", "web", lambda d: condition_of(d, "Progressing")["reason"] == "ProgressDeadlineExceeded"
    )
    ns.patch("deployments", "web", {"spec": {"replicas": 15}})
    ns.wait_all("rs", lambda sets: sorted(each["spec"]["replicas"] for each in sets) == [7, 11])


def test_a_budget_follows_its_deployment(ns):
    ns.create(workload("Deployment", replicas=4))
    ns.create(
        manifest("policy/v1", "PodDisruptionBudget", selector={"matchLabels": APP}, maxUnavailable="30%")
    )
    budget = ns.wait(
        "pdb", "web", reports(expectedPods=4, currentHealthy=4, desiredHealthy=2, disruptionsAllowed=2)
    )
    assert has_condition(budget, "DisruptionAllowed")
    ns.patch("deployments", "web", {"spec": {"replicas": 1}})
    ns.wait("pdb", "web", reports(expectedPods=1, currentHealthy=1, desiredHealthy=0, disruptionsAllowed=1))


def test_an_autoscaler_keeps_its_bounds_even_without_metrics(ns):
    ns.create(workload("Deployment"))
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    ns.create(
        manifest(
            "autoscaling/v2", "HorizontalPodAutoscaler", scaleTargetRef=target, minReplicas=2, maxReplicas=3
        )
    )
    ns.wait_all("pods", serving(2))
    assert wait_for_event(ns, "SuccessfulRescale")["message"].startswith("New size: 2;")
    ns.patch("hpa", "web", {"spec": {"maxReplicas": 4}})
    stuck = ns.wait("hpa", "web", lambda found: has_condition(found, "ScalingActive", "False"))
    assert condition_of(stuck, "ScalingActive")["reason"] == "FailedGetResourceMetric"
