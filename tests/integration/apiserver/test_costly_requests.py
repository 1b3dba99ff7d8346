"""Large and costly requests get the same answers as small ones, or a refusal. hack/bench-fairness times them."""

import json

import pytest
import yaml
from tests.integration.apiserver.wire import TABLE, named, ok, refused


def send(api, body, content_type, **query):
    return api.http.post(
        api.url("configmaps"), content=body, headers={"content-type": content_type}, params=query
    )


@pytest.mark.parametrize(
    ("content_type", "body", "limit"),
    [
        ("application/json", '{"x":[' + "[]," * 200_000 + "0]}", "200000 objects, lists and keys"),
        ("application/json", '{"x":[' + '"",' * 500_000 + "0]}", "500000 strings"),
        ("application/yaml", '{"x":[' + "[]," * 200_000 + "0]}", "200000 objects, lists and keys"),
        ("application/yaml", "x: [" + "1," * 200_000 + "]", "200000 keys and values"),
        ("application/yaml", "a: &a [" + "1," * 1000 + "]\nb: [" + "*a," * 200 + "]", "excessive aliasing"),
    ],
    ids=["JSON", "strings", "JSON as YAML", "YAML", "aliases"],
)
def test_a_body_with_too_many_values_is_refused(api, content_type, body, limit):
    assert limit in refused(send(api, body, content_type), 400)["message"]


def test_brackets_inside_strings_do_not_count(api):
    text = '{[:\\"' * 100_000
    assert ok(api.post("configmaps", named(data={"a": text})))["data"] == {"a": text}


@pytest.mark.parametrize("last", ["2", "\\u003a"])
def test_a_duplicate_key_is_found_whatever_the_values_are(api, last):
    body = '{"metadata":{"name":"x"},"data":{"a":"1","a":"LAST"}}'.replace("LAST", last)
    assert (
        'duplicate field "data.a"'
        in refused(send(api, body, "application/json", fieldValidation="Strict"), 400)["message"]
    )


@pytest.mark.parametrize("count", [0, 1, 5])
def test_a_list_of_several_batches_is_the_same_in_every_style(api, count):
    for number in range(count):
        ok(api.post("secrets", named(f"s{number}", stringData={"a": "x" * 300_000, "b": "]\n}\n"})))
    compact = ok(api.get("secrets"))["items"]
    assert len(compact) == count
    indented = api.get("secrets", pretty="true")
    assert indented.text == json.dumps(indented.json(), indent=2) and indented.json()["items"] == compact
    assert (
        yaml.load(api.get("secrets", {"accept": "application/yaml"}).text, yaml.CSafeLoader)["items"]
        == compact
    )
    assert [row["cells"][0] for row in ok(api.get("secrets", TABLE))["rows"]] == [
        f"s{n}" for n in range(count)
    ]
