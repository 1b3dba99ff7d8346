"""The expected paths, reasons and warnings are those of Kubernetes 1.34.3."""

import pytest
from tests.integration.apiserver.extensions.widgets import ANYTHING, INTEGER, STRING, array, ruled, struct
from tests.unit.controlplane.custom.widgets import faults, url, version, warnings, widget

from kubekit.apimachinery.formats import has_format

SET = {"x-kubernetes-list-type": "set"}
EMBEDDED = ANYTHING | {"x-kubernetes-embedded-resource": True}
UNCHECKED = "<nil> Invalid"


def mapping(values):
    return {"type": "object", "additionalProperties": values}


# A field's schema, a value, and its faults, in which `@` stands for the field's path.
VALUES = [
    (INTEGER | {"format": "int32"}, 2**31, []),
    (INTEGER, 2**63, ["@ TypeInvalid", UNCHECKED]),
    ({"type": "number", "multipleOf": 0.5}, 1.5, []),
    ({"type": "number", "multipleOf": 0.5}, 1, ["@ Invalid"]),
    (STRING | {"nullable": True, "enum": ["a"]}, None, ["@ NotSupported", UNCHECKED]),
    (STRING | {"enum": ["a"]}, 1, ["@ TypeInvalid", "@ NotSupported", UNCHECKED]),
    (struct(a=STRING) | {"oneOf": [{"required": ["a"]}]}, {}, ["@.a Required", "<nil> Invalid"]),
    (array(INTEGER, **SET), [1, 1, 1], ["@[1] Duplicate"]),
    (mapping(INTEGER | {"minimum": 1}), {"a": 0}, ["@.a Invalid"]),
    (mapping(ruled(INTEGER, "self > 0")), {"a": 0}, ["@[a] Invalid"]),
    (mapping(False), {"a": 0}, ["@ Invalid"]),
    (ruled(mapping(INTEGER), {"rule": "false", "fieldPath": "['a.b']"}), {}, ["@.[a.b] Invalid"]),
    (ruled(array(INTEGER, maxItems=5, **SET), "self == [2, 1] && self + [2, 3] == [1, 2, 3]"), [1, 2], []),
    (struct("!has(self.a)", a=STRING | {"nullable": True}), {"a": None}, []),
    (EMBEDDED, {"apiVersion": "a/b/c", "kind": "a b"}, ["@.apiVersion Invalid", "@.kind Invalid"]),
    (
        EMBEDDED,
        {"apiVersion": "v1", "kind": "A", "metadata": {"namespace": "A"}},
        ["@.metadata.namespace Invalid"],
    ),
]
FIELDS = struct(**{f"f{index}": schema for index, (schema, _, _) in enumerate(VALUES)})

# By format: strings that have it, and strings that do not.
FORMATS = {
    "byte": (["YQ=="], ["", "YQ", "a-b_"]),
    "cidr": (["10.0.0.1/8", "010.0.0.0/08"], ["::/129", "1.2.3.4"]),
    "creditcard": (["4111 1111 1111 1111"], ["1111111111111117"]),
    "date-time": (["2020-01-01t00:00:00.5+01:00"], ["2020-02-30T00:00:00Z", "2020-01-01T24:00:00Z"]),
    "duration": (["3 days", "1 hour 2 foo"], ["1x", "5"]),
    "email": (["a@b", "A <a@b.c>", '"a b"@c'], ["a", "a b@c", "a@b@c", "a.@b"]),
    "hostname": (["a-b", "a.bc", "é.fr"], ["ab-c", "a.b", "a_b.de", "1.2.3.4", "a.de."]),
    "ipv4": (["01.2.3.4", "::ffff:1.2.3.4"], ["1.2.3", "1.2.3.256"]),
    "ipv6": (["::1"], ["1.2.3.4", "fe80::1%e"]),
    "mac": (["0123.4567.89ab"], ["01-23:45:67:89:ab", "01:23:45:67:89:ab:cd"]),
    "ssn": (["111-22-3333"], ["111223333"]),
    "uri": (["/a", "a:b"], ["", "a", "http://a b"]),
}


@pytest.mark.parametrize("name", FORMATS)
def test_a_format_takes_what_upstreams_takes(name):
    good, bad = FORMATS[name]
    assert [text for text in good + bad if has_format(text, name)] == good


@pytest.mark.virtual_time
async def test_a_values_faults_have_upstreams_paths(server):
    await server.define(version(FIELDS))
    for index, (_, value, expected) in enumerate(VALUES):
        response = await server.post(url(), widget({f"f{index}": value}), dryRun="All")
        assert faults(response) == {each.replace("@", f"spec.f{index}") for each in expected}, VALUES[index]


@pytest.mark.virtual_time
async def test_a_rule_may_compare_each_of_a_hundred_items_with_each(server):
    items = array(struct(name=STRING | {"maxLength": 63}), maxItems=200)
    await server.define(version(ruled(items, "self.all(x, self.exists_one(y, x.name == y.name))")))
    names = [{"name": f"n{number}"} for number in range(110)]
    assert faults(await server.post(url(), widget(names))) == set()
    assert faults(await server.post(url(), widget([names[0], *names], "z"))) == {"spec Invalid"}


@pytest.mark.virtual_time
async def test_the_rules_on_one_object_share_a_budget(server):
    text = ruled(STRING | {"maxLength": 10_000}, f"self.contains('{'a' * 9000}')")
    await server.define(version(struct(**{f"f{number:02}": text for number in range(13)})))
    response = await server.post(url(), widget({f"f{number:02}": "a" * 9000 for number in range(13)}))
    assert faults(response) == {"spec.f12 Invalid"}
    assert "running out of cost budget" in response.text


@pytest.mark.virtual_time
async def test_a_new_rule_only_warns_of_a_value_that_stays(server):
    await server.define(version(ANYTHING))
    await server.post(url(), widget({"all": [9], "b": 1}))
    await server.redefine(version(struct(all=array(ruled(INTEGER, "self < 5")), b=INTEGER)))
    response = await server.patch(url(name="x"), {"spec": {"b": 2}})
    assert faults(response) == set()
    assert warnings(response) == ['spec.all[0]: Invalid value: "integer": failed rule: self < 5']
    assert faults(await server.patch(url(name="x"), {"spec": {"all": [9, 1]}})) == {"spec.all[0] Invalid"}


@pytest.mark.virtual_time
async def test_one_is_not_true(server):
    await server.define(version(struct(flags=array({"type": "boolean"}), free=ANYTHING)))
    await server.post(url(), widget({"flags": [True], "free": {"a": True}}))
    assert faults(await server.patch(url(name="x"), {"spec": {"flags": [1]}})) == {
        "spec.flags[0] TypeInvalid"
    }
    await server.patch(url(name="x"), {"spec": {"free": {"a": 1}}})
    assert '"a":1' in (await server.http.get(url(name="x"))).text


@pytest.mark.virtual_time
async def test_a_stored_object_stays_readable_whatever_its_schema_becomes(server):
    spec = {"inner": {"kind": 1, "metadata": {"name": 1}}, "free": {"a": {"b": 1}}}
    await server.define(version(ANYTHING))
    await server.post(url(), widget(spec))
    await server.redefine(version(struct(inner=EMBEDDED, free=mapping(True))))
    assert (await server.http.get(url(name="x"))).json()["spec"] == spec
    assert (await server.http.delete(url(name="x"))).is_success


@pytest.mark.virtual_time
async def test_a_finalizer_without_a_domain_draws_a_warning(server):
    await server.define(version(ANYTHING))
    [warning] = warnings(await server.post(url(), widget({}, finalizers=["mine", "example.com/mine"])))
    assert warning.startswith(
        'metadata.finalizers: "mine": prefer a domain-qualified finalizer name to avoid'
    )


@pytest.mark.virtual_time
async def test_a_struct_that_scaling_makes_gets_its_defaults(server):
    scale = {"specReplicasPath": ".spec.size.replicas", "statusReplicasPath": ".status.replicas"}
    size = struct(replicas=INTEGER, mode=STRING | {"default": "auto"})
    await server.define(version(struct(size=size), subresources={"scale": scale}))
    await server.post(url(), widget({}))
    assert faults(await server.patch(url(name="x/scale"), {"spec": {"replicas": 2}})) == set()
    assert (await server.http.get(url(name="x"))).json()["spec"] == {"size": {"mode": "auto", "replicas": 2}}
    labelled = await server.patch(url(name="x"), {"metadata": {"labels": {"a": "b"}}})
    assert labelled.json()["metadata"]["generation"] == 2
