"""What depends on flags, on several servers, or on a server's end."""

import base64
import json
import socket
import subprocess

import httpx
import pytest
from tests.integration.apiserver.servers import PLAIN_HTTP, eventually
from tests.integration.apiserver.wire import (
    Wire,
    at_once,
    faulty_fields,
    idle_pod,
    named,
    names,
    ok,
    refused,
    service,
)


def etcd(servers, call, key, **request):
    encoded = {
        name: base64.b64encode(value.encode()).decode() for name, value in {"key": key, **request}.items()
    }
    return (
        httpx.post(f"{servers.etcd_url}/v3/kv/{call}", json=encoded, **PLAIN_HTTP).raise_for_status().json()
    )


def test_two_servers_share_one_small_range_without_duplicates(servers):
    both = [
        servers.start("--service-cluster-ip-range=10.9.0.0/28", "--service-node-port-range=31000-31019")
        for _ in "ab"
    ]
    answers = at_once(lambda i: both[i % 2].post("services", service(f"s{i}", type="NodePort")), 13)
    specs = [ok(answer)["spec"] for answer in answers]
    assert {spec["clusterIP"] for spec in specs} == {f"10.9.0.{n}" for n in range(2, 15)}
    assert len({spec["ports"][0]["nodePort"] for spec in specs} & set(range(31000, 31020))) == 13
    assert "range is full" in refused(both[0].post("services", service()), 500)["message"]
    assert ok(both[1].get("services/kubernetes"))["spec"]["clusterIP"] == "10.9.0.1"


def test_two_servers_share_one_quota(servers):
    both = [servers.start() for _ in "ab"]
    ok(both[0].post("resourcequotas", named(spec={"hard": {"pods": "5"}})))
    ok(both[0].patch("resourcequotas/x/status", {"status": {"hard": {"pods": "5"}, "used": {"pods": "0"}}}))
    ok(both[1].get("resourcequotas/x"))
    assert at_once(lambda i: both[i % 2].post("pods", idle_pod(f"p{i}")).status_code, 20).count(201) == 5


def test_every_server_knows_who_made_each_change_since_its_start(servers):
    both = [servers.start() for _ in "ab"]
    for name in "kept", "gone":
        ok(both[0].post("configmaps", named(name)))
    ok(
        both[1].http.delete(
            both[1].url("configmaps/gone"),
            headers={"Impersonate-User": "bo", "Impersonate-Group": "system:masters"},
        )
    )
    for api in both:
        created, deleted = ok(api.get("configmaps/gone", view="history"))["changes"]
        assert (created["type"], deleted["type"], deleted["user"]) == ("ADDED", "DELETED", "bo")
    late = ok(servers.start().get("configmaps/kept", view="history"))
    assert (late["changes"], late["before"]["user"]) == ([], created["user"])


def test_claims_are_repaired_after_a_crash(servers):
    api = servers.start()
    ok(
        api.post(
            "services",
            service("kept", clusterIP="10.0.0.50", type="NodePort", ports=[{"port": 1, "nodePort": 30050}]),
        )
    )
    leaked = ok(api.get("ipaddresses/10.0.0.50"))
    leaked["metadata"] = {
        "name": "10.0.0.51",
        "creationTimestamp": "2020-01-01T00:00:00Z",
        "labels": leaked["metadata"]["labels"],
    }
    api.process.kill()
    etcd(
        servers,
        "put",
        "/registry/networking.k8s.io/ipaddresses/10.0.0.51",
        value='{"format":1}\n' + json.dumps(leaked, separators=(",", ":")),
    )
    etcd(servers, "deleterange", "/registry/kubeling/nodeports/30050")
    api = servers.start()
    ok(api.post("services", service("a", clusterIP="10.0.0.51")))
    rival = service("b", type="NodePort", ports=[{"port": 1, "nodePort": 30050}])
    assert faulty_fields(api.post("services", rival)) == {"spec.ports[0].nodePort"}


def test_the_stored_form_is_the_documented_one(servers):
    created = ok(servers.start().post("configmaps", named()))
    [stored] = etcd(servers, "range", "/registry/core/configmaps/default/x")["kvs"]
    header, body = map(json.loads, base64.b64decode(stored["value"]).split(b"\n"))
    assert header == {"format": 1, "writer": "system:unsecured"}
    assert stored["mod_revision"] == created["metadata"].pop("resourceVersion")
    assert body == created


def test_the_kubernetes_service_follows_the_live_servers(servers):
    def addresses():
        return [each["addresses"][0] for each in ok(first.get("endpointslices/kubernetes"))["endpoints"]]

    first = servers.start("--bind-address=127.0.0.2")
    port = ok(first.get("endpointslices/kubernetes"))["ports"][0]["port"]
    second = servers.start("--bind-address=127.0.0.3", f"--secure-port={port}")
    assert addresses() == ["127.0.0.2", "127.0.0.3"]
    second.process.terminate()
    assert second.process.wait() == 0
    assert addresses() == ["127.0.0.2"]
    servers.start("--bind-address=127.0.0.4", f"--secure-port={port}").process.kill()
    assert addresses() == ["127.0.0.2", "127.0.0.4"]
    eventually(lambda: addresses() == ["127.0.0.2"], 60)


def test_events_expire(servers):
    api = servers.start("--event-ttl=500ms")
    ok(api.post("events", named(involvedObject={"namespace": "default"})))
    eventually(lambda: not names(ok(api.get("events"))))


def test_history_that_is_gone_gives_410(servers):
    api = servers.start()
    for name in "abc":
        ok(api.post("secrets", named(name)))
    page = ok(api.get("secrets", limit=1))["metadata"]
    ok(api.post("secrets", named("d")))
    api.process.kill()
    api = servers.start("--etcd-compaction-interval=100ms")
    [error] = api.watch("secrets", 5, resourceVersion=page["resourceVersion"])
    assert (error["type"], error["object"]["code"]) == ("ERROR", 410)
    eventually(lambda: not api.get("secrets", **{"continue": page["continue"]}).is_success)
    fresh = refused(api.get("secrets", **{"continue": page["continue"]}), 410)["metadata"]
    assert names(ok(api.get("secrets", **fresh))) == ["b", "c", "d"]


def test_a_watcher_that_does_not_read_is_dropped_and_delays_nobody(servers):
    api = servers.start()
    with socket.create_connection(("127.0.0.1", api.port), timeout=30) as stalled:
        stalled.sendall(f"GET {api.url('configmaps')}?watch=1 HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
        assert stalled.recv(12) == b"HTTP/1.1 200"
        ok(api.post("configmaps", named(data={"bulk": "x" * 10**6})))
        for index in range(70):
            ok(api.patch("configmaps/x", {"data": {"n": str(index)}}))
        received = 0
        try:
            while chunk := stalled.recv(2**20):
                received += len(chunk)
        except ConnectionResetError:
            pass
    assert received < 40 * 10**6


def test_overload_gets_429_but_leases_and_health_checks_pass(servers):
    api = servers.start("--max-mutating-requests-inflight=1", "--request-timeout=5s")
    with socket.create_connection(("127.0.0.1", api.port), timeout=30) as slow:
        headers = "Host: localhost\r\nExpect: 100-continue\r\nContent-Length: 9"
        slow.sendall(f"POST {api.url('secrets')} HTTP/1.1\r\n{headers}\r\n\r\n".encode())
        assert b"100 Continue" in slow.recv(100)
        answer = api.post("secrets", named())
        assert (refused(answer, 429)["reason"], answer.headers["retry-after"]) == ("TooManyRequests", "1")
        ok(api.post("leases", named()))
        ok(api.get("secrets"))
        assert api.http.get("/readyz").text == "ok"
        assert slow.recv(12) == b"HTTP/1.1 504"
    ok(api.post("secrets", named()))


def test_the_insecure_port_warns_and_refuses_web_pages(servers):
    api = servers.start()
    assert "The insecure port is open" in (servers.directory / "log").read_text()
    for headers in (
        {"Host": "example.com"},
        {"Origin": "http://example.com"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
    ):
        refused(api.get("secrets", headers), 403)
    ok(api.get("secrets", {"Host": f"localhost:{api.port}", "Origin": f"http://localhost:{api.port}"}))


@pytest.mark.parametrize(
    "flag",
    [
        "--insecure-bind-address=0.0.0.0",
        "--enable-admission-plugins=Ponies",
        "--service-node-port-range=9-1",
        "--service-cluster-ip-range=10.0.0.0/31",
    ],
)
def test_a_bad_flag_is_refused_by_name(servers, flag):
    done = subprocess.run(servers.command(flag), capture_output=True, text=True, timeout=30)
    assert done.returncode == 1
    assert flag.partition("=")[0] in done.stderr


def test_a_server_reports_the_loss_of_etcd_and_outlives_it(servers):
    api = servers.start()
    version = ok(api.post("secrets", named("before")))["metadata"]["resourceVersion"]
    servers.etcd.kill()
    servers.etcd.wait()
    assert "etcd" in refused(api.post("secrets", named("during")), 503)["message"]
    assert (api.http.get("/livez").status_code, api.http.get("/readyz").status_code) == (200, 500)
    servers.start_etcd()
    eventually(lambda: api.http.get("/readyz").is_success)
    after = ok(api.post("secrets", named("after")))
    assert api.watch("secrets", 1, resourceVersion=version) == [{"type": "ADDED", "object": after}]


def test_a_components_status_follows_its_lease(servers):
    api = Wire(servers.start().http, "kube-system")

    def health():
        return ok(api.get("componentstatuses/scheduler"))["conditions"][0]["status"]

    assert health() == "Unknown"
    spec = {"holderIdentity": "me", "renewTime": "2020-01-01T00:00:00.000000Z", "leaseDurationSeconds": 15}
    ok(api.post("leases", named("kube-scheduler", spec=spec)))
    assert health() == "False"
    ok(api.patch("leases/kube-scheduler", {"spec": {"leaseDurationSeconds": 2**31 - 1}}))
    assert health() == "True"
