"""What somebody else has written under our prefix in etcd."""

import base64
import json
import subprocess

import pytest
from tests.integration.apiserver.servers import eventually, free_port
from tests.integration.apiserver.test_servers import etcd
from tests.integration.apiserver.wire import Wire, named, names, ok, refused, service

from kubekit.api.schema import facts

HEADER = '{"format":1,"writer":"someone"}\n'
OPENING = '{"kind":"ConfigMap","apiVersion":"v1","metadata":'
DAMAGED = {
    "empty": "",
    "text": "hello",
    "protobuf": "k8s\0\n\x0f",
    "no-header": OPENING + '{"name":"no-header","namespace":"default"}}',
    "list": HEADER + "[]",
    "cut-short": HEADER + OPENING + '{"name":"cut-short","namespace":"default"},"data":{"a',
    "misplaced": HEADER + OPENING + '{"name":"another","namespace":"default"}}',
    "manifest": HEADER + OPENING + '{"name":"manifest","namespace":"default"}}',
    "l": HEADER + OPENING + '{"name":"l","namespace":"default","creationTimestamp":"","labels":[1]}}',
}


def everything_in_etcd(servers):
    return etcd(servers, "range", "/", range_end="0").get("kvs", [])


@pytest.mark.parametrize("at_start", [False, True])
def test_a_damaged_value_is_skipped_named_and_can_be_deleted(servers, at_start):
    api = servers.start()
    ok(api.post("configmaps", named("whole")))
    for name, value in DAMAGED.items():
        etcd(servers, "put", f"/registry/core/configmaps/default/{name}", value=value)
    if at_start:
        api = servers.start()
    first = ok(api.get("configmaps", limit=1))
    assert names(first) == names(ok(api.get("configmaps"))) == ["whole"]
    for name in DAMAGED:
        key = f"/registry/core/configmaps/default/{name}"
        assert key in refused(api.get(f"configmaps/{name}"), 500)["message"]
        assert key in refused(api.post("configmaps", named(name)), 500)["message"]
        assert key in (servers.directory / "log").read_text()
        ok(api.delete(f"configmaps/{name}"))
        refused(api.get(f"configmaps/{name}"), 404)
    ok(api.post("configmaps", named("text")))


def test_emptying_a_collection_takes_its_damaged_values_too(servers):
    api = servers.start()
    for namespace in "default", "kube-public":
        etcd(servers, "put", f"/registry/core/secrets/{namespace}/x", value="hello")
    ok(api.delete("secrets"))
    refused(api.get("secrets/x"), 404)
    refused(Wire(api.http, "kube-public").get("secrets/x"), 500)


def test_the_server_starts_with_all_of_its_own_objects_damaged(servers):
    first = servers.start()
    ok(first.post("services", service(type="NodePort")))
    first.process.kill()
    keys = [base64.b64decode(stored["key"]).decode() for stored in everything_in_etcd(servers)]
    for key in keys:
        if key != "/registry/format":
            etcd(servers, "put", key, value="hello")
    api = servers.start()
    ok(api.delete("namespaces/default"))
    eventually(lambda: api.get("namespaces/default").is_success)
    ok(api.post("configmaps", named()))


def test_the_server_outlives_a_bare_object_of_every_kind(servers):
    def outlives(api):
        ok(api.post("configmaps", {"metadata": {"generateName": "x"}}))
        ok(api.post("services", service(f"on-{api.port}")))
        refused(api.get("pods/bare"), 500)

    api = servers.start()
    for row in facts()["resources"]:
        metadata = {"name": "bare"} | ({"namespace": "kube-public"} if row["namespaced"] else {})
        obj = {"kind": row["kind"], "apiVersion": f"{row['group']}/{row['version']}".lstrip("/")}
        place = [row["group"] or "core", row["plural"], *reversed(metadata.values())]
        value = HEADER + json.dumps(obj | {"metadata": metadata}, separators=(",", ":"))
        etcd(servers, "put", "/".join(["/registry", *place]), value=value)
    for each in api, servers.start():
        each.namespace = "kube-public"
        outlives(each)


@pytest.mark.parametrize("key", ["/registry/namespaces/kube-system", "/registry/pods/default/web"])
def test_an_etcd_with_upstreams_data_is_refused_and_left_alone(servers, key):
    eventually(servers.etcd_answers)
    etcd(servers, "put", key, value="k8s\0\n\x0f\n\x02v1")
    before = everything_in_etcd(servers)
    ended = subprocess.run(
        servers.command(f"--secure-port={free_port()}"), capture_output=True, text=True, timeout=60
    )
    assert ended.returncode == 1
    assert f"error: etcd holds the data of upstream Kubernetes, such as {key}" in ended.stderr
    assert everything_in_etcd(servers) == before
