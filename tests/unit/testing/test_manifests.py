import pytest

from kubeling.testing.manifests import read_manifests
from kubeling.testing.waiting import condition_test

SECRET = '{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}}'
BLOCK = "apiVersion: v1\nkind: Secret\nmetadata:\n  name: s\n"


@pytest.mark.parametrize(
    "content",
    [
        f"---\n{BLOCK}---\n# nothing\n---\n{BLOCK}".encode(),
        f"{BLOCK}---\n{BLOCK}".replace("\n", "\r\n").encode("utf-16"),
        f"{SECRET}\n{SECRET}".replace(" ", "\t").encode("utf-8-sig"),
        f'{{"apiVersion": "v1", "kind": "List", "items": [{SECRET}, {SECRET}]}}'.encode(),
        b"{apiVersion: v1, kind: SecretList, items: [{metadata: {name: s}}, {metadata: {name: s}}]}",
    ],
)
def test_a_file_is_read_however_it_was_saved(tmp_path, content):
    (tmp_path / "two.yaml").write_bytes(content)
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}}
    assert read_manifests(str(tmp_path / "two.yaml")) == [secret, secret]


@pytest.mark.parametrize(
    ("source", "complaint"),
    [
        ("deploy.yaml", "No such file.*deploy.yaml"),
        ("", "holds no objects"),
        (f"{BLOCK}---\nreplicas: 3\n", "document 2 is not a manifest"),
        (BLOCK.replace("name: s", "name: 123"), "metadata.name that is text"),
        ("a: [\n", "line 2"),
    ],
)
def test_what_is_no_manifest_is_named(source, complaint):
    with pytest.raises((OSError, ValueError), match=complaint):
        read_manifests(source)


@pytest.mark.parametrize(
    ("in_status", "in_condition", "holds"),
    [
        ({}, {}, True),
        ({"observedGeneration": 1}, {}, False),
        ({"observedGeneration": 1}, {"observedGeneration": 2}, True),
        ({"observedGeneration": 2}, {"observedGeneration": 1}, False),
    ],
)
def test_a_condition_counts_as_for_kubectl(in_status, in_condition, holds):
    conditions = [{"type": "Ready", "status": "True", **in_condition}]
    obj = {"metadata": {"generation": 2}, "status": {"conditions": conditions, **in_status}}
    assert condition_test("Ready")(obj) == condition_test("ready=true")(obj) == holds
    assert not condition_test("Ready=False")(obj)
