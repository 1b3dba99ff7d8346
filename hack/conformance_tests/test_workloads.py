"""ReplicaSets, Deployments, DaemonSets, StatefulSets and disruption budgets."""

import time

import pytest

from conformance_tests.manifests import (
    IDLE,
    manifest,
    pod,
    pod_spec,
    service,
    serving,
    unplaced_spec,
    workload,
)
from conformance_tests.space import eventually, is_live, names_of, uids_of
from kubekit.apimachinery.objects import has_condition

covers = pytest.mark.covers
RC = "ReplicationController"
NEVER_READY = {"readinessProbe": {"exec": {"command": ["false"]}}}
# Ready until a test removes the file.
SWITCHED = pod_spec(
    f"touch /tmp/ready; {IDLE}",
    {
        "readinessProbe": {
            "exec": {"command": ["cat", "/tmp/ready"]},
            "periodSeconds": 1,
            "failureThreshold": 1,
            "timeoutSeconds": 10,
        }
    },
)
A_WHILE = 5


def set_edition(ns, kind, edition, spec=None):
    """Changes the template. Its pods have the edition as a label."""
    template = {"metadata": {"labels": {"edition": edition}}} | ({"spec": spec} if spec else {})
    ns.patch(kind, "web", {"spec": {"template": template}})


def wait_for_editions(ns, *editions):
    def have_them(pods):
        return all(map(is_live, pods)) and [
            each["metadata"]["labels"].get("edition") for each in pods
        ] == list(editions)

    return ns.wait_all("pods", have_them)


def sizes(replica_sets):
    return {
        each["spec"]["template"]["metadata"]["labels"].get("edition"): each["spec"]["replicas"]
        for each in replica_sets
    }


@pytest.mark.parametrize(
    "kind",
    [
        pytest.param("ReplicaSet", marks=covers("ReplicaSet should serve a basic image on each replica")),
        pytest.param(RC, marks=covers("ReplicationController should serve a basic image on each replica")),
    ],
)
def test_each_replica_serves(ns, kind):
    ns.create(workload(kind, spec=pod_spec(serving(8080)), replicas=2))
    for name in names_of(ns.live_pods(2)):
        eventually(lambda: ns.http.get(f"{ns.path('pods', name)}:8080/proxy/").text.strip() == name)


@pytest.mark.parametrize(
    "kind",
    [
        pytest.param(
            "ReplicaSet",
            marks=covers("should adopt matching pods on creation and release no longer matching pods"),
        ),
        pytest.param(
            RC,
            marks=covers(
                "ReplicationController should adopt matching pods on creation",
                "ReplicationController should release no longer matching pods",
            ),
        ),
    ],
)
def test_pods_are_adopted_and_released_by_their_labels(ns, kind):
    ns.create(manifest("Pod", "stray", {"app": "web"}, spec=unplaced_spec()))
    owner = ns.create(workload(kind, spec=unplaced_spec()))
    ns.wait(
        "pods", "stray", lambda obj: obj["metadata"]["ownerReferences"][0]["uid"] == owner["metadata"]["uid"]
    )
    ns.patch("pods", "stray", {"metadata": {"labels": {"app": "other"}}})
    ns.wait("pods", "stray", lambda obj: not obj["metadata"].get("ownerReferences"))
    ns.wait_all("pods", lambda pods: len(pods) == 1, labels="app=web")


@pytest.mark.parametrize(
    "kind",
    [
        pytest.param("Deployment", marks=covers("Deployment should have a working scale subresource")),
        pytest.param("ReplicaSet", marks=covers("Replicaset should have a working scale subresource")),
        pytest.param(
            "StatefulSet", marks=covers("StatefulSet functionality should have a working scale subresource")
        ),
        pytest.param(RC, marks=covers("should get and update a ReplicationController scale")),
    ],
)
def test_the_scale_subresource(ns, kind):
    ns.create(workload(kind))
    ns.wait(kind, "web", lambda obj: obj["status"]["replicas"] == 1)
    scale = ns.request("GET", ns.path(kind, "web", "scale"))
    assert (scale["spec"], scale["status"]) == ({"replicas": 1}, {"replicas": 1, "selector": "app=web"})
    ns.replace(kind, "web", lambda obj: obj["spec"].update(replicas=2), "scale")
    assert ns.get(kind, "web")["spec"]["replicas"] == 2
    ns.patch(kind, "web", {"spec": {"replicas": 0}}, subresource="scale")
    ns.wait_all("pods", lambda pods: not pods)


@pytest.mark.parametrize(
    "kind",
    [
        pytest.param("Deployment", marks=covers("should run the lifecycle of a Deployment")),
        pytest.param(
            "ReplicaSet",
            marks=covers(
                "ReplicaSet Replace and Patch tests", "should list and delete a collection of ReplicaSets"
            ),
        ),
        pytest.param(
            "StatefulSet", marks=covers("should list, patch and delete a collection of StatefulSets")
        ),
        pytest.param(RC, marks=covers("should test the lifecycle of a ReplicationController")),
    ],
)
def test_running_pods_follow_a_patch_an_update_and_a_deletion(ns, kind):
    def wait_until_ready(count):
        ns.wait(kind, "web", lambda obj: obj["status"]["readyReplicas"] == obj["status"]["replicas"] == count)

    ns.create(workload(kind))
    wait_until_ready(1)
    template = {"metadata": {"labels": {"edition": "2"}}}
    ns.patch(kind, "web", {"spec": {"replicas": 2, "template": template}})
    ns.wait_all("pods", lambda pods: any(map(is_live, pods)), labels="edition=2")
    wait_until_ready(2)
    ns.replace(kind, "web", lambda obj: obj["spec"].update(replicas=1))
    wait_until_ready(1)
    seen = {"type": "Seen", "status": "True"}
    patched = ns.patch(kind, "web", {"status": {"conditions": [seen]}}, subresource="status")
    assert has_condition(patched, "Seen")
    delete_as_a_collection(ns, kind)


def delete_as_a_collection(ns, kind):
    ours = f"test={ns.namespace}"
    ns.patch(kind, "web", {"metadata": {"labels": {"test": ns.namespace}}})
    assert names_of(ns.within("").list(kind, labels=ours)) == ["web"]
    query = {"labelSelector": ours, "propagationPolicy": "Background"}
    ns.http.delete(ns.path(kind), params=query).raise_for_status()
    ns.wait_gone(kind, "web")
    ns.wait_all("pods", lambda pods: not pods)


@covers(
    "RollingUpdateDeployment should delete old pods and create new ones",
    "deployment should delete old replica sets",
)
def test_a_deployment_adopts_a_replica_set_replaces_its_pods_and_drops_it(ns):
    older = workload("ReplicaSet")
    older["metadata"] = {"name": "older", "labels": {"app": "web"}}
    ns.create(older)
    ns.live_pods(1)
    deployment = workload("Deployment", revisionHistoryLimit=0)
    deployment["spec"]["template"]["metadata"] = {"labels": {"app": "web", "edition": "2"}}
    ns.create(deployment)
    wait_for_editions(ns, "2")
    ns.wait_gone("replicasets", "older")


@covers("RecreateDeployment should delete old pods and create new ones")
def test_recreate_never_runs_two_editions_at_once(ns):
    ns.create(workload("Deployment", strategy={"type": "Recreate"}))
    ns.live_pods(1)
    began = ns.version_now("pods")
    set_edition(ns, "deployments", "2")
    old_has_ended = False
    for _, obj in ns.events_after("pods", began):
        if "edition" in obj["metadata"]["labels"]:
            break
        old_has_ended = obj["status"]["phase"] in ("Succeeded", "Failed")
    assert old_has_ended
    wait_for_editions(ns, "2")


@covers("deployment should support rollover")
def test_a_rollout_that_is_stuck_is_overtaken_by_the_next(ns):
    ns.create(workload("Deployment", strategy={"rollingUpdate": {"maxUnavailable": 0, "maxSurge": 1}}))
    ns.live_pods(1)
    set_edition(ns, "deployments", "stuck", pod_spec(main=NEVER_READY))
    ns.wait_all("replicasets", lambda found: sizes(found) == {None: 1, "stuck": 1})
    set_edition(ns, "deployments", "3", pod_spec())
    ns.wait_all("replicasets", lambda found: sizes(found) == {None: 0, "stuck": 0, "3": 1})
    wait_for_editions(ns, "3")


@covers("deployment should support proportional scaling")
def test_scaling_during_a_rollout_keeps_the_proportions(ns):
    strategy = {"rollingUpdate": {"maxUnavailable": 1, "maxSurge": 1}}
    ns.create(workload("Deployment", replicas=4, strategy=strategy))
    ns.wait("deployments", "web", lambda obj: obj["status"]["availableReplicas"] == 4)
    set_edition(ns, "deployments", "stuck", unplaced_spec())
    ns.wait_all("replicasets", lambda found: sizes(found) == {None: 3, "stuck": 2})
    ns.patch("deployments", "web", {"spec": {"replicas": 9}})
    ns.wait_all("replicasets", lambda found: sizes(found) == {None: 6, "stuck": 4})


@covers(
    "should run and stop simple daemon",
    "should retry creating failed daemon pods",
    "should list and delete a collection of DaemonSets",
)
def test_every_node_keeps_one_daemon(ns):
    nodes = names_of(ns.workers())
    ns.create(workload("DaemonSet"))
    first, second, *_ = pods = ns.live_pods(len(nodes))
    assert sorted(each["spec"]["nodeName"] for each in pods) == nodes
    ns.delete("pods", first["metadata"]["name"])
    ns.patch("pods", second["metadata"]["name"], {"status": {"phase": "Failed"}}, subresource="status")
    ns.wait_all("pods", lambda found: not uids_of(found) & uids_of([first, second]))
    ns.live_pods(len(nodes))
    delete_as_a_collection(ns, "daemonsets")


@covers("should run and stop complex daemon")
def test_a_daemon_follows_its_node_selector(ns):
    node = names_of(ns.workers())[0]

    def paint(colour):
        ns.patch("nodes", node, {"metadata": {"labels": {ns.namespace: colour}}})

    ns.undo.callback(paint, None)
    ns.create(workload("DaemonSet", spec=pod_spec(nodeSelector={ns.namespace: "blue"})))
    assert (
        ns.wait("daemonsets", "web", lambda obj: obj["status"]["observedGeneration"])["status"][
            "desiredNumberScheduled"
        ]
        == 0
    )
    paint("blue")
    assert ns.live_pods(1)[0]["spec"]["nodeName"] == node
    paint("green")
    ns.wait_all("pods", lambda found: not found)
    set_edition(ns, "daemonsets", "2", {"nodeSelector": {ns.namespace: "green"}})
    wait_for_editions(ns, "2")


@covers(
    "should update pod when spec was updated and update strategy is RollingUpdate",
    "should rollback without unnecessary restarts",
    "should manage the lifecycle of a ControllerRevision",
)
def test_a_daemon_rolls_forward_and_back(ns):
    count = len(ns.workers())
    ns.create(workload("DaemonSet"))
    ns.live_pods(count)
    set_edition(ns, "daemonsets", "2")
    wait_for_editions(ns, *"2" * count)
    revisions = sorted(ns.list("controllerrevisions"), key=lambda each: each["revision"])
    assert [each["revision"] for each in revisions] == [1, 2]

    set_edition(ns, "daemonsets", "stuck", pod_spec(main=NEVER_READY))
    ns.wait_all("pods", bool, labels="edition=stuck")
    untouched = list(filter(is_live, ns.list("pods", labels="edition=2")))
    set_edition(ns, "daemonsets", "2", pod_spec())
    assert len(untouched) == count - 1 and uids_of(untouched) < uids_of(wait_for_editions(ns, *"2" * count))

    oldest = revisions[0]["metadata"]["name"]
    ns.patch("controllerrevisions", oldest, {"metadata": {"labels": {"old": "yes"}}})
    # Upstream compares `data` byte for byte, so a controller's revision cannot be sent back in our spelling.
    ns.create(manifest("apps/v1/ControllerRevision", "own", revision=9, data={"kept": "as it is"}))
    ns.replace("controllerrevisions", "own", lambda obj: obj["metadata"].update(labels={"old": "yes"}))
    ns.http.delete(ns.path("controllerrevisions"), params={"labelSelector": "old=yes"}).raise_for_status()
    for name in oldest, "own":
        ns.wait_gone("controllerrevisions", name)


def make_unready(ns, name):
    ns.shell(name, "rm /tmp/ready")
    ns.wait("pods", name, lambda obj: not is_live(obj))


@covers("Scaling should happen in predictable order and halt if any stateful pod is unhealthy")
def test_ordered_scaling_waits_for_every_pod(ns):
    began = ns.version_now("pods")
    ns.create(workload("StatefulSet", spec=SWITCHED))
    ns.live_pods(1)
    for wanted, meanwhile in (3, 1), (0, 3):
        names = names_of(ns.list("pods"))
        for name in names:
            make_unready(ns, name)
        ns.patch("statefulsets", "web", {"spec": {"replicas": wanted}})
        time.sleep(A_WHILE)
        assert (
            len([each for each in ns.list("pods") if "deletionTimestamp" not in each["metadata"]])
            == meanwhile
        )
        for name in names:
            ns.shell(name, "touch /tmp/ready")
        ns.live_pods(wanted)
    order = []
    for what, obj in ns.events_after("pods", began):
        order += [] if what == "MODIFIED" else [obj["metadata"]["name"][-1]]
        if len(order) == 6:
            break
    assert "".join(order) == "012210"


@covers("Burst scaling should run to completion even with unhealthy pods")
def test_parallel_scaling_waits_for_none(ns):
    ns.create(workload("StatefulSet", spec=pod_spec(main=NEVER_READY), podManagementPolicy="Parallel"))
    for wanted in 1, 3, 0:
        ns.patch("statefulsets", "web", {"spec": {"replicas": wanted}})
        ns.wait_all("pods", lambda pods: len(pods) == wanted)


@covers(
    "should perform canary updates and phased rolling updates of template modifications",
    "should perform rolling updates and roll backs of template modifications",
)
def test_a_stateful_set_updates_down_to_its_partition_and_rolls_back(ns):
    def partition(number):
        ns.patch(
            "statefulsets", "web", {"spec": {"updateStrategy": {"rollingUpdate": {"partition": number}}}}
        )

    ns.create(workload("StatefulSet", replicas=2, serviceName="web"))
    ns.create(service(clusterIP="None"))
    ns.live_pods(2)
    first_revision = ns.get("statefulsets", "web")["status"]["updateRevision"]
    partition(1)
    set_edition(ns, "statefulsets", "2")
    before = wait_for_editions(ns, None, "2")
    ns.delete("pods", "web-0")
    ns.wait("pods", "web-0", lambda obj: obj["metadata"]["uid"] not in uids_of(before))
    wait_for_editions(ns, None, "2")
    partition(0)
    wait_for_editions(ns, "2", "2")
    ns.wait("statefulsets", "web", lambda obj: obj["status"]["currentRevision"] != first_revision)
    set_edition(ns, "statefulsets", None)
    wait_for_editions(ns, None, None)
    ns.wait("statefulsets", "web", lambda obj: obj["status"]["currentRevision"] == first_revision)


@covers("Should recreate evicted statefulset")
def test_a_stateful_pod_that_the_kubelet_refused_is_made_again(ns):
    place = {
        "main": {"ports": [{"containerPort": 21017, "hostPort": 21017}]},
        "nodeName": names_of(ns.workers())[0],
    }
    ns.start("in-the-way", **place)
    began = ns.version_now("pods")
    ns.create(workload("StatefulSet", spec=pod_spec(**place)))
    assert any(what == "DELETED" for what, _ in ns.events_after("pods", began))
    ns.delete("pods", "in-the-way")
    ns.live_pods(1)


@covers(
    "should observe PodDisruptionBudget status updated",
    "should block an eviction until the PDB is updated to allow it",
)
def test_a_budget_holds_back_an_eviction(ns):
    def evict():
        return ns.http.post(ns.path("pods", "a", "eviction"), json=manifest("policy/v1/Eviction", "a"))

    for name in "ab":
        ns.create(pod(name, labels={"app": "web"}))
    budget = {"minAvailable": 2, "selector": {"matchLabels": {"app": "web"}}}
    ns.create(manifest("policy/v1/PodDisruptionBudget", "b", spec=budget))
    ns.wait("poddisruptionbudgets", "b", lambda obj: obj["status"]["currentHealthy"] == 2)
    refused = evict().json()
    assert (refused["code"], refused["details"]["causes"][0]["reason"]) == (429, "DisruptionBudget")
    ns.patch("poddisruptionbudgets", "b", {"spec": {"minAvailable": 1}})
    ns.wait("poddisruptionbudgets", "b", lambda obj: obj["status"]["disruptionsAllowed"] == 1)
    assert evict().is_success
    ns.wait_gone("pods", "a")
