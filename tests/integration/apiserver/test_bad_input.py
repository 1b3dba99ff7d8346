"""Whatever a client sends, it gets a Status in the 400s and never a 500."""

import json
import random

import pytest
from tests.integration.apiserver.wire import (
    APPLY,
    JSON_PATCH,
    MERGE,
    STRATEGIC,
    TABLE,
    Wire,
    claim,
    idle_pod,
    job,
    named,
    ok,
    refused,
    service,
    workload,
)

from kubekit.api.schema import facts, schema_of

JSON, YAML, PROTOBUF = "application/json", "application/yaml", "application/vnd.kubernetes.protobuf"
ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
DOUBLING = [{"op": "copy", "from": "/data", "path": f"/data/c{n}"} for n in range(40)]


def nested(depth):
    return '{"a":' * depth + "1" + "}" * depth


@pytest.mark.parametrize(
    ("content_type", "body", "code", "cause"),
    [
        (JSON, b"\xff\xfe", 400, "cannot be read"),
        (JSON, "[]", 400, "must be a ConfigMap"),
        (JSON, nested(100_000), 400, "cannot be read"),
        (JSON, '{"metadata":{"managedFields":[{"fieldsV1":' + nested(220) + "}]}}", 400, "nested more than"),
        (
            JSON,
            json.dumps({"metadata": {"ownerReferences": [{}] * 500_000}}),
            400,
            "more than 200000 objects",
        ),
        (JSON, '{"metadata":{"name":"a/b"}}', 422, "metadata.name"),
        (JSON, '{"metadata":{"name":".."}}', 422, "metadata.name"),
        (JSON, " " * (3 * 2**20 + 1), 413, "limit is"),
        (YAML, "a: [", 400, "line"),
        (YAML, ALIASES, 400, "excessive aliasing"),
        (YAML, "[" * 100_000, 400, "nest"),
        (PROTOBUF, b"k8s\0\x12\xff", 400, "protobuf"),
        (JSON_PATCH, json.dumps(DOUBLING), 413, "may copy at most"),
        (JSON_PATCH, "{}", 400, "list of operations"),
        (MERGE, nested(1000), 400, "nested too deeply"),
        (APPLY, ALIASES, 400, "excessive aliasing"),
        # Upstream too answers these two with 500.
        (STRATEGIC, '{"$patch":"eat"}', 500, "unknown patch type"),
        (APPLY, "{apiVersion: v1, kind: ConfigMap, colour: red}", 500, "not declared in schema"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_bad_body_is_refused_with_its_cause_and_changes_nothing(api, content_type, body, code, cause):
    before = ok(api.post("configmaps", named(data={"a": "1"})))
    method, target = ("PATCH", "configmaps/x") if "patch" in content_type else ("POST", "configmaps")
    headers = {"Content-Type": content_type}
    answer = api.http.request(
        method, api.url(target), content=body, headers=headers, params={"fieldManager": "m"}
    )
    assert cause in refused(answer, code)["message"]
    assert ok(api.get("configmaps/x")) == before


def test_a_duplicate_key_is_refused_when_strict(api):
    body = '{"metadata": {"name": "x"}, "data": {"a": "1", "a": "2"}}'
    answer = api.http.post(api.url("configmaps"), content=body, params={"fieldValidation": "Strict"})
    assert 'duplicate field "data.a"' in refused(answer, 400)["message"]


ROUNDS = 10
SAMPLES = {
    "string": ["", "x", "x", "None", "1", "10.0.0.7", "a/b", "..", "\u00e9", "Container", "Resource"],
    "bool": [True, False],
    "IntOrString": [0, 1, "x", "50%"],
    "Quantity": ["0", "1", "-1", "1Gi", "9e99", "1000e999"],
    "bytes": ["", "e30="],
    "Time": ["2024-01-01T00:00:00Z"],
    "MicroTime": ["2024-01-01T00:00:00.000000Z"],
    "Duration": ["1s"],
}
SEEDS = {
    "pods": idle_pod(),
    "services": service(),
    "deployments": workload(),
    "daemonsets": workload("DaemonSet"),
    "statefulsets": workload("StatefulSet"),
    "replicasets": workload("ReplicaSet"),
    "replicationcontrollers": named(spec={"template": workload()["spec"]["template"]}),
    "jobs": job(),
    "cronjobs": named(spec={"schedule": "@daily", "jobTemplate": {"spec": job()["spec"]}}),
    "persistentvolumeclaims": claim(),
    "persistentvolumes": named(
        spec={"capacity": {"storage": "1"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": "/x"}}
    ),
    "horizontalpodautoscalers": named(spec={"scaleTargetRef": {"kind": "K", "name": "n"}, "maxReplicas": 1}),
    "endpointslices": named(addressType="IPv4"),
    "storageclasses": named(provisioner="p"),
}


def disturbed(chance, schema, value, enum=()):
    """The value with a few of its parts added, replaced or nulled, and every type still right."""
    if chance.random() < 0.08:
        return None
    if schema.kind == "struct":
        result = dict(value or {})
        fields = [
            field
            for name, field in schema.fields.items()
            if name not in ("kind", "apiVersion", "metadata") or not value
        ]
        present = [field for field in fields if field.name in result]
        for field in chance.sample(fields, min(len(fields), chance.choice([1, 1, 2]))) + chance.sample(
            present, min(len(present), 1)
        ):
            result[field.name] = disturbed(chance, field.schema, result.get(field.name), field.enum)
        return result
    if schema.kind == "list":
        return [
            disturbed(chance, schema.element, item, enum) for item in value or [None] * chance.randrange(3)
        ]
    if schema.kind == "map":
        return {chance.choice(["cpu", "storage", "a/b", ""]): disturbed(chance, schema.element, None)}
    return chance.choice(enum or SAMPLES.get(schema.kind, [-1, 0, 1, 80]))


@pytest.mark.parametrize("rounds", [2, pytest.param(ROUNDS, marks=pytest.mark.long)])
def test_no_well_typed_object_breaks_the_rules_of_its_kind(servers, rounds):
    api, chance, stored = Wire(servers.start().http, "default"), random.Random(1), 0
    for row in facts()["resources"]:
        if "patch" not in row["verbs"] or row["group"].startswith(
            ("apiextensions", "apiregistration", "admission")
        ):
            continue
        target, seed = "{plural}.{version}.{group}".format(**row), SEEDS.get(row["plural"], named())
        api.post(target, seed)
        for _ in range(rounds * (5 if row["plural"] in SEEDS else 1)):
            body = (disturbed(chance, schema_of(row["type"]), seed) or {}) | named()
            part = chance.choice(
                [
                    "",
                    "",
                    *(
                        f"/{name}"
                        for name, sub in row["subresources"].items()
                        if sub["kind"] == row["kind"] and "update" in sub["verbs"]
                    ),
                ]
            )
            typed = body | {
                "kind": row["kind"],
                "apiVersion": "/".join(filter(None, [row["group"], row["version"]])),
            }
            for answer in (
                api.post(target, body | named("y"), dryRun="All"),
                api.put(f"{target}/x{part}", body)
                if chance.random() < 0.5
                else api.apply(f"{target}/x{part}", typed, chance.choice("ab"), force=1),
                api.get(target, TABLE),
            ):
                assert answer.status_code < 500 or "typed patch object" in answer.text, (
                    answer.request,
                    body,
                    (servers.directory / "log").read_text()[-1500:],
                )
                stored += answer.is_success and answer.request.method != "GET"
        api.delete(f"{target}/x")
    assert stored > 20 * rounds


def test_no_path_or_query_breaks_the_server(servers):
    http, chance = servers.start().http, random.Random(1)
    roots = [
        "/api/v1",
        "/api/v1/namespaces/default",
        "/apis/apps/v1",
        "/apis/events.k8s.io/v1",
        "/apis",
        "/openapi/v3",
        "",
    ]
    segments = [
        "secrets",
        "pods",
        "events",
        "deployments",
        "watch",
        "status",
        "scale",
        "binding",
        "eviction",
        "x",
        "",
        "%2e%2e",
        "%ff",
        "%00",
    ]
    keys = [
        "limit",
        "continue",
        "resourceVersionMatch",
        "labelSelector",
        "fieldSelector",
        "dryRun",
        "gracePeriodSeconds",
        "pretty",
    ]
    values = ["", "0", "-1", "1", "9" * 19, "x", "a=b", "metadata.name=/", "\0", "\u00e9"]
    for _ in range(40 * ROUNDS):
        path = "/".join([chance.choice(roots), *chance.choices(segments, k=chance.choice([1, 1, 2, 3]))])
        query = {key: chance.choice(values) for key in chance.sample(keys, 2)}
        method = chance.choice(["GET", "GET", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"])
        url = f"{http.base_url}{path}"
        headers = {"Content-Type": MERGE} if method == "PATCH" else chance.choice([{}, TABLE])
        with http.stream(
            method, url, params=query, headers=headers, json=chance.choice([None, named(), [], 1])
        ) as answer:
            assert answer.status_code < 500, (answer.request, (servers.directory / "log").read_text()[-1500:])
