"""The costly requests. Each function prepares what its request needs, and returns the request unsent."""

import json
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import httpx
import yaml

CORE = "/api/v1/namespaces/default"
MERGE = {"content-type": "application/merge-patch+json"}
_DEFINITIONS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
_ADMISSION = "/apis/admissionregistration.k8s.io/v1"
_PODS = "/api/v1/namespaces/many/pods"
_POD_COUNT = 10_000
_PARTS = 200_000 - 100
_ANYTHING = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
_TABLE = "application/json;as=Table;v=v1;g=meta.k8s.io"

Case = Callable[[httpx.Client], httpx.Request]


def populate(http: httpx.Client) -> None:
    def create(number: int) -> None:
        variables = [{"name": f"SETTING_{index}", "value": "x" * 20} for index in range(10)]
        spec = {"containers": [{"name": "main", "image": "none", "env": variables}]}
        metadata = {"name": f"pod-{number}", "labels": {"app": f"app-{number % 100}"}}
        http.post(_PODS, json={"metadata": metadata, "spec": spec}).raise_for_status()

    http.post("/api/v1/namespaces", json={"metadata": {"name": "many"}}).raise_for_status()
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(create, range(_POD_COUNT)))


def _compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


def _request(http: httpx.Client, method: str, path: str, body: object, kind: str = "json") -> httpx.Request:
    content = body if isinstance(body, str) else _compact(body)
    return http.build_request(method, path, content=content, headers={"content-type": f"application/{kind}"})


def _now(http: httpx.Client, method: str, path: str, body: object, kind: str = "json") -> None:
    response = http.send(_request(http, method, path, body, kind))
    assert response.is_success, response.text[:500]


def _posting(path: str, body: Callable[[], object], kind: str = "json") -> Case:
    return lambda http: _request(http, "POST", path, body(), kind)


def _getting(path: str, accept: str = "application/json", **query: Any) -> Case:
    return lambda http: http.build_request("GET", path, params=query, headers={"accept": accept})


def _config_map(name: str, keys: int, value: str = "") -> dict[str, Any]:
    data = dict.fromkeys((f"{number:x}" for number in range(keys)), value)
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data}


def _pod(name: str, containers: int = 1, variables: int = 0) -> dict[str, Any]:
    env = [{"name": f"V{number}"} for number in range(variables)]
    each = [{"name": f"c{number}", "image": "x", "env": env} for number in range(containers)]
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": {"containers": each}}


def _definition(plural: str, spec_schema: object) -> dict[str, Any]:
    schema = {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec_schema}}}
    spec = {
        "group": f"{plural}.example.com",
        "scope": "Cluster",
        "names": {"plural": plural, "kind": plural.title()},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    return {"metadata": {"name": f"{plural}.{plural}.example.com"}, "spec": spec}


def _define(http: httpx.Client, plural: str, spec_schema: object) -> str:
    """Returns the path of its objects."""
    path = f"/apis/{plural}.example.com/v1/{plural}"
    http.post(_DEFINITIONS, content=_compact(_definition(plural, spec_schema)))
    for _ in range(600):
        if http.get(path).is_success:
            return path
        time.sleep(0.05)
    raise TimeoutError(f"{plural} are not served")


def _custom(plural: str, spec_schema: object, spec: Callable[[], object]) -> Case:
    def case(http: httpx.Client) -> httpx.Request:
        path = _define(http, plural, spec_schema)
        return _request(http, "POST", path, {"metadata": {"name": "x"}, "spec": spec()})

    return case


def _ruled(schema: dict[str, Any], *rules: str) -> dict[str, Any]:
    return schema | {"x-kubernetes-validations": [{"rule": rule} for rule in rules]}


def _many_rules(count: int) -> dict[str, Any]:
    one = {"type": "object", "properties": {"b": {"type": "integer"}}}
    return {"type": "object", "properties": {f"a{n}": _ruled(one, f"self.b < {n + 9}") for n in range(count)}}


def _many_fields(count: int) -> dict[str, Any]:
    return {"type": "object", "properties": {f"f{number}": {"type": "string"} for number in range(count)}}


def _list_with_keys(count: int) -> dict[str, Any]:
    keys = [f"k{number}" for number in range(count)]
    item = {"type": "object", "required": keys, "properties": {key: {"type": "string"} for key in keys}}
    return {
        "type": "array",
        "items": item,
        "x-kubernetes-list-type": "map",
        "x-kubernetes-list-map-keys": keys,
    }


def _many_patterns(count: int) -> dict[str, Any]:
    fields = {f"f{number}": {"type": "string", "pattern": rf"^\pL+{number}$"} for number in range(count)}
    return {"type": "object", "properties": fields}


def _patching(
    name: str, stored: Callable[[], Any], kind: str, patch: Callable[[], object], query: str = ""
) -> Case:
    def case(http: httpx.Client) -> httpx.Request:
        obj = stored()
        path = f"{CORE}/{obj['kind'].lower()}s"
        _now(http, "POST", path, obj)
        return _request(http, "PATCH", f"{path}/{name}{query}", patch(), kind)

    return case


def _large_object(method: str, accept: str = "application/json") -> Case:
    """The most objects that a body may have, in one custom resource."""

    def case(http: httpx.Client) -> httpx.Request:
        path = _define(http, "bags", _ANYTHING)
        http.post(path, content=_compact({"metadata": {"name": "x"}, "spec": {"a": [{}] * _PARTS}}))
        body = b'{"spec":{"b":1}}' if method == "PATCH" else None
        return http.build_request(method, f"{path}/x", content=body, headers={"accept": accept, **MERGE})

    return case


def _under_policy(name: str, expression: str, body: Callable[[], object]) -> Case:
    def case(http: httpx.Client) -> httpx.Request:
        rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
        spec = {
            "matchConstraints": {"resourceRules": [rule | {"resourceNames": [name]}]},
            "validations": [{"expression": expression}],
        }
        _now(
            http,
            "POST",
            f"{_ADMISSION}/validatingadmissionpolicies",
            {"metadata": {"name": name}, "spec": spec},
        )
        binding = {"metadata": {"name": name}, "spec": {"policyName": name, "validationActions": ["Deny"]}}
        _now(http, "POST", f"{_ADMISSION}/validatingadmissionpolicybindings", binding)
        return _request(http, "POST", f"{CORE}/pods", body())

    return case


def _large_policy() -> object:
    rule = {"apiGroups": ["none"], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["none"]}
    validations = [{"expression": f"object.spec.a < {number}"} for number in range(20_000)]
    return {
        "metadata": {"name": "x"},
        "spec": {"matchConstraints": {"resourceRules": [rule]}, "validations": validations},
    }


def _openapi_of_a_large_definition(http: httpx.Client) -> httpx.Request:
    _define(http, "wides", _many_fields(50_000 - 100))
    return http.build_request("GET", "/openapi/v3/apis/wides.example.com/v1")


def _watch_from_the_start(http: httpx.Client) -> httpx.Request:
    latest = int(http.get(f"{_PODS}/pod-{_POD_COUNT - 1}").json()["metadata"]["resourceVersion"])
    query = {
        "watch": "1",
        "timeoutSeconds": "1",
        "resourceVersion": str(latest - 4000),
        "labelSelector": _WIDE_SELECTOR,
    }
    return http.build_request("GET", _PODS, params=query)


def _later_page(http: httpx.Client, selector: str = "") -> httpx.Request:
    token = http.get(_PODS, params={"limit": 1}).json()["metadata"]["continue"]
    return http.build_request("GET", _PODS, params={"continue": token, "labelSelector": selector})


def _enforcing(http: httpx.Client) -> httpx.Request:
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    return _request(
        http, "PATCH", "/api/v1/namespaces/many", {"metadata": {"labels": labels}}, "merge-patch+json"
    )


def _aliases() -> str:
    levels = [f"l{level}: &l{level} [{', '.join([f'*l{level - 1}'] * 10)}]" for level in range(1, 5)]
    return "\n".join(["metadata: {name: x}", "l0: &l0 [{}, {}, {}, {}, {}, {}, {}, {}, {}, {}]", *levels])


def _list_of(item: str, count: int) -> str:
    """In a field that a ConfigMap does not have."""
    return '{"metadata":{"name":"x"},"x":[' + ",".join([item] * count) + "]}"


_WIDE_SELECTOR = ",".join(f"!k{number}" for number in range(6000))
_MAPS = f"{CORE}/configmaps?dryRun=All"
_NUMBERS = {"type": "array", "items": {"type": "integer"}}
_APPLY = "apply-patch+yaml"
_ENV = "object.spec.containers[0].env"

CASES: dict[str, Case] = {
    "JSON: 200,000 objects": _posting(_MAPS, partial(_list_of, "{}", _PARTS)),
    "JSON: 1,500,000 numbers": _posting(_MAPS, partial(_list_of, "0", 1_500_000)),
    "JSON: 500,000 strings": _posting(_MAPS, partial(_list_of, '"abc"', 500_000 - 100)),
    "JSON: past the limit on lists": _posting(_MAPS, partial(_list_of, "[]", 1_000_000)),
    "JSON: 200,000 keys, checked strictly": _posting(
        f"{_MAPS}&fieldValidation=Strict", partial(_config_map, "x", _PARTS)
    ),
    "JSON: a pod of 15,000 containers": _posting(f"{CORE}/pods?dryRun=All", partial(_pod, "x", 15_000)),
    "JSON: past the limit on bytes": _posting(_MAPS, lambda: " " * 4 * 2**20),
    "YAML: 200,000 values": _posting(
        _MAPS, lambda: yaml.dump(_config_map("x", 99_000), Dumper=yaml.CSafeDumper), "yaml"
    ),
    "YAML: 100,000 values from aliases": _posting(_MAPS, _aliases, "yaml"),
    "YAML: a word of 3,000,000 digits": _posting(_MAPS, lambda: "a: " + "1" * 3_000_000 + "x", "yaml"),
    "YAML: 8,000 values in 16 KB": _posting(_MAPS, lambda: "{a: [" + "1," * 8000 + "]}", "yaml"),
    "YAML: past the limit": _posting(_MAPS, lambda: "x: [" + "1," * 1_000_000 + "]", "yaml"),
    "patch: merge, 60,000 keys": _patching(
        "m", partial(_config_map, "m", 60_000), "merge-patch+json", partial(_config_map, "m", 60_000, "v")
    ),
    "patch: JSON, 10,000 operations": _patching(
        "j",
        partial(_config_map, "j", 60_000),
        "json-patch+json",
        lambda: [{"op": "remove", "path": f"/data/{number:x}"} for number in range(10_000)],
    ),
    "patch: JSON, doubling by copies": _patching(
        "d",
        partial(_config_map, "d", 1),
        "json-patch+json",
        lambda: [{"op": "copy", "from": "/data", "path": f"/data/k{number}"} for number in range(40)],
    ),
    "patch: strategic, 15,000 list items": _patching(
        "s", partial(_pod, "s", 1, 15_000), "strategic-merge-patch+json", partial(_pod, "s", 1, 15_000)
    ),
    "apply: 60,000 keys, all in conflict": _patching(
        "a",
        partial(_config_map, "a", 60_000),
        _APPLY,
        partial(_config_map, "a", 60_000, "v"),
        "?fieldManager=x",
    ),
    "apply: 15,000 list items": _patching(
        "l",
        partial(_pod, "l", 1, 15_000),
        _APPLY,
        partial(_pod, "l", 1, 15_000),
        "?fieldManager=x&dryRun=All",
    ),
    "definition: 500 rules": _posting(_DEFINITIONS, lambda: _definition("fews", _many_rules(500))),
    "definition: 10,000 rules": _posting(_DEFINITIONS, lambda: _definition("lots", _many_rules(10_000))),
    "definition: 50,000 fields": _posting(
        _DEFINITIONS, lambda: _definition("wides", _many_fields(50_000 - 100))
    ),
    "definition: the longest rule": _posting(
        _DEFINITIONS, lambda: _definition("sums", _ruled({"type": "integer"}, "||".join(["self<1"] * 12_000)))
    ),
    "definition: the largest pattern": _posting(
        _DEFINITIONS, lambda: _definition("texts", {"type": "string", "pattern": r"\pL{300}"})
    ),
    "definition: 2,000 patterns": _posting(_DEFINITIONS, lambda: _definition("words", _many_patterns(2000))),
    "custom: 500 rules to run": _custom(
        "fews", _many_rules(500), lambda: {f"a{n}": {"b": 1} for n in range(500)}
    ),
    "custom: a rule at the cost limit": _custom(
        "pairs", _ruled(_NUMBERS | {"maxItems": 990}, "self.all(x, x in self)"), lambda: list(range(990))
    ),
    "custom: a rule of 1,000,000 steps": _custom(
        "steps",
        _ruled(_NUMBERS | {"maxItems": 900}, "self.all(x, self.all(y, x + y >= 0))"),
        lambda: list(range(900)),
    ),
    "custom: a rule on 500,000 numbers": _custom(
        "longs", _ruled(_NUMBERS, "size(self) > 0"), lambda: [1] * 500_000
    ),
    "custom: slow searches in a short text": _custom(
        "searches",
        _ruled({"type": "string", "maxLength": 400}, "self.findAll('(a?){999}b|a').size() > 0"),
        lambda: "a" * 400,
    ),
    "custom: 80 alternatives that fail": _custom(
        "choices", _NUMBERS | {"anyOf": [{"maxItems": 1, "items": {"minimum": 0}}] * 80}, lambda: [1] * 7000
    ),
    "custom: a list with 1,000 keys": _custom("keys", _list_with_keys(1000), lambda: [{}] * 5000),
    "custom: defaults past the limit": _custom(
        "defaults",
        {
            "type": "array",
            "items": {"type": "object", "properties": {"a": {"type": "string", "default": "x" * 100_000}}},
        },
        lambda: [{}] * 4000,
    ),
    "custom: 200,000 objects, created": _custom("sacks", _ANYTHING, lambda: {"a": [{}] * _PARTS}),
    "custom: 200,000 objects, patched": _large_object("PATCH"),
    "custom: 200,000 objects, as YAML": _large_object("GET", "application/yaml"),
    "policy: 20,000 expressions": _posting(f"{_ADMISSION}/validatingadmissionpolicies", _large_policy),
    "policy: a search in each iteration": _under_policy(
        "searched", f"{_ENV}.all(each, each in {_ENV})", partial(_pod, "searched", 1, 4000)
    ),
    "OpenAPI: the core group": _getting("/openapi/v3/api/v1"),
    "OpenAPI: 50,000 fields": _openapi_of_a_large_definition,
    "list: 10,000 pods, by a label": _getting(_PODS, labelSelector="app=app-1"),
    "list: 10,000 pods, by 6,000 labels": _getting(_PODS, labelSelector=_WIDE_SELECTOR),
    "list: 10,000 pods": _getting(_PODS),
    "list: 10,000 pods, as a table": _getting(_PODS, _TABLE),
    "list: 10,000 pods, indented": _getting(_PODS, pretty="true"),
    "list: 10,000 pods, as YAML": _getting(_PODS, "application/yaml"),
    "list: 10,000 pods, from etcd": _later_page,
    "list: 10,000 pods, from etcd, by 6,000 labels": partial(_later_page, selector=_WIDE_SELECTOR),
    "watch: 10,000 pods, as tables": _getting(_PODS, _TABLE, watch="1", timeoutSeconds="1"),
    "watch: 4,000 missed events, by 6,000 labels": _watch_from_the_start,
    "admission: a standard for 10,000 pods": _enforcing,
    "delete: 10,000 pods": lambda http: http.build_request("DELETE", _PODS),
}
