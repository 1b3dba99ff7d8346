"""A widget's `size` in v1 is its `width` in v2."""

import asyncio
import json

import pytest
from tests.integration.apiserver.extensions.widgets import INTEGER, struct
from tests.unit.controlplane.custom.widgets import DEFINITIONS, GROUP, url, version, widget

pytestmark = pytest.mark.virtual_time

NAMES = {"v1": "size", "v2": "width"}


@pytest.fixture
async def converting(api, server, monkeypatch):
    async def convert(_config, _api_version, _kind, request, _seconds):
        wanted = request["desiredAPIVersion"]
        converted = []
        for obj in request["objects"]:
            spec = {
                NAMES[wanted[-2:]] if key in NAMES.values() else key: n
                for key, n in obj.get("spec", {}).items()
            }
            converted.append(obj | {"apiVersion": wanted, "spec": spec})
        return {"result": {"status": "Success"}, "convertedObjects": converted}

    monkeypatch.setattr(api.cluster.server.plane.webhook_clients, "review", convert)
    versions = [
        version(
            struct(other=INTEGER, **{field: INTEGER}), name, selectableFields=[{"jsonPath": f".spec.{field}"}]
        )
        for name, field in NAMES.items()
    ]
    webhook = {"clientConfig": {"url": "https://127.0.0.1"}, "conversionReviewVersions": ["v1"]}
    await server.define(*versions, conversion={"strategy": "Webhook", "webhook": webhook})
    return server


def names(response):
    return [item["metadata"]["name"] for item in response.json()["items"]]


def owners(response):
    entries = response.json()["metadata"]["managedFields"]
    return {entry["manager"]: sorted(entry["fieldsV1"]["f:spec"]) for entry in entries}


async def test_a_list_selects_by_the_converted_field_on_every_page(converting):
    for name, size in {"a": 1, "b": 2, "c": 1, "d": 2}.items():
        await converting.post(url(), widget({"size": size}, name))
    query = {"fieldSelector": "spec.width=1", "limit": 1}
    first = await converting.http.get(url("v2"), params=query)
    second = await converting.http.get(
        url("v2"), params=query | {"continue": first.json()["metadata"]["continue"]}
    )
    assert [names(first), names(second)] == [["a"], ["c"]]
    await converting.http.delete(url("v2"), params={"fieldSelector": "spec.width=2"})
    assert names(await converting.http.get(url())) == ["a", "c"]


async def test_a_watch_sees_an_object_come_and_go_by_the_converted_field(converting):
    created = (await converting.post(url(), widget({"size": 0}))).json()
    for change in {"size": 1}, {"other": 1}, {"size": 2}, {"other": 2}:
        await converting.patch(url(name="x"), {"spec": change})
    since = created["metadata"]["resourceVersion"]
    query = {"watch": 1, "timeoutSeconds": 1, "fieldSelector": "spec.width=1", "resourceVersion": since}
    events = map(json.loads, (await converting.http.get(url("v2"), params=query)).text.splitlines())
    seen = [(event["type"], event["object"]["spec"]["width"]) for event in events]
    assert seen == [("ADDED", 1), ("MODIFIED", 1), ("DELETED", 1)]


async def test_a_selector_sees_a_default_that_is_newer_than_the_object(server):
    selectable = [{"jsonPath": ".spec.size"}]
    await server.define(version(struct(size=INTEGER), selectableFields=selectable))
    await server.post(url(), widget({}))
    await server.redefine(version(struct(size=INTEGER | {"default": 3}), selectableFields=selectable))
    assert names(await server.http.get(url(), params={"fieldSelector": "spec.size=3"})) == ["x"]


async def test_a_field_has_its_owner_under_any_name(converting):
    await converting.apply(url("v1", "x"), widget({"size": 1, "other": 1}), "alice")
    wider = widget({"width": 2}, version="v2")
    conflict = await converting.apply(url("v2", "x"), wider, "bob")
    assert [cause["field"] for cause in conflict.json()["details"]["causes"]] == [".spec.size"]
    forced = await converting.apply(url("v2", "x"), wider, "bob", force="true")
    assert owners(forced) == {"alice": ["f:other"], "bob": ["f:width"]}
    patched = await converting.patch(url("v1", "x"), {"spec": {"size": 3}}, fieldManager="carol")
    assert owners(patched) == {"alice": ["f:other"], "carol": ["f:size"]}


async def test_a_manager_keeps_its_fields_when_its_version_is_no_longer_served(converting):
    await converting.apply(url("v1", "x"), widget({"size": 1, "other": 1}), "alice")
    retire = [{"op": "replace", "path": "/spec/versions/0/served", "value": False}]
    await converting.patch(f"{DEFINITIONS}/widgets.{GROUP}", retire, "json-patch+json")
    await asyncio.sleep(1)
    assert (await converting.http.get(url("v1", "x"))).status_code == 404
    conflict = await converting.apply(url("v2", "x"), widget({"width": 2}, version="v2"), "bob")
    assert conflict.status_code == 409
    patched = await converting.patch(url("v2", "x"), {"spec": {"width": 3}}, fieldManager="carol")
    assert owners(patched) == {"alice": ["f:other"], "carol": ["f:width"]}


async def test_a_field_that_is_given_up_in_another_version_goes_with_its_last_owner(converting):
    for manager in "alice", "bob":
        await converting.apply(url("v1", "x"), widget({"size": 1}), manager)
    without = widget({"other": 1}, version="v2")
    assert (await converting.apply(url("v2", "x"), without, "alice")).json()["spec"] == {
        "other": 1,
        "width": 1,
    }
    assert (await converting.apply(url("v2", "x"), without, "bob")).json()["spec"] == {"other": 1}


async def test_an_autoscalers_target_has_its_owner_in_both_versions(server):
    def apply(api_version, manager, **more):
        spec = {
            "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "x"},
            "maxReplicas": 3,
        }
        body = {
            "apiVersion": api_version,
            "kind": "HorizontalPodAutoscaler",
            "metadata": {"name": "x"},
            "spec": spec | more,
        }
        return server.apply(f"/apis/{api_version}/namespaces/ns/horizontalpodautoscalers/x", body, manager)

    await apply("autoscaling/v1", "alice", targetCPUUtilizationPercentage=40)
    cpu = {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 50}}
    conflict = await apply("autoscaling/v2", "bob", metrics=[{"type": "Resource", "resource": cpu}])
    assert conflict.json()["details"]["causes"][0]["field"] == ".spec.targetCPUUtilizationPercentage"
