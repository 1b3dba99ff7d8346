"""An etcd that is slow or full gives clear refusals, and no server needs a restart afterwards."""

import json
import signal
import subprocess

from tests.integration.apiserver.servers import eventually, free_port
from tests.integration.apiserver.test_servers import etcd
from tests.integration.apiserver.wire import at_once, named, names, ok, refused


def test_a_frozen_etcd_gives_timeouts_that_ask_for_a_retry(servers):
    api = servers.start()
    servers.etcd.send_signal(signal.SIGSTOP)
    requests = (
        lambda: api.post("secrets", named()),
        lambda: api.get("secrets"),
        lambda: api.http.get("/readyz"),
    )
    write, read, readiness = at_once(lambda index: requests[index](), 3)
    for answer in write, read:
        assert "etcd" in refused(answer, 504)["message"] and answer.headers["Retry-After"] == "1"
    assert "[-]etcd failed: etcd did not answer" in readiness.text
    servers.etcd.send_signal(signal.SIGCONT)
    eventually(lambda: api.http.get("/readyz").is_success)
    ok(api.post("secrets", named("after")))


def test_a_full_etcd_says_so_and_takes_writes_again_once_objects_are_deleted(servers):
    servers.etcd.kill()
    servers.etcd.wait()
    servers.start_etcd("--quota-backend-bytes=4000000")
    api = servers.start()
    answers = (api.post("configmaps", named(f"big-{n}", data={"a": "x" * 400_000})) for n in range(200))
    refusal = next(answer for answer in answers if not answer.is_success)
    assert "etcd is full" in refused(refusal, 503)["message"] and "Retry-After" in refusal.headers
    assert "etcd is full" in api.http.get("/readyz").text

    # Even one that starts now must serve, or nothing could be deleted.
    late = servers.start("--etcd-reclaim-space", ready="/livez")
    for name in names(ok(late.get("configmaps"))):
        ok(late.delete(f"configmaps/{name}"))
    eventually(lambda: api.http.get("/readyz").is_success)
    ok(api.post("secrets", named("after")))


def test_data_of_a_newer_format_is_refused(servers):
    servers.start()
    etcd(servers, "put", "/registry/format", value=json.dumps({"format": 99}))
    done = subprocess.run(
        servers.command(f"--secure-port={free_port()}"),
        capture_output=True,
        text=True,
        timeout=60,
        check=False,
    )
    assert done.returncode == 1 and "etcd holds data of format 99" in done.stderr


def test_a_watch_from_before_the_history_ttl_gets_410(servers):
    api = servers.start("--history-ttl=200ms")
    version = ok(api.post("secrets", named("first")))["metadata"]["resourceVersion"]
    ok(api.post("secrets", named("second")))
    eventually(lambda: api.watch("secrets", 1, resourceVersion=version)[0]["object"].get("code") == 410)
