"""Definitions, their objects, and what is published about them."""

import itertools
import json

import pytest

from conformance_tests.manifests import ANYTHING, TEXT, definition, manifest, struct, version
from conformance_tests.space import eventually, names_of, refusal

covers = pytest.mark.covers
CRDS = "customresourcedefinitions"
SELECTABLE = {"selectableFields": [{"jsonPath": ".spec.host"}]}
CONVERTED = [
    version("v1", struct(spec=struct(address=TEXT))),
    version("v2", struct(spec=struct(host=TEXT, port=TEXT)), **SELECTABLE),
]


def widget(ns, name="w", in_version="v1", **fields):
    return manifest(f"{ns.group}/{in_version}/Widget", name, **fields)


def store_as(ns, kind, name):
    ns.replace(
        CRDS,
        kind,
        lambda crd: [each.update(storage=each["name"] == name) for each in crd["spec"]["versions"]],
    )


def converting(ns, hook):
    conversion = {
        "strategy": "Webhook",
        "webhook": {"clientConfig": hook, "conversionReviewVersions": ["v1"]},
    }
    return ns.define(*CONVERTED, conversion=conversion)


@covers(
    "creating/deleting custom resource definition objects works",
    "listing custom resource definition objects works",
    "getting/updating/patching custom resource definition status sub-resource works",
)
def test_definitions_come_and_go(ns):
    ours = f"test={ns.namespace}"
    names = []
    for kind in "Bolt", "Nut", "Screw":
        crd = definition(ns.group, kind=kind)
        crd["metadata"]["labels"] = {"test": ns.namespace}
        names.append(ns.own(crd)["metadata"]["name"])
        ns.wait(CRDS, names[-1], "Established")
    assert names_of(ns.list(CRDS, labels=ours)) == names

    condition = {"type": "Seen", "status": "True", "message": "put"}
    put = ns.replace(CRDS, names[0], lambda crd: crd["status"]["conditions"].append(condition), "status")
    assert "put" in [each.get("message") for each in put["status"]["conditions"]]
    patch = [
        {
            "op": "add",
            "path": "/status/conditions/-",
            "value": condition | {"type": "Also", "message": "patched"},
        }
    ]
    patched = ns.patch(
        CRDS, names[0], patch, subresource="status", content_type="application/json-patch+json"
    )
    assert "patched" in [each.get("message") for each in patched["status"]["conditions"]]

    ns.delete(CRDS, names[0])
    ns.wait_gone(CRDS, names[0])
    ns.http.delete(ns.path(CRDS), params={"labelSelector": ours}).raise_for_status()
    ns.wait_all(CRDS, lambda found: not found, labels=ours)


@covers("watch on custom resource definition objects")
def test_custom_objects_can_be_watched_by_name(ns):
    kind = ns.define()
    began = ns.version_now(kind)
    for name in "ab":
        ns.create(widget(ns, name))
        ns.patch(kind, name, {"size": 1})
        ns.delete(kind, name)
    events = itertools.islice(ns.events_after(kind, began, fieldSelector="metadata.name=b"), 3)
    assert [(what, obj["metadata"]["name"]) for what, obj in events] == [
        ("ADDED", "b"),
        ("MODIFIED", "b"),
        ("DELETED", "b"),
    ]


@covers("custom resource defaulting for requests and from storage works")
def test_defaults_apply_to_writes_and_to_reads(ns):
    kind = ns.define(version(schema=struct(a=TEXT | {"default": "A"}, b=TEXT)))
    assert ns.create(widget(ns))["a"] == "A"
    later = version(schema=struct(a=TEXT, b=TEXT | {"default": "B"}))
    ns.patch(CRDS, kind, {"spec": {"versions": [later]}})
    assert eventually(lambda: ns.get(kind, "w").get("b")) == "B"
    assert ns.get(kind, "w")["a"] == "A"


@covers(
    "should be able to convert from CR v1 to CR v2", "should be able to convert a non homogeneous list of CRs"
)
def test_a_webhook_converts_objects_that_are_stored_in_either_version(ns, hook):
    kind = converting(ns, hook)
    ns.create(widget(ns, "old", spec={"address": "a:1"}))
    assert ns.get(f"{ns.group}/v2/Widget", "old")["spec"] == {"host": "a", "port": "1"}
    store_as(ns, kind, "v2")
    ns.wait(CRDS, kind, lambda crd: crd["status"]["storedVersions"] == ["v1", "v2"])
    ns.create(widget(ns, "young", spec={"address": "b:2"}))
    assert [obj["spec"] for obj in ns.list(f"{ns.group}/v1/Widget")] == [
        {"address": "a:1"},
        {"address": "b:2"},
    ]
    assert [obj["spec"]["host"] for obj in ns.list(f"{ns.group}/v2/Widget")] == ["a", "b"]


@covers("MUST list and watch custom resources matching the field selector")
def test_field_selectors_see_the_version_that_is_asked_for(ns, hook):
    converting(ns, hook)
    kind = f"{ns.group}/v2/Widget"
    began = ns.version_now(kind)
    for name, host in ("one", "a"), ("two", "b"), ("three", "a"):
        ns.create(widget(ns, name, "v2", spec={"host": host, "port": "1"}))
    assert names_of(ns.list(kind, fields="spec.host=a")) == ["one", "three"]
    ns.patch(kind, "one", {"spec": {"host": "b"}})
    events = itertools.islice(ns.events_after(kind, began, fieldSelector="spec.host=a"), 3)
    assert [(what, obj["metadata"]["name"]) for what, obj in events] == [
        ("ADDED", "one"),
        ("ADDED", "three"),
        ("DELETED", "one"),
    ]
    ns.http.delete(ns.path(kind), params={"fieldSelector": "spec.host=b"}).raise_for_status()
    assert names_of(ns.list(kind)) == ["three"]


def published(ns):
    """This test's definitions in /openapi/v2, without their lists, by the rest of their names."""
    prefix = f"com.example.{ns.namespace}."
    definitions = ns.request("GET", "/openapi/v2")["definitions"]
    ours = {
        name.removeprefix(prefix): schema for name, schema in definitions.items() if name.startswith(prefix)
    }
    return {name: schema for name, schema in ours.items() if not name.endswith("List")}


@covers(
    "works for multiple CRDs of different groups",
    "works for multiple CRDs of same group and version but different kinds",
    "works for multiple CRDs of same group but different versions",
    "updates the published spec when one version gets renamed",
    "removes definition from spec when one version gets changed to not be served",
)
def test_openapi_follows_the_definitions(ns):
    spec = struct(size={"type": "integer", "description": "How large."})
    schema = struct(spec=spec)
    widgets = ns.define(version("v1", schema), version("v2", schema))
    bolts = ns.define(version("v1", schema), kind="Bolt")
    ns.define(version("v3", schema, storage=True), kind="Nut")
    ns.define(version("v1", schema), group=f"more.{ns.group}")
    others = {"v1.Widget", "v1.Bolt", "v3.Nut", "more.v1.Widget"}
    eventually(lambda: published(ns).keys() == others | {"v2.Widget"})
    assert all(each["properties"]["spec"] == spec for each in published(ns).values())
    ns.replace(CRDS, widgets, lambda crd: crd["spec"]["versions"][1].update(name="v4"))
    eventually(lambda: published(ns).keys() == others | {"v4.Widget"})
    ns.replace(CRDS, widgets, lambda crd: crd["spec"]["versions"][1].update(served=False))
    ns.delete(CRDS, bolts)
    eventually(lambda: published(ns).keys() == others - {"v1.Bolt"})


def explained(ns, path):
    return eventually(lambda: ns.kubectl("explain", path, f"--api-version={ns.group}/v1", check=False).stdout)


@covers("works for CRD with validation schema")
def test_kubectl_checks_and_explains_by_the_schema(ns):
    size = {"type": "string", "enum": ["small", "large"], "description": "How large."}
    kind = ns.define(version(schema=struct(spec=struct(size=size, note=TEXT) | {"required": ["size"]})))
    eventually(lambda: published(ns))
    assert "How large." in explained(ns, "widgets.spec.size")
    assert "creationTimestamp" in explained(ns, "widgets.metadata")
    assert ns.kubectl("explain", "widgets.spec.odd", f"--api-version={ns.group}/v1", check=False).returncode
    for spec, complaint in (
        ({"size": "odd"}, "Unsupported value"),
        ({"size": "small", "odd": 1}, "unknown field"),
        ({}, "Required value"),
    ):
        assert (
            complaint
            in ns.kubectl("create", "-f-", stdin=json.dumps(widget(ns, spec=spec)), check=False).stderr
        )
    ns.kubectl("apply", "-f-", stdin=json.dumps(widget(ns, spec={"size": "small"})))
    assert not refusal(ns.get, kind, "w")


@pytest.mark.parametrize(
    "schema",
    [
        pytest.param(ANYTHING, id="none", marks=covers("works for CRD without validation schema")),
        pytest.param(
            struct(status=struct(size=TEXT)) | ANYTHING,
            id="root",
            marks=covers("works for CRD preserving unknown fields at the schema root"),
        ),
        pytest.param(
            struct(spec=struct(size=TEXT) | ANYTHING),
            id="inner",
            marks=covers("works for CRD preserving unknown fields in an embedded object"),
        ),
    ],
)
def test_kubectl_lets_unknown_fields_into_an_open_schema(ns, schema):
    kind = ns.define(version(schema=schema))
    eventually(lambda: published(ns))
    for verb in "create", "apply":
        ns.kubectl(verb, "-f-", stdin=json.dumps(widget(ns, verb, spec={"odd": [1]})))
        assert ns.get(kind, verb)["spec"] == {"odd": [1]}
    assert "Widget" in explained(ns, "widgets")
