import json

from tests.integration.apiserver.wire import STRATEGIC, at_once, idle_pod, ok, refused, service, workload
from tests.manifests import container, core


def owners(obj):
    return {entry["manager"]: entry["fieldsV1"] for entry in obj["metadata"].get("managedFields", ())}


def containers(*items):
    template = {"spec": {"containers": items}}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "spec": {"template": template}}


def test_an_update_owns_what_it_changed(api):
    ok(api.post("configmaps", core("ConfigMap", "x", data={"a": "1", "b": "1"}), fieldManager="first"))
    changed = ok(api.patch("configmaps/x", {"data": {"b": "2"}}, fieldManager="second"))
    assert owners(changed) == {"first": {"f:data": {".": {}, "f:a": {}}}, "second": {"f:data": {"f:b": {}}}}


def test_list_items_are_owned_by_key_and_leave_with_their_owner(api):
    ok(api.apply("deployments/x", workload(), "base"))
    sidecar = container("side", ports=[{"containerPort": 80}])
    both = ok(api.apply("deployments/x", containers(sidecar), "injector"))
    assert [c["name"] for c in both["spec"]["template"]["spec"]["containers"]] == ["main", "side"]
    item = owners(both)["injector"]["f:spec"]["f:template"]["f:spec"]["f:containers"]['k:{"name":"side"}']
    assert item["f:ports"] == {'k:{"containerPort":80,"protocol":"TCP"}': {".": {}, "f:containerPort": {}}}
    alone = ok(api.apply("deployments/x", {"apiVersion": "apps/v1", "kind": "Deployment"}, "injector"))
    assert [c["name"] for c in alone["spec"]["template"]["spec"]["containers"]] == ["main"]
    assert "injector" not in owners(alone)


def test_a_conflict_names_the_item_and_its_owner(api):
    ok(api.post("deployments", workload(), fieldManager="maker"))
    status = refused(api.apply("deployments/x", containers({"name": "main", "image": "other"}), "late"), 409)
    path = '.spec.template.spec.containers[name="main"].image'
    assert status["message"] == f'Apply failed with 1 conflict: conflict with "maker" using apps/v1: {path}'


def test_a_shared_field_stays_until_its_last_owner_lets_go(api):
    for manager in "ab":
        ok(api.apply("configmaps/x", core("ConfigMap", "x", data={"k": "v"}), manager))
    assert ok(api.apply("configmaps/x", core("ConfigMap", "x"), "a"))["data"] == {"k": "v"}
    assert "data" not in ok(api.apply("configmaps/x", core("ConfigMap", "x"), "b"))


def test_a_dropped_field_returns_to_its_default(api):
    ok(api.apply("deployments/x", workload(revisionHistoryLimit=2), "m"))
    assert ok(api.apply("deployments/x", workload(), "m"))["spec"]["revisionHistoryLimit"] == 10


def test_applying_again_writes_nothing(api):
    for target, body in ("services/x", service(type="NodePort")), ("pods/x", idle_pod()):
        first = ok(api.apply(target, body, "m"))
        assert ok(api.apply(target, body, "m")) == first


def test_concurrent_first_applies_all_land(api):
    at_once(lambda i: ok(api.apply("configmaps/x", core("ConfigMap", "x", data={f"k{i}": ""}), f"m{i}")), 8)
    assert len(ok(api.get("configmaps/x"))["data"]) == 8


def test_scaling_takes_the_replicas_from_their_applier(api):
    ok(api.apply("deployments/x", workload(paused=True), "chart"))
    ok(api.patch("deployments/x/scale", {"spec": {"replicas": 2}}, fieldManager="scaler"))
    [cause] = refused(api.apply("deployments/x", workload(paused=True), "chart"), 409)["details"]["causes"]
    assert cause["message"] == 'conflict with "scaler" with subresource "scale" using apps/v1'
    scale = {
        "apiVersion": "autoscaling/v1",
        "kind": "Scale",
        "metadata": {"name": "x"},
        "spec": {"replicas": 3},
    }
    assert ok(api.apply("deployments/x/scale", scale, "other", force="true"))["spec"] == {"replicas": 3}


def test_status_is_applied_only_through_its_subresource(api):
    body = service() | {
        "status": {
            "conditions": [
                {
                    "type": "A",
                    "status": "True",
                    "reason": "R",
                    "message": "",
                    "lastTransitionTime": "2024-01-01T00:00:00Z",
                }
            ]
        }
    }
    assert set(owners(ok(api.apply("services/x", body, "m")))["m"]) == {"f:spec"}
    applied = ok(api.apply("services/x/status", body, "s"))
    assert applied["status"]["conditions"][0]["type"] == "A"
    assert set(owners(applied)["s"]) == {"f:status"}


def test_ownership_can_be_cleared(api):
    ok(api.apply("configmaps/x", core("ConfigMap", "x", data={"a": "1"}), "m"))
    assert not owners(ok(api.patch("configmaps/x", {"metadata": {"managedFields": [{}]}})))
    status = refused(api.apply("configmaps/x", core("ConfigMap", "x", data={"a": "2"}), "m"), 409)
    assert "before-first-apply" in status["message"]


def test_old_updaters_are_folded_together(api):
    ok(api.post("configmaps", core("ConfigMap", "x", data={"a": ""}), fieldManager="first"))
    for index in range(14):
        last = ok(
            api.patch("configmaps/x", {"data": {f"k{index}": ""}}, STRATEGIC, fieldManager=f"m{index:02}")
        )
    assert len(owners(last)) == 10
    assert "f:k0" in owners(last)["ancient-changes"]["f:data"]


def test_apply_needs_a_manager_and_a_type(api):
    refused(api.apply("configmaps/x", core("ConfigMap", "x"), ""), 422)
    refused(api.apply("configmaps/x", {"metadata": {"name": "x"}}, "m"), 400)
    refused(api.apply("configmaps/x", core("ConfigMap", "y"), "m"), 400)
    refused(api.patch("configmaps/x", {}, force="true"), 422)


def test_kubectl_moves_from_client_side_to_server_side_apply(ns):
    ns.kubectl("apply", "-f-", stdin=json.dumps(core("ConfigMap", "x", data={"a": "1", "b": "1"})))
    ns.kubectl("apply", "--server-side", "-f-", stdin=json.dumps(core("ConfigMap", "x", data={"a": "2"})))
    assert ns.get("configmaps", "x")["data"] == {"a": "2"}
