"""The expected paths, reasons and warnings are those of Kubernetes 1.34.3."""

import asyncio

import pytest
from tests.integration.apiserver.extensions.widgets import ANYTHING, INTEGER, STRING, array, ruled, struct
from tests.unit.controlplane.custom.widgets import (
    DEFINITIONS,
    GROUP,
    definition,
    faults,
    url,
    version,
    warnings,
    widget,
)

from kubekit.apimachinery.objects import condition_of

pytestmark = pytest.mark.virtual_time

ROOT = "spec.validation.openAPIV3Schema"
RULE = ".x-kubernetes-validations[0]"
KEYED = {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["a"]}
SHORT = STRING | {"maxLength": 63}
UNIQUE = "self.all(x, self.exists_one(y, x.name == y.name))"

# The schema of `spec`, and its faults.
SCHEMAS = [
    (array(STRING | {"unheardOf": 1}), []),
    (ruled(array(struct(name=SHORT), maxItems=200), UNIQUE), []),
    (ruled(array(struct(name=SHORT), maxItems=600), UNIQUE), [f"{RULE}.rule Forbidden"]),
    (ruled(array(INTEGER, maxItems=1_999_999), "self.all(x, x > 0)"), []),
    (ruled(array(INTEGER, maxItems=2_000_000), "self.all(x, x > 0)"), [f"{RULE}.rule Forbidden"]),
    (ruled(STRING, {"rule": "true", "messageExpression": "self + self"}), []),
    (
        ruled(STRING, {"rule": "true", "messageExpression": "size(self)"}),
        [f"{RULE}.messageExpression Invalid"],
    ),
    (ruled({"x-kubernetes-int-or-string": True}, "self"), [f"{RULE}.rule Invalid"]),
    (
        ruled({"x-kubernetes-preserve-unknown-fields": True}, "true"),
        [".x-kubernetes-validations InternalError"],
    ),
    (ruled(ANYTHING, "has(self.a)"), [f"{RULE}.rule Invalid"]),
    (struct("self.a == self.b", a=struct(n=INTEGER), b=struct(n=INTEGER)), [f"{RULE}.rule Invalid"]),
    (
        ruled(INTEGER, {"rule": "self > oldSelf", "optionalOldSelf": True}),
        [f"{RULE}.rule Invalid", f"{RULE}.optionalOldSelf Invalid"],
    ),
    (ruled(INTEGER, "true &&\ntrue"), [f"{RULE}.message Required"]),
    (ruled(INTEGER, {"rule": "true", "reason": "Other"}), [f"{RULE}.reason NotSupported"]),
    (ruled(INTEGER, {"rule": "true", "fieldPath": ".a"}), [f"{RULE}.fieldPath Invalid"]),
    (ruled(INTEGER | {"default": 1}, "self > 1"), [".default Invalid"]),
    (struct(a=STRING | {"default": "a"}) | {"required": ["a"], "default": {}}, [".default.a Required"]),
    (array(INTEGER, default=["a"]), [".default.[0] TypeInvalid"]),
    ({"type": "null"}, [".type NotSupported", ".type Forbidden"]),
    ({"x-kubernetes-int-or-string": True, "allOf": [{"anyOf": [INTEGER, STRING]}]}, []),
    (struct(a=STRING) | {"not": {"nullable": True}}, [".not.nullable Forbidden"]),
    (
        array(struct(a=STRING | {"default": "a", "nullable": True}), **KEYED),
        [".items.properties[a].nullable Forbidden"],
    ),
    (array(STRING, **KEYED), [".items.type Invalid"]),
]

COLUMN = {"name": "A", "type": "string", "jsonPath": ".a"}
BY_SIZE = [{"jsonPath": ".spec.size"}]
SIZED = struct(size=INTEGER)
WHOLE = [
    (
        definition(version(SIZED), version({}, "v2")),
        ["spec.versions[1].schema.openAPIV3Schema.properties[spec].type Required"],
    ),
    (
        definition(version(SIZED, additionalPrinterColumns=[COLUMN | {"jsonPath": "a"}])),
        ["spec.additionalPrinterColumns[0].JSONPath Invalid"],
    ),
    (definition(version(SIZED, additionalPrinterColumns=[COLUMN | {"jsonPath": ".a[("}])), []),
    (
        definition(version(SIZED, subresources={"scale": {"specReplicasPath": ".size"}})),
        [
            "spec.subresources.scale.specReplicasPath Invalid",
            "spec.subresources.scale.statusReplicasPath Required",
        ],
    ),
    (
        definition(version(SIZED, selectableFields=BY_SIZE * 2)),
        ["spec.selectableFields[1].jsonPath Duplicate"],
    ),
    (
        definition(version(SIZED, selectableFields=BY_SIZE), version(SIZED, "v2")),
        ["spec.versions[0].selectableFields Invalid"],
    ),
    (
        definition(version(SIZED), conversion={"strategy": "Webhook"}),
        ["spec.conversion.webhookClientConfig Required", "spec.conversion.conversionReviewVersions Required"],
    ),
    (definition(version(SIZED, "v2")), ["spec.versions Invalid", "status.storedVersions Invalid"]),
    (
        definition(version(SIZED, deprecated=True, deprecationWarning="a\tb")),
        ["spec.versions[0].deprecationWarning Invalid"],
    ),
    (
        definition(
            version(
                SIZED, subresources={"status": {}}, schema={"openAPIV3Schema": SIZED | {"minProperties": 1}}
            )
        ),
        [f"{ROOT} Invalid"],
    ),
    (
        definition(version(SIZED, schema={"openAPIV3Schema": SIZED | {"not": {"properties": {"b": {}}}}})),
        [f"{ROOT}.properties[b] Required"],
    ),
]


async def test_a_schemas_faults_have_upstreams_paths(server):
    for schema, expected in SCHEMAS:
        response = await server.post(
            DEFINITIONS, definition(version(schema)), dryRun="All", fieldValidation="Strict"
        )
        assert faults(response) == {f"{ROOT}.properties[spec]{each}" for each in expected}, schema


async def test_a_definitions_faults_have_upstreams_paths(server):
    for body, expected in WHOLE:
        assert faults(await server.post(DEFINITIONS, body, dryRun="All")) == set(expected), body


async def test_rules_that_are_each_cheap_enough_can_cost_too_much_together(server):
    costly = ruled(array(INTEGER, maxItems=1_900_000), *["self.all(x, x > 0)"] * 11)
    found = faults(await server.post(DEFINITIONS, definition(version(costly))))
    assert f"{ROOT} Forbidden" in found
    assert len(found) == 5


async def test_an_unknown_format_draws_a_warning(server):
    spec = struct(a=STRING | {"format": "colour"}, b=INTEGER | {"format": "int32"})
    assert warnings(await server.post(DEFINITIONS, definition(version(spec)))) == [
        'unrecognized format "colour"'
    ]


async def test_the_columns_end_before_one_that_cannot_be_read(server):
    await server.define(
        version(SIZED, additionalPrinterColumns=[COLUMN, COLUMN | {"name": "B", "jsonPath": ".a[("}])
    )
    table = await server.http.get(url(), headers={"accept": "application/json;as=Table;v=v1;g=meta.k8s.io"})
    assert [column["name"] for column in table.json()["columnDefinitions"]] == ["Name", "A"]


async def test_a_protected_group_shows_whether_it_is_approved(server):
    body = definition(version(SIZED), group="x.k8s.io")
    body["metadata"] = {
        "name": "widgets.x.k8s.io",
        "annotations": {"api-approved.kubernetes.io": "unapproved"},
    }
    await server.post(DEFINITIONS, body)
    await asyncio.sleep(1)
    stored = (await server.http.get(f"{DEFINITIONS}/widgets.x.k8s.io")).json()
    assert condition_of(stored, "KubernetesAPIApprovalPolicyConformant")["reason"] == "UnapprovedAnnotation"


async def test_a_definition_from_before_a_stricter_check_still_works_and_can_go(server, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr("kubeling.controlplane.custom.versions.check_schema", lambda *_: [])
        await server.define(version(ruled(INTEGER, "cel.bind(n, self, n > 0)")))
    path = f"{DEFINITIONS}/widgets.{GROUP}"
    assert faults(await server.patch(path, {"metadata": {"labels": {"a": "b"}}})) == set()
    assert faults(await server.post(url(), widget(1))) == set()
    assert faults(await server.post(url(), widget(0, "z"))) == {"spec Invalid"}
    await server.http.delete(path)
    await asyncio.sleep(1)
    assert (await server.http.get(path)).status_code == 404
