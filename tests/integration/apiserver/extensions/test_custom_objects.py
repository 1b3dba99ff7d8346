import pytest
from tests.integration.apiserver.extensions.widgets import (
    ANYTHING,
    INTEGER,
    STRING,
    Widgets,
    array,
    ruled,
    struct,
    version,
    warnings_of,
)
from tests.integration.apiserver.wire import Wire, faulty_fields, ok, refused

PORTS = array(
    struct("self.number >= oldSelf.number", name=STRING, number=INTEGER) | {"required": ["name"]},
    **{"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"]},
)
# By field: its schema, a value that passes, and one that does not.
CASES = {
    "integer": (INTEGER, 1, 1.5),
    "notBool": (INTEGER, 0, False),
    "number": ({"type": "number", "maximum": 2, "exclusiveMaximum": True}, 1, 2),
    "multiple": ({"type": "number", "multipleOf": 0.1}, 0.3, 0.35),
    "length": (STRING | {"maxLength": 2}, "éé", "abc"),
    "pattern": (STRING | {"pattern": r"^\p{L}+$"}, "é", "a\n"),
    "time": (STRING | {"format": "date-time"}, "2020-01-01T00:00:00Z", "yesterday"),
    "address": (STRING | {"format": "ipv4"}, "10.0.0.1", "10.0.0.256"),
    "either": ({"x-kubernetes-int-or-string": True}, "5%", True),
    "few": (array(INTEGER, minItems=1), [1], []),
    "distinct": (array(INTEGER, **{"x-kubernetes-list-type": "set"}), [1, 2], [1, 1]),
    "ports": (PORTS, [{"name": "a"}], [{"name": "a"}, {"name": "a", "number": 1}]),
    "values": ({"type": "object", "additionalProperties": INTEGER}, {"a": 1}, {"a": "b"}),
    "embedded": (
        ANYTHING | {"x-kubernetes-embedded-resource": True},
        {"apiVersion": "v1", "kind": "A"},
        {"kind": "A"},
    ),
    "memory": (
        ruled(STRING | {"maxLength": 20}, "quantity(self).isLessThan(quantity('1Gi'))"),
        "1G",
        "1025Mi",
    ),
    "pause": (ruled(STRING | {"format": "duration"}, "self < duration('1h')"), "59m", "61m"),
    "escaped": (struct("self.a__dash__b > 0.5", **{"a-b": {"type": "number"}}), {"a-b": 1}, {"a-b": 0}),
    "missing": (struct("self.a > 0", a=INTEGER), {"a": 1}, {}),
}


@pytest.fixture(scope="module")
def checked(cluster, http):
    widgets, api = Widgets(http, "default"), Wire(http, "")
    spec = struct(**{name: case[0] for name, case in CASES.items()})
    ok(api.post("customresourcedefinitions", widgets.definition(version(spec))))
    cluster.wait(*widgets.crd.split("/"), "Established")
    yield widgets
    ok(api.delete(widgets.crd))


@pytest.mark.parametrize("name", CASES)
def test_a_value_is_held_to_its_schema(checked, name):
    _, good, bad = CASES[name]
    assert ok(checked.post("v1", checked.body({name: good}), dryRun="All"))["spec"] == {name: good}
    found = faulty_fields(checked.post("v1", checked.body({name: bad}), dryRun="All"))
    assert any(field.startswith(f"spec.{name}") for field in found), found


def test_nulls_and_unknown_fields(define):
    widgets = define(
        version(struct(a=STRING, b=STRING | {"nullable": True, "default": "b"}, c=STRING | {"default": "c"}))
    )
    response = widgets.create({"a": None, "b": None, "c": None, "d": 1}, stray=1)
    assert ok(response)["spec"] == {"b": None, "c": "c"}
    assert sorted(warnings_of(response)) == ['unknown field "metadata.stray"', 'unknown field "spec.d"']
    refused(widgets.post("v1", widgets.body({"d": 1}, "z"), fieldValidation="Strict"), 400)


def test_transition_rules_see_the_earlier_value(define):
    once = {"rule": "oldSelf.hasValue() || self == 'new'", "optionalOldSelf": True}
    widgets = define(
        version(struct(id=ruled(STRING, "self == oldSelf"), state=ruled(STRING, once), ports=PORTS))
    )
    assert faulty_fields(widgets.create({"state": "old"})) == {"spec.state"}
    ok(widgets.create({"id": "a", "state": "new", "ports": [{"name": "a", "number": 5}]}))
    assert "failed rule: self == oldSelf" in refused(widgets.change(id="b"), 422)["message"]
    assert faulty_fields(widgets.change(ports=[{"name": "b", "number": 1}, {"name": "a", "number": 4}])) == {
        "spec.ports[1]"
    }
    ok(widgets.change(state="old", ports=[{"name": "b", "number": 1}, {"name": "a", "number": 6}]))


def test_reordering_a_set_or_a_keyed_list_is_no_change_to_a_rule(define):
    plain = {"type": "array", "items": STRING, "maxItems": 5}
    fields = struct(tags=plain | {"x-kubernetes-list-type": "set"}, steps=plain, ports=PORTS)
    widgets = define(version(ruled(fields, "self == oldSelf")))
    ports = [{"name": "a", "number": 1}, {"name": "b", "number": 2}]
    ok(widgets.create({"tags": ["a", "b"], "steps": ["a", "b"], "ports": ports}))
    ok(widgets.change(tags=["b", "a"], ports=ports[::-1]))
    for change in {"tags": ["b"]}, {"tags": ["a", "c"]}, {"steps": ["b", "a"]}, {"ports": ports[:1]}:
        assert faulty_fields(widgets.change(**change)) == {"spec"}


def test_a_rule_notices_changes_in_preserved_fields(define):
    widgets = define(version(ruled(ANYTHING, "self == oldSelf")))
    ok(widgets.create({"a": 1}))
    assert faulty_fields(widgets.change(a=2)) == {"spec"}


def test_a_schema_without_any_type_still_has_metadata(define):
    widgets = define(version(schema={"openAPIV3Schema": {"x-kubernetes-preserve-unknown-fields": True}}))
    assert ok(widgets.create([1]))["spec"] == [1]
    refused(widgets.create({}, "z", labels=7), 400)


def test_a_rule_chooses_its_message_reason_and_field(define):
    rule = {
        "rule": "self.a < 3",
        "messageExpression": "'%d is too many'.format([self.a])",
        "reason": "FieldValueForbidden",
        "fieldPath": ".a",
    }
    widgets = define(version(struct(rule, a=INTEGER)))
    assert refused(widgets.create({"a": 7}), 422)["details"]["causes"] == [
        {"reason": "FieldValueForbidden", "message": "Forbidden: 7 is too many", "field": "spec.a"}
    ]


def test_a_stricter_schema_spares_values_that_do_not_change(api, define):
    widgets = define(version())
    ok(widgets.create({"a": 9, "b": 9, "c": 1}))
    stricter = struct(a=INTEGER | {"maximum": 5}, b=ruled(INTEGER, "self < 5"), c=INTEGER)
    ok(api.patch(widgets.crd, {"spec": {"versions": [version(stricter)]}}))
    ok(widgets.change(c=2))
    assert faulty_fields(widgets.change(a=8, b=8)) == {"spec.a", "spec.b"}


def test_a_rule_that_runs_too_long_is_stopped(define):
    widgets = define(
        version(struct(all=ruled(array(INTEGER, maxItems=900), "self.all(a, self.all(b, a + b >= 0))")))
    )
    ok(widgets.create({"all": list(range(64))}))
    assert "cost limit exceeded" in refused(widgets.change(all=list(range(900))), 422)["message"]


def test_status_and_scale_change_only_their_part(define):
    paths = {
        "specReplicasPath": ".spec.wanted",
        "statusReplicasPath": ".status.have",
        "labelSelectorPath": ".status.pods",
    }
    widgets = define(
        version(struct(wanted=INTEGER | {"maximum": 5}), subresources={"status": {}, "scale": paths})
    )
    ok(widgets.create({"wanted": 1}))
    changed = ok(
        widgets.patch(
            "v1/x/status", {"metadata": {"labels": {"a": "b"}}, "status": {"have": 2, "pods": "a=b"}}
        )
    )
    assert "labels" not in changed["metadata"]
    scale = ok(widgets.patch("v1/x/scale", {"spec": {"replicas": 3}}))
    assert (scale["spec"], scale["status"]) == ({"replicas": 3}, {"replicas": 2, "selector": "a=b"})
    assert faulty_fields(widgets.patch("v1/x/scale", {"spec": {"replicas": 6}})) == {"spec.wanted"}


def test_apply_follows_the_topology_of_the_schema(define):
    sets = array(INTEGER, **{"x-kubernetes-list-type": "set"})
    widgets = define(version(struct(set=sets, list=array(INTEGER), free=ANYTHING)))
    ok(widgets.apply("v1/x", widgets.body({"set": [1], "list": [1], "free": {"a": 1}}), "alice"))
    refused(widgets.apply("v1/x", widgets.body({"list": [2]}), "bob"), 409)
    ok(widgets.apply("v1/x", widgets.body({"set": [2], "free": {"b": 2}}), "bob"))
    assert ok(widgets.apply("v1/x", widgets.body({"set": [3]}), "alice"))["spec"] in (
        {"set": order, "free": {"b": 2}} for order in ([2, 3], [3, 2])
    )
