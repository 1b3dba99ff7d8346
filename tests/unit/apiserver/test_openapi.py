import asyncio
import re

import pytest
import yaml

from kubekit.api.resources import CUSTOM_RESOURCE_DEFINITIONS
from kubekit.apimachinery.protobuf import wire_fields

pytestmark = pytest.mark.virtual_time

GVK = "x-kubernetes-group-version-kind"
OPEN = "x-kubernetes-preserve-unknown-fields"
TEXT = {"type": "string"}
PROTOBUF = {"Accept": "application/com.github.proto-openapi.spec.v2@v1.0+protobuf"}
# A field's schema in a definition, and what upstream publishes of it in version 2.
IN_V2 = {
    "plain": ({**TEXT, "default": "z", "enum": ["z"], "example": "z"}, {**TEXT, "enum": ["z"]}),
    "null": ({"type": "object", "nullable": True, "properties": {"q": TEXT}}, {}),
    "nulls": ({"type": "array", "items": {**TEXT, "nullable": True}}, {"type": "array", "items": {}}),
    "open": ({"type": "object", OPEN: True, "properties": {"k": TEXT}}, {OPEN: True}),
    "choice": ({"type": "integer", "minimum": 1, "not": {"minimum": 5}}, {"type": "integer", "minimum": 1}),
}
SPEC = {"type": "object", "required": ["null", "plain"], "properties": {k: v[0] for k, v in IN_V2.items()}}


async def define(api, schema, group="example.com", kind="Widget"):
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    spec = {"group": group, "scope": "Namespaced", "names": {"plural": "things", "kind": kind}}
    metadata = {"name": f"things.{group}", "annotations": {"api-approved.kubernetes.io": "unapproved"}}
    await api.create(
        CUSTOM_RESOURCE_DEFINITIONS, {"metadata": metadata, "spec": spec | {"versions": [version]}}
    )
    await asyncio.sleep(1)


def inside(message, *numbers):
    """The values at a path of protobuf field numbers."""
    found = [message]
    for number in numbers:
        found = [value for each in found for key, value in wire_fields(each) if key == number]
    return found


def named(pairs):
    return {inside(pair, 1)[0].decode(): inside(pair, 2)[0] for pair in pairs}


async def test_version_2_has_the_types_and_the_paths(http):
    answer = await http.get("/openapi/v2")
    document = answer.json()
    definitions = document["definitions"]
    assert set(re.findall(r'"#/definitions/([^"]+)"', answer.text)) <= definitions.keys()
    service = definitions["io.k8s.api.core.v1.ServiceSpec"]["properties"]
    assert service["ports"]["x-kubernetes-patch-merge-key"] == "port"
    assert service["ipFamilies"]["items"]["enum"] == ["", "IPv4", "IPv6"]
    assert definitions["io.k8s.apimachinery.pkg.util.intstr.IntOrString"]["type"] == "string"
    patch = document["paths"]["/apis/apps/v1/namespaces/{namespace}/deployments/{name}/scale"]["patch"]
    assert patch["operationId"] == "patchAppsV1NamespacedDeploymentScale"
    assert patch[GVK] == {"group": "autoscaling", "version": "v1", "kind": "Scale"}
    connect = document["paths"]["/api/v1/namespaces/{namespace}/pods/{name}/exec"]["get"]
    assert connect["operationId"] == "connectCoreV1GetNamespacedPodExec"
    assert {"dryRun", "fieldValidation"} < {parameter["name"] for parameter in patch["parameters"]}
    assert (
        await http.get("/openapi/v2", headers={"If-None-Match": answer.headers["etag"]})
    ).status_code == 304
    assert (await http.get("/openapi/v2", headers={"Accept": "application/yaml"})).status_code == 406


async def test_a_custom_kind_is_published_for_as_long_as_it_is_served(api, http):
    await define(api, {"type": "object", "properties": {"spec": SPEC}})
    widget = (await http.get("/openapi/v2")).json()["definitions"]["com.example.v1.Widget"]
    assert widget[GVK] == [{"group": "example.com", "version": "v1", "kind": "Widget"}]
    assert widget["properties"]["metadata"]["$ref"].endswith(".ObjectMeta")
    assert widget["properties"]["spec"]["properties"] == {name: pair[1] for name, pair in IN_V2.items()}
    assert widget["properties"]["spec"]["required"] == ["plain"]

    schemas = (await http.get("/openapi/v3/apis/example.com/v1")).json()["components"]["schemas"]
    assert schemas["com.example.v1.Widget"]["properties"]["spec"]["properties"]["null"] == IN_V2["null"][0]
    assert "com.example.v1.WidgetList" in schemas

    await api.delete(CUSTOM_RESOURCE_DEFINITIONS, "", "things.example.com")
    await asyncio.sleep(5)
    assert "com.example.v1.Widget" not in (await http.get("/openapi/v2")).json()["definitions"]
    assert (await http.get("/openapi/v3/apis/example.com/v1")).status_code == 404


async def test_protobuf_says_the_same_and_no_custom_kind_replaces_a_built_in_type(api, http):
    odd = ["\x7f", "\U0001f600", "a: b"]
    await define(api, {"type": "object", "properties": {"odd": {**TEXT, "enum": odd, "maxLength": 300}}})
    await define(api, {"type": "object", OPEN: True}, "core.api.k8s.io", "Pod")
    document = (await http.get("/openapi/v2", headers=PROTOBUF)).content
    definitions = named(inside(document, 9, 1))
    field = named(inside(definitions["com.example.v1.Widget"], 25, 1))["odd"]
    assert [yaml.safe_load(text) for text in inside(field, 20, 2)] == odd
    assert inside(field, 11) == [300]
    assert "spec" in named(inside(definitions["io.k8s.api.core.v1.Pod"], 25, 1))
    path = named(inside(document, 8, 2))["/api/v1/namespaces/{namespace}/pods/{name}"]
    assert b"fieldValidation" in inside(path, 8, 8, 1, 2, 3, 4)
