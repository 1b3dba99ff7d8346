"""Runs each case beside a bystander, and prints what that had to wait."""

import contextlib
import json
import multiprocessing
import statistics
import time
from collections.abc import Sequence
from multiprocessing.connection import Connection
from pathlib import Path

import httpx

from fairness.cases import CASES, CORE, MERGE, populate
from kubekit.client.config import load_kubeconfig
from kubeling.testing import Cluster

_ALLOWED_SECONDS = 0.1
# A write is heard of by the cache and the server's own controllers after it has been answered.
_AFTERMATH_SECONDS = 0.5


def client_of(kubeconfig: Path) -> httpx.Client:
    config = load_kubeconfig(kubeconfig)
    headers = {"accept-encoding": "identity"}
    return httpx.Client(
        base_url=config.server, verify=config.tls_context(), headers=headers, timeout=90, trust_env=False
    )


def stand_by(kubeconfig: Path, parent: Connection) -> None:
    """Whenever it is asked, sends the times that its requests have taken since it last was."""
    http = client_of(kubeconfig)
    path = f"{CORE}/configmaps/bystander"
    http.post(f"{CORE}/configmaps", json={"metadata": {"name": "bystander"}}).raise_for_status()
    times: list[float] = []
    while True:
        change = http.patch(path, content=json.dumps({"data": {"a": str(time.time())}}), headers=MERGE)
        for response in change, http.get(path):
            times.append(response.raise_for_status().elapsed.total_seconds())
        if parent.poll(0.005):
            parent.recv()
            parent.send(times)
            times = []


def run(words: Sequence[str]) -> int:
    with (
        Cluster.start(without=["kube-controller-manager", "kube-scheduler"]) as cluster,
        contextlib.ExitStack() as stack,
    ):
        http = client_of(cluster.kubeconfig)
        server = next(
            each["pid"] for each in cluster.status()["processes"] if each["name"] == "kube-apiserver"
        )
        populate(http)
        ours, theirs = multiprocessing.Pipe()
        bystander = multiprocessing.get_context("spawn").Process(
            target=stand_by, args=(cluster.kubeconfig, theirs)
        )
        bystander.start()
        stack.callback(bystander.kill)

        def bystanders_times() -> list[float]:
            ours.send(None)
            return list(ours.recv())

        bystanders_times()
        time.sleep(1)
        usual = statistics.median(bystanders_times())
        print(f"{'':50} status  took, s  delay, ms  growth, MiB")
        delays = []
        for name, prepare in CASES.items():
            if words and not any(word in name for word in words):
                continue
            request = prepare(http)
            time.sleep(_AFTERMATH_SECONDS)
            _warm_memory()
            before = _reset_peak(server)
            bystanders_times()
            response = http.send(request)
            time.sleep(_AFTERMATH_SECONDS)
            delays.append(max(bystanders_times()) - usual)
            figures = f"{response.elapsed.total_seconds():8.2f} {delays[-1] * 1000:10.0f} {_peak(server) - before:12}"
            print(f"{name:50} {response.status_code:6} {figures}", flush=True)
    print(f"The longest delay was {max(delays) * 1000:.0f} ms.")
    return int(max(delays) > _ALLOWED_SECONDS)


def _warm_memory() -> None:
    """A virtual machine may give its idle memory back to its host. Then its first use is several times slower."""
    used = b"x" * (1500 * 2**20)
    del used


def _peak(pid: int) -> int:
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) // 1024


def _reset_peak(pid: int) -> int:
    Path(f"/proc/{pid}/clear_refs").write_text("5")
    return _peak(pid)
