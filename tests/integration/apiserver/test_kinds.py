"""What particular kinds do beyond storing."""

import pytest
from tests.integration.apiserver.wire import (
    STRATEGIC,
    TABLE,
    faulty_fields,
    idle_pod,
    named,
    names,
    ok,
    refused,
    service,
)
from tests.manifests import container

NEW_EVENTS = "events.v1.events.k8s.io"
AUTOSCALERS_V1 = "horizontalpodautoscalers.v1.autoscaling"


def test_both_event_apis_show_one_event(api):
    about = {"kind": "Pod", "name": "p", "namespace": api.namespace}
    ok(api.post("events", named(involvedObject=about, message="hello", count=2, type="Normal")))
    [event] = ok(api.get(NEW_EVENTS, fieldSelector="regarding.name=p"))["items"]
    assert (event["note"], event["regarding"], event["deprecatedCount"]) == ("hello", about, 2)
    assert ok(api.get(NEW_EVENTS, TABLE))["rows"][0]["cells"][3] == "pod/p"
    ok(api.delete(f"{NEW_EVENTS}/x"))
    assert not names(ok(api.get("events")))


def test_a_v1_update_keeps_what_only_a_v2_autoscaler_can_say(api):
    def metric(name, percent):
        target = {"type": "Utilization", "averageUtilization": percent}
        return {"type": "Resource", "resource": {"name": name, "target": target}}

    spec = {"scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "x"}, "maxReplicas": 2}
    ok(
        api.post(
            "horizontalpodautoscalers",
            named(spec=spec | {"metrics": [metric("memory", 70), metric("cpu", 50)]}),
        )
    )
    assert ok(api.get(f"{AUTOSCALERS_V1}/x"))["spec"]["targetCPUUtilizationPercentage"] == 50
    ok(api.patch(f"{AUTOSCALERS_V1}/x", {"spec": {"targetCPUUtilizationPercentage": 60}}))
    stored = ok(api.get("horizontalpodautoscalers/x"))
    assert stored["spec"]["metrics"] == [metric("memory", 70), metric("cpu", 60)]


def test_a_service_keeps_and_returns_its_allocations_as_its_type_changes(api):
    first = ok(api.post("services", service(type="NodePort")))["spec"]
    assert ok(api.put("services/x", service(type="NodePort")))["spec"] == first
    assert ok(api.get(f"ipaddresses/{first['clusterIP']}"))["spec"]["parentRef"]["name"] == "x"
    assert "nodePort" not in ok(api.patch("services/x", {"spec": {"type": "ClusterIP"}}))["spec"]["ports"][0]
    alias = ok(api.patch("services/x", {"spec": {"type": "ExternalName", "externalName": "example.com"}}))
    assert "clusterIP" not in alias["spec"]
    ok(
        api.post(
            "services", service("heir", type="NodePort", clusterIP=first["clusterIP"], ports=first["ports"])
        )
    )


def test_a_refused_or_dry_service_holds_nothing(api):
    address = ok(api.post("services", service()))["spec"]["clusterIP"]
    ok(api.delete("services/x"))
    ok(api.post("services", service(clusterIP=address), dryRun="All"))
    refused(
        api.post("services", service(clusterIP=address, type="NodePort", ports=[{"port": 1, "nodePort": 1}])),
        422,
    )
    ok(api.post("services", service(clusterIP=address)))


def test_a_local_load_balancer_gets_a_health_check_port(api):
    spec = ok(api.post("services", service(type="LoadBalancer", externalTrafficPolicy="Local")))["spec"]
    assert spec["healthCheckNodePort"] != spec["ports"][0]["nodePort"]
    relaxed = ok(api.patch("services/x", {"spec": {"externalTrafficPolicy": "Cluster"}}))
    assert "healthCheckNodePort" not in relaxed["spec"]


def test_ephemeral_containers_can_only_be_added_through_their_subresource(api):
    ok(api.post("pods", idle_pod()))
    debug = {"spec": {"ephemeralContainers": [container("debug")]}}
    assert faulty_fields(api.patch("pods/x", debug, STRATEGIC)) == {"spec"}
    assert ok(api.patch("pods/x/ephemeralcontainers", debug, STRATEGIC))["metadata"]["generation"] == 2
    removal = {"spec": {"ephemeralContainers": None}}
    assert faulty_fields(api.patch("pods/x/ephemeralcontainers", removal)) == {"spec.ephemeralContainers"}


def test_a_resize_changes_resources_but_not_the_class(api):
    def resources(**amounts):
        return {"spec": {"containers": [{"name": "main", "resources": amounts}]}}

    ok(api.post("pods", idle_pod(main={"resources": {"limits": {"cpu": "1", "memory": "1Gi"}}})))
    larger = resources(limits={"cpu": "2"}, requests={"cpu": "2"})
    assert faulty_fields(api.patch("pods/x", larger, STRATEGIC)) == {"spec"}
    assert (
        ok(api.patch("pods/x/resize", larger, STRATEGIC))["spec"]["containers"][0]["resources"]["limits"][
            "cpu"
        ]
        == "2"
    )
    assert faulty_fields(api.patch("pods/x/resize", resources(requests={"cpu": "1"}), STRATEGIC)) == {"spec"}


def test_a_bound_pod_gets_a_grace_period_that_can_only_shrink(api):
    ok(api.post("pods", idle_pod(nodeName="absent")))
    periods = [
        ok(api.delete("pods/x", gracePeriodSeconds=n))["metadata"]["deletionGracePeriodSeconds"]
        for n in (100, 200, 50)
    ]
    assert periods == [100, 100, 50]
    ok(api.delete("pods/x", gracePeriodSeconds=0))
    refused(api.get("pods/x"), 404)


def state(name="main", restarts=0, ready=False, **states):
    return {
        "name": name,
        "image": "i",
        "imageID": "",
        "ready": ready,
        "restartCount": restarts,
        "state": states,
    }


@pytest.mark.parametrize(
    ("status", "cells"),
    [
        ({"initContainerStatuses": [state("init", running={})]}, ["0/1", "Init:0/1", "0"]),
        (
            {"initContainerStatuses": [state("init", 2, terminated={"exitCode": 3})]},
            ["0/1", "Init:ExitCode:3", "2"],
        ),
        (
            {"containerStatuses": [state(restarts=4, waiting={"reason": "CrashLoopBackOff"})]},
            ["0/1", "CrashLoopBackOff", "4"],
        ),
        ({"phase": "Running", "containerStatuses": [state(ready=True, running={})]}, ["1/1", "Running", "0"]),
        ({"phase": "Failed", "reason": "Evicted"}, ["0/1", "Evicted", "0"]),
    ],
)
def test_a_pods_row_sums_up_its_state(api, status, cells):
    ok(api.post("pods", idle_pod(initContainers=[container("init")])))
    ok(api.patch("pods/x/status", {"status": status}))
    assert ok(api.get("pods/x", TABLE))["rows"][0]["cells"][1:4] == cells


def test_a_kind_that_nothing_acts_on_says_so(api):
    assert "nothing acts on them" in api.post("csidrivers", named(spec={})).headers["warning"]
    assert "warning" not in api.post("networkpolicies", named(spec={})).headers
    assert "warning" not in api.post("secrets", named()).headers


def test_a_revisions_data_comes_back_in_the_bytes_that_a_go_controller_compares(api):
    ok(api.post("controllerrevisions", named(revision=1, data={"script": "a && b >c"})))
    for target in "controllerrevisions/x", "controllerrevisions":
        assert r'"data":{"script":"a \u0026\u0026 b \u003ec"}' in api.get(target).text
