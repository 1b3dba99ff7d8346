import json

import pytest
from tests.integration.apiserver.extensions.widgets import (
    INTEGER,
    STRING,
    Widgets,
    array,
    ruled,
    struct,
    version,
    warnings_of,
)
from tests.integration.apiserver.servers import eventually
from tests.integration.apiserver.wire import STRATEGIC, TABLE, Wire, faulty_fields, names, ok, refused

from kubekit.apimachinery.objects import condition_of, dig

LIST_TYPE, KEYS = "x-kubernetes-list-type", "x-kubernetes-list-map-keys"
RULE = ".x-kubernetes-validations[0].rule"


def try_to_define(http, *versions, **spec):
    definition = Widgets(http, "tried").definition(*versions, **spec)
    return Wire(http, "").post("customresourcedefinitions", definition, dryRun="All")


@pytest.mark.parametrize(
    ("spec", "place"),
    [
        ({}, ".type"),
        ({"type": "text"}, ".type"),
        ({"type": "array"}, ".items"),
        (array({}), ".items.type"),
        (array(STRING, uniqueItems=True), ".uniqueItems"),
        (STRING | {"pattern": "(?=x)"}, ".pattern"),
        (STRING | {"default": 1}, ".default"),
        (struct(a=STRING) | {"default": {"b": 1}}, ".default"),
        (struct(a=STRING) | {"additionalProperties": STRING}, ".additionalProperties"),
        (struct(a=STRING) | {"anyOf": [{"type": "object"}]}, ".anyOf[0].type"),
        (array(struct(a=STRING), **{LIST_TYPE: "map"}), f".{KEYS}"),
        (array(struct(a=STRING), **{LIST_TYPE: "map", KEYS: ["a"]}), ".items.properties[a].default"),
        (ruled(INTEGER, "self >"), RULE),
        (ruled(INTEGER, "self == 'one'"), RULE),
        (ruled(INTEGER, "self + 1"), RULE),
        (struct("self.b > 0", a=INTEGER), RULE),
        (ruled(array(INTEGER), "self.all(a, self.all(b, a <= b))"), RULE),
        (ruled(array(STRING), "self.all(a, a.contains('a string'))"), RULE),
        (array(ruled(INTEGER, "self == oldSelf")), f".items{RULE}"),
    ],
)
def test_a_faulty_schema_is_refused(http, spec, place):
    found = faulty_fields(try_to_define(http, version(spec)))
    assert any(field.endswith(f"openAPIV3Schema.properties[spec]{place}") for field in found), found


@pytest.mark.parametrize(
    "spec",
    [
        {"x-kubernetes-int-or-string": True, "anyOf": [INTEGER, STRING]},
        ruled(array(INTEGER), "self.all(a, a == 5)"),
        ruled(array(INTEGER, maxItems=100), "self.all(a, self.all(b, a <= b))"),
        ruled(array(STRING | {"maxLength": 10}, maxItems=25), "self.all(a, a.contains('a string'))"),
        ruled({"type": "object", "additionalProperties": INTEGER}, "self.all(key, self[key] > 0)"),
        struct("self.a__dash__b < 1.5 && has(self.__namespace__)", **{"a-b": INTEGER, "namespace": STRING}),
        struct(a=STRING, b=STRING) | {"oneOf": [{"required": ["a"]}, {"required": ["b"]}]},
    ],
)
def test_a_sound_schema_is_accepted(http, spec):
    assert ok(try_to_define(http, version(spec)))["status"]["storedVersions"] == ["v1"]


@pytest.mark.parametrize(
    ("versions", "spec", "field"),
    [
        ([version()], {"group": "nodot"}, "spec.group"),
        ([version()], {"group": "x.k8s.io"}, "metadata.annotations[api-approved.kubernetes.io]"),
        ([version()], {"scope": "Galaxy"}, "spec.scope"),
        ([version()], {"names": {"plural": "widgets", "kind": "Wid get"}}, "spec.names.kind"),
        ([version()], {"conversion": {"strategy": "Webhook"}}, "spec.conversion.webhook"),
        ([version(), version(name="v2")], {}, "spec.versions"),
        ([], {}, "spec.versions"),
        ([version(schema=None)], {}, "spec.versions[0].schema.openAPIV3Schema"),
        ([version(selectableFields=[{"jsonPath": ".spec.none"}])], {}, "selectableFields[0].jsonPath"),
    ],
)
def test_a_faulty_definition_is_refused(http, versions, spec, field):
    assert any(field in found for found in faulty_fields(try_to_define(http, *versions, **spec)))


def test_a_name_that_is_taken_is_accepted_once_it_is_free(api, ns, define, install):
    widgets = define(version())
    install(
        "customresourcedefinitions",
        widgets.definition(
            version(),
            names={"plural": "gadgets", "kind": "Widget", "singular": "gadget", "listKind": "Gadgets"},
        ),
    )
    gadgets, url = f"gadgets.{widgets.group}", f"/apis/{widgets.group}/v1/gadgets"
    waiting = ns.wait("customresourcedefinitions", gadgets, lambda crd: crd["status"]["conditions"])
    assert condition_of(waiting, "NamesAccepted")["reason"] == "KindConflict"
    refused(api.http.get(url), 404)
    ok(api.delete(widgets.crd))
    ns.wait("customresourcedefinitions", gadgets, "Established")
    assert ok(api.http.get(url))["kind"] == "Gadgets"


def test_a_definition_outlives_the_finalizers_of_its_objects(api, ns, define):
    widgets = define(version())
    ok(widgets.create({}, finalizers=["example.com/hold"]))
    ok(api.delete(widgets.crd))
    eventually(lambda: "deletionTimestamp" in ok(widgets.get("v1/x"))["metadata"])
    assert "terminating" in refused(widgets.create({}, "late"), 403)["message"]
    ok(widgets.patch("v1/x", {"metadata": {"finalizers": None}}))
    ns.wait_gone(*widgets.crd.split("/"))
    ns.wait_gone("apiservices", f"v1.{widgets.group}")
    refused(api.http.get(f"/apis/{widgets.group}"), 404)


def test_a_watch_sees_the_objects_go_with_their_definition_and_then_ends(api, define):
    widgets = define(version())
    ok(widgets.create({}))
    with api.http.stream("GET", widgets.url("v1"), params={"watch": 1}) as stream:
        lines = stream.iter_lines()
        assert json.loads(next(lines))["type"] == "ADDED"
        ok(api.delete(widgets.crd))
        assert [json.loads(line)["type"] for line in lines] == ["DELETED"]


def test_objects_take_the_generic_verbs_but_no_strategic_patch(define):
    widgets = define(version())
    created = ok(widgets.create({"a": 1}))
    refused(widgets.patch("v1/x", {}, STRATEGIC), 415)
    assert faulty_fields(widgets.put("v1/x", widgets.body({}))) == {"metadata.resourceVersion"}
    assert ok(widgets.patch("v1/x", {"metadata": {"labels": {"a": "b"}}}))["metadata"]["generation"] == 1
    assert ok(widgets.patch("v1/x", {"status": {"b": 1}}))["metadata"]["generation"] == 2
    assert ok(widgets.get("v1", labelSelector="a=b"))["items"][0]["kind"] == "Widget"
    ok(widgets.delete("v1"))
    events = widgets.watch("v1", 3, resourceVersion=created["metadata"]["resourceVersion"])
    assert [event["type"] for event in events] == ["MODIFIED", "MODIFIED", "DELETED"]


def test_selectable_fields_and_printer_columns(define):
    ready = {"name": "Ready", "type": "string", "jsonPath": '.spec.conditions[?(@.type=="Ready")].status'}
    size = {"name": "Size", "type": "integer", "jsonPath": ".spec.size"}
    spec = struct(size=INTEGER, conditions=array(struct(type=STRING, status=STRING)))
    widgets = define(
        version(spec, selectableFields=[{"jsonPath": ".spec.size"}], additionalPrinterColumns=[ready, size])
    )
    ok(
        widgets.create(
            {"size": 1, "conditions": [{"type": "Old", "status": "no"}, {"type": "Ready", "status": "yes"}]}
        )
    )
    ok(widgets.create({}, "z"))
    assert names(ok(widgets.get("v1", fieldSelector="spec.size=1"))) == ["x"]
    assert names(ok(widgets.get("v1", fieldSelector="spec.size="))) == ["z"]
    refused(widgets.get("v1", fieldSelector="spec.other=1"), 400)
    assert [row["cells"] for row in ok(widgets.get("v1", TABLE))["rows"]] == [
        ["x", "yes", 1],
        ["z", None, None],
    ]


def test_kubectl_explains_and_checks_a_custom_resource(ns, define):
    widgets = define(version(struct(size=INTEGER | {"description": "How large it is."})))
    assert (
        "How large it is."
        in ns.kubectl("explain", "widgets.spec.size", f"--api-version={widgets.group}/v1").stdout
    )
    done = ns.kubectl("apply", "-f", "-", stdin=str(widgets.body({"sise": 1})).replace("'", '"'), check=False)
    assert 'unknown field "spec.sise"' in done.stderr


def test_a_new_default_shows_in_older_objects(api, define):
    widgets = define(version(struct(size=INTEGER)))
    ok(widgets.create({}))
    ok(api.patch(widgets.crd, {"spec": {"versions": [version(struct(size=INTEGER | {"default": 3}))]}}))
    assert ok(widgets.get("v1/x"))["spec"] == ok(widgets.get("v1"))["items"][0]["spec"] == {"size": 3}


def test_a_webhook_converts_between_versions_and_an_update_migrates(cluster, api, define, cleanup):
    names_by_version, broken = {"v1": "size", "v2": "width"}, []

    def convert(request):
        wanted = request["desiredAPIVersion"]
        converted = [
            obj | {"apiVersion": wanted, "spec": {names_by_version[wanted[-2:]]: sum(obj["spec"].values())}}
            for obj in request["objects"]
        ]
        return {"convertedObjects": converted, "result": broken[0] if broken else {"status": "Success"}}

    def versions(stored):
        return [
            version(struct(size=INTEGER), "v1", stored == "v1", deprecated=True),
            version(struct(width=INTEGER), "v2", stored == "v2"),
        ]

    address = cleanup.enter_context(cluster.webhook(convert))
    webhook = {"clientConfig": address.client_config(), "conversionReviewVersions": ["v1"]}
    widgets = define(*versions("v1"), conversion={"strategy": "Webhook", "webhook": webhook})
    assert ok(widgets.create({"width": 4}, version="v2"))["spec"] == {"width": 4}
    old = widgets.get("v1/x")
    assert ok(old)["spec"] == {"size": 4}
    assert warnings_of(old) == [f"{widgets.group}/v1 Widget is deprecated; use {widgets.group}/v2 Widget"]
    assert widgets.watch("v2", 1, resourceVersion=0)[0]["object"]["spec"] == {"width": 4}

    assert ok(api.patch(widgets.crd, {"spec": {"versions": versions("v2")}}))["status"]["storedVersions"] == [
        "v1",
        "v2",
    ]
    assert faulty_fields(api.patch(widgets.crd, {"spec": {"versions": versions("v2")[1:]}})) == {
        "status.storedVersions[0]"
    }
    ok(widgets.put("v2/x", ok(widgets.get("v2/x"))))
    broken.append({"status": "Failure", "message": "out of order"})
    assert ok(widgets.get("v2/x"))["spec"] == {"width": 4}
    assert "out of order" in refused(widgets.get("v1/x"), 500)["message"]


def test_quota_collection_and_namespace_deletion_take_up_a_new_kind(cluster, api, ns, define):
    widgets = define(version())
    counted = f"count/widgets.{widgets.group}"
    ok(api.post("resourcequotas", {"metadata": {"name": "few"}, "spec": {"hard": {counted: "1"}}}))
    ns.wait("resourcequotas", "few", lambda quota: dig(quota, "status", "used", counted))
    owner = ok(widgets.create({}))
    assert "exceeded quota" in refused(widgets.create({}, "more"), 403)["message"]

    reference = {
        "apiVersion": owner["apiVersion"],
        "kind": "Widget",
        "name": "x",
        "uid": owner["metadata"]["uid"],
    }
    ok(api.post("configmaps", {"metadata": {"name": "owned", "ownerReferences": [reference]}}))
    ok(widgets.delete("v1/x"))
    ns.wait_gone("configmaps", "owned")
    ns.wait("resourcequotas", "few", lambda quota: quota["status"]["used"][counted] == "0")

    ok(widgets.create({}))
    cluster.delete("namespaces", ns.namespace)
    cluster.wait_gone("namespaces", ns.namespace)
    assert names(ok(widgets.get("v1"))) == []
