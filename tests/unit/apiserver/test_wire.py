"""The form of requests and answers. Each expected value was seen on upstream."""

import asyncio

import pytest
import yaml

from kubekit.api.resources import CONFIG_MAPS

pytestmark = pytest.mark.virtual_time

MAPS = "/api/v1/namespaces/ns/configmaps"
REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
TWICE_IN_JSON = (
    '{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"a"},"odd":1,"data":{"k":"1","k":"2"}}'
)
TWICE_IN_YAML = 'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n  k: "1"\n  k: "2"\n'
IN_YAML = 'line 6: key "k" already set in map'


def accept(form, version="v1"):
    return f"application/json;as={form};g=meta.k8s.io;v={version}"


def warnings_of(answer):
    return [yaml.safe_load(text.removeprefix("299 - ")) for text in answer.headers.get_list("warning")]


async def fill(api, names):
    for name in names:
        await api.create(CONFIG_MAPS, {"metadata": {"namespace": "ns", "name": name}})


async def test_compact_json_ends_with_a_newline(api, http):
    assert (await http.get(MAPS)).text.endswith("[]}\n")
    await fill(api, "a")
    for path in MAPS, f"{MAPS}/a", f"{MAPS}/missing", "/apis", "/apis/apps/v1":
        assert (await http.get(path)).text.endswith("}\n"), path
    assert (await http.get(MAPS, params={"pretty": "true"})).text.endswith("\n  ]\n}")


async def test_an_error_comes_in_the_form_that_was_asked_for(http):
    in_yaml = await http.get(
        f"{MAPS}/missing", headers={"Accept": "application/json;q=0.5, application/yaml"}
    )
    assert in_yaml.headers["content-type"] == "application/yaml"
    assert "\nreason: NotFound\n" in in_yaml.text
    assert '\n  "code": 404\n' in (await http.get(f"{MAPS}/missing?pretty=true")).text


@pytest.mark.parametrize(
    ("method", "content_type", "body", "refusal", "complaints"),
    [
        ("POST", "json", TWICE_IN_JSON, 400, ['unknown field "odd"', 'duplicate field "data.k"']),
        ("POST", "yaml", TWICE_IN_YAML, 400, [IN_YAML]),
        ("PATCH", "apply-patch+yaml", TWICE_IN_YAML, 400, [IN_YAML]),
        ("PATCH", "merge-patch+json", '{"data":{"k":"1","k":"2"}}', 422, ['duplicate field "data.k"']),
        (
            "PATCH",
            "json-patch+json",
            '[{"op":"add","path":"/data","value":1,"value":{"k":"2"},"foo":1}]',
            422,
            ['json patch duplicate field "[0].value"', 'json patch unknown field "[0].foo"'],
        ),
    ],
)
async def test_fields_sent_in_vain_are_reported(api, http, method, content_type, body, refusal, complaints):
    async def send(**options):
        path = f"{MAPS}/a" if method == "PATCH" else MAPS
        query = {"dryRun": "All", "fieldManager": "me", **options}
        headers = {"Content-Type": f"application/{content_type}"}
        return await http.request(method, path, params=query, content=body, headers=headers)

    await fill(api, "a" if method == "PATCH" else "")
    strict = await send(fieldValidation="Strict")
    assert strict.status_code == refusal
    assert ", ".join(complaints) in strict.json()["message"]
    by_default = await send()
    assert by_default.json()["data"] == {"k": "2"}
    assert warnings_of(by_default) == complaints
    assert warnings_of(await send(fieldValidation="Ignore")) == []


async def test_a_form_that_does_not_fit_is_not_acceptable(api, http):
    await fill(api, "a")
    review = {"spec": {"resourceAttributes": {"verb": "get", "resource": "pods"}}}
    assert (await http.post(REVIEWS, json=review, headers={"Accept": accept("Table")})).status_code == 406
    either = {"Accept": f"{accept('Table')},application/json"}
    assert (await http.post(REVIEWS, json=review, headers=either)).json()["status"]["allowed"]
    assert (await http.get(MAPS, headers={"Accept": accept("PartialObjectMetadata")})).status_code == 406
    assert (
        await http.get(f"{MAPS}/a", headers={"Accept": accept("PartialObjectMetadataList")})
    ).status_code == 406
    older = await http.get(MAPS, headers={"Accept": accept("Table", "v1beta1")})
    assert older.json()["apiVersion"] == "meta.k8s.io/v1beta1"


async def test_every_page_says_how_many_remain_even_after_a_compaction(api, http):
    async def page(**query):
        return (await http.get(MAPS, params={"limit": 2, **query})).json()

    await fill(api, "abcde")
    first = (await page())["metadata"]
    await fill(api, "fg")
    assert first["remainingItemCount"] == 3
    assert (await page(resourceVersion=first["resourceVersion"]))["metadata"]["remainingItemCount"] == 3
    assert (await page(**{"continue": first["continue"]}))["metadata"]["remainingItemCount"] == 1
    assert "remainingItemCount" not in (await page(labelSelector="!x"))["metadata"]

    await api.cluster.backend.compact(await api.cluster.backend.revision())
    expired = await page(**{"continue": first["continue"]})
    assert expired["code"] == 410
    rest = await page(**{"continue": expired["metadata"]["continue"]})
    assert [item["metadata"]["name"] for item in rest["items"]] == ["c", "d"]
    assert rest["metadata"]["remainingItemCount"] == 3


async def test_a_client_can_shorten_the_time_for_its_request(http):
    began = asyncio.get_running_loop().time()
    from_the_future = await http.get(MAPS, params={"resourceVersion": 10**9, "timeout": "1s"})
    assert from_the_future.status_code == 504
    assert asyncio.get_running_loop().time() - began == pytest.approx(1, abs=0.1)
    for path in MAPS, "/version":
        assert (await http.get(path, params={"timeout": "5"})).status_code == 400
        assert (await http.get(path, params={"timeout": "0"})).status_code == 200


async def test_proxying_to_a_service_without_an_endpoints_object_finds_none(http):
    await http.post(
        "/api/v1/namespaces/ns/services", json={"metadata": {"name": "s"}, "spec": {"ports": [{"port": 80}]}}
    )
    assert (await http.get("/api/v1/namespaces/ns/services/s/proxy/")).json()["details"][
        "kind"
    ] == "endpoints"
    await http.post("/api/v1/namespaces/ns/endpoints", json={"metadata": {"name": "s"}})
    assert (await http.get("/api/v1/namespaces/ns/services/s/proxy/")).json()[
        "reason"
    ] == "ServiceUnavailable"


async def test_the_default_service_range_is_ready(http):
    ranges = (await http.get("/apis/networking.k8s.io/v1/servicecidrs/kubernetes")).json()
    assert [(each["type"], each["status"]) for each in ranges["status"]["conditions"]] == [("Ready", "True")]


async def test_a_warning_is_in_utf8_and_escapes_only_quotes_and_backslashes(http):
    answer = await http.post(MAPS, json={"metadata": {"name": "a"}, "größe": 1, "a\nb": 1})
    assert answer.headers.get_list("warning") == [
        r'299 - "unknown field \"größe\""',
        r'299 - "unknown field \"a\\nb\""',
    ]


async def test_component_statuses_are_deprecated(http):
    for path in "/api/v1/componentstatuses", "/api/v1/componentstatuses/scheduler":
        assert warnings_of(await http.get(path)) == ["v1 ComponentStatus is deprecated in v1.19+"]


@pytest.mark.parametrize("path", ["/api", "/api/v1", "/apis", "/apis/apps", "/apis/apps/v1"])
async def test_discovery_is_indented_for_curl_and_can_be_had_in_yaml(http, path):
    assert (await http.get(path, headers={"User-Agent": "curl/8"})).text.startswith('{\n  "kind"')
    in_yaml = await http.get(path, headers={"Accept": "application/yaml"})
    assert in_yaml.headers["content-type"] == "application/yaml"
    assert yaml.safe_load(in_yaml.text) == (await http.get(path)).json()
