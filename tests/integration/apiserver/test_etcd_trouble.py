"""An etcd that is slow or full gives clear refusals, and no server needs a restart afterwards."""

import asyncio
import contextlib
import json
import select
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from tests.integration.apiserver.servers import eventually, free_port
from tests.integration.apiserver.test_servers import etcd
from tests.integration.apiserver.wire import at_once, named, names, ok, refused

from kubekit.apimachinery.errors import ServiceUnavailable, StatusError
from kubekit.apiserver.storage.backend import StorageFull
from kubekit.apiserver.storage.etcd import Etcd
from kubekit.apiserver.storage.etcd_channel import EtcdConfig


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
        # 503 if a ping happens to go unanswered first, and the connection is given up.
        assert answer.status_code in (503, 504)
        assert "etcd" in answer.json()["message"] and answer.headers["Retry-After"] == "1"
    assert "[-]etcd failed: etcd did not answer" in readiness.text
    servers.etcd.send_signal(signal.SIGCONT)
    eventually(lambda: api.http.get("/readyz").is_success)
    ok(api.post("secrets", named("after")))


def test_a_full_etcd_says_so_and_takes_writes_again_once_objects_are_deleted(servers):
    servers.etcd.kill()
    servers.etcd.wait()
    servers.start_etcd("--quota-backend-bytes=4000000")
    api, _ = (servers.start() for _ in "ab")  # with several, a deletion also writes who asked for it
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


async def test_reclaiming_space_lets_writes_in_exactly_when_the_quota_has_room(servers):
    @contextlib.asynccontextmanager
    async def connect_with_quota(quota):
        servers.etcd.kill()
        servers.etcd.wait()
        servers.start_etcd(f"--quota-backend-bytes={quota}")
        store = Etcd(EtcdConfig([servers.etcd_url]))
        try:
            # Its /health fails while it has an alarm, so wait for a read.
            async with asyncio.timeout(30):
                while True:
                    with contextlib.suppress(StatusError):
                        await store.revision()
                        break
                    await asyncio.sleep(0.05)
            yield store
        finally:
            await store.close()

    async with connect_with_quota(50_000_000) as store:
        for number in range(200):
            await store.swap(b"key-%d" % number, 0, bytes(10_000))
    async with connect_with_quota(1_000_000) as store:
        for _ in range(2):
            with pytest.raises(ServiceUnavailable, match="etcd is full"):
                await store.swap(b"more", 0, b"x")
            await store.reclaim_space()
            assert await store.is_full()
    async with connect_with_quota(50_000_000) as store:
        with pytest.raises(StorageFull):
            await store.swap(b"more", 0, b"x")
        await store.reclaim_space()
        assert (await store.swap(b"more", 0, b"x")).won


def test_an_etcd_that_fails_during_the_start_is_named(servers):
    eventually(servers.etcd_answers)

    def relay_until_a_namespace_is_written(listener):
        with listener.accept()[0] as near, socket.create_connection(("127.0.0.1", etcd_port)) as far:
            listener.close()
            while True:
                for source in select.select([near, far], [], [])[0]:
                    if not (data := source.recv(65536)) or b"kube-system" in data:
                        return data
                    (far if source is near else near).sendall(data)

    etcd_port = int(servers.etcd_url.rpartition(":")[2])
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as pool:
        listener.settimeout(60)
        url = servers.etcd_url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        last = pool.submit(relay_until_a_namespace_is_written, listener)
        command = servers.command(f"--secure-port={free_port()}")
        done = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
    assert b"kube-system" in last.result()
    assert done.returncode == 1 and f"error: cannot reach etcd at {url}" in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize(
    ("mark", "cause"),
    [
        (json.dumps({"format": 99}), "etcd holds data of format 99"),
        ("text", "/registry/format is damaged"),
        ("{}", "/registry/format is damaged"),
    ],
)
def test_data_of_a_newer_or_unknown_format_is_refused(servers, mark, cause):
    eventually(servers.etcd_answers)
    etcd(servers, "put", "/registry/format", value=mark)
    done = subprocess.run(
        servers.command(f"--secure-port={free_port()}"),
        capture_output=True,
        text=True,
        timeout=60,
        check=False,
    )
    assert done.returncode == 1 and cause in done.stderr and "Traceback" not in done.stderr


def test_a_watch_from_before_the_history_ttl_gets_410(servers):
    api = servers.start("--history-ttl=200ms")
    version = ok(api.post("secrets", named("first")))["metadata"]["resourceVersion"]
    ok(api.post("secrets", named("second")))
    eventually(lambda: api.watch("secrets", 1, resourceVersion=version)[0]["object"].get("code") == 410)
