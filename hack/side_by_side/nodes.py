"""Two real nodes: the start, pods' latencies, and the cost of doing nothing."""

import asyncio
import contextlib
import os
import random
import signal
import statistics
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from cri_api.v1 import api_pb2 as cri

from kubeling.kubelet.runtime.client import Runtime
from kubeling.kubelet.runtime.connection import CriConnection, open_channel
from kubeling.lab.control.lab import Lab
from kubeling.testing import Cluster
from side_by_side.sides import FIVE, Sample, Side, cpu_seconds, memory_mib

IMAGE = "localhost/busybox:lab"
SINGLE_PODS = 7
BURST = 30
IDLE_SECONDS = 20


def pod(name: str, seconds: int = 100_000) -> dict[str, Any]:
    container = {"name": "main", "image": IMAGE, "command": ["sleep", str(seconds)]}
    spec = {"containers": [container], "restartPolicy": "Never", "terminationGracePeriodSeconds": 0}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec}


def is_ready(pod: dict[str, Any]) -> bool:
    return any((c["type"], c["status"]) == ("Ready", "True") for c in pod["status"].get("conditions", ()))


def two_nodes(side: Side) -> Iterator[Sample]:
    with side.up() as running:
        yield Sample("up", running.seconds_to_start)
        pids = {process["name"]: process["pid"] for process in running.status["processes"]}
        yield from _idle(pids, running.lab)
        yield from _single_pods(running.cluster)
        with _paused(pids["node1/kubelet"]):  # upstream's kills the pods that it does not know
            bare = asyncio.run(_bare_pods(running.status["nodes"][0]["pid"]))
        yield Sample("bare CRI", bare)
        yield _burst(running.cluster)


def _idle(pids: dict[str, int], lab: Lab) -> Iterator[Sample]:
    """Memory is that of one of each of the five. CPU is that of the whole lab, etcd and containerd included."""
    everything = [*pids.values(), int(lab.folder.lock_file.read_text())]
    time.sleep(5)
    before = sum(map(cpu_seconds, everything))
    time.sleep(IDLE_SECONDS)
    yield Sample("idle CPU", 100 * (sum(map(cpu_seconds, everything)) - before) / IDLE_SECONDS)
    yield Sample("idle memory", sum(memory_mib(pids.get(name) or pids[f"node1/{name}"]) for name in FIVE))


def _single_pods(cluster: Cluster) -> Iterator[Sample]:
    starts = []
    exits = []
    for number in range(SINGLE_PODS + 2):  # the first on each node warms it up
        name = f"single-{number}"
        seconds = random.randrange(10**8, 10**9)
        time.sleep(0.3 + random.random())  # so that no period of either side is always hit in the same phase
        began = time.perf_counter()
        cluster.create(pod(name, seconds))
        cluster.wait("pods", name, is_ready)
        starts.append(time.perf_counter() - began)
        pid = _pid_of(f"sleep\0{seconds}\0".encode())
        time.sleep(0.3 + random.random())
        began = time.perf_counter()
        os.kill(pid, signal.SIGKILL)
        cluster.wait("pods", name, lambda p: p["status"]["containerStatuses"][0]["state"]["terminated"])
        exits.append(time.perf_counter() - began)
        cluster.wait("pods", name, lambda p: p["status"]["phase"] == "Failed")
    yield Sample("one pod", statistics.median(starts[2:]))
    yield Sample("exit", statistics.median(exits[2:]))


def _pid_of(command_line: bytes) -> int:
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (process / "cmdline").read_bytes() == command_line:
                return int(process.name)
    raise LookupError("the container's process is not there")


def _burst(cluster: Cluster) -> Sample:
    time.sleep(3)
    began = time.perf_counter()
    for number in range(BURST):
        manifest = pod(f"burst-{number}")
        cluster.create(manifest | {"metadata": manifest["metadata"] | {"labels": {"in": "burst"}}})
    cluster.wait_all("pods", lambda pods: sum(map(is_ready, pods)) == BURST, labels="in=burst", timeout=200)
    return Sample("burst", time.perf_counter() - began)


@contextlib.contextmanager
def _paused(pid: int) -> Iterator[None]:
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


async def _bare_pods(node_pid: int) -> float:
    """The three calls that start a pod, with no kubelet."""
    with contextlib.closing(open_channel(f"/proc/{node_pid}/root/run/containerd/containerd.sock")) as channel:
        runtime = Runtime(CriConnection(channel), 60)
        times = []
        for number in range(SINGLE_PODS):
            sandbox = cri.PodSandboxConfig(
                metadata={"name": "bare", "namespace": "bare", "uid": f"bare-{number}"}
            )
            container = cri.ContainerConfig(
                metadata={"name": "main"}, image={"image": IMAGE}, command=["sleep", "100"]
            )
            await asyncio.sleep(0.3)
            began = time.perf_counter()
            made = await runtime.run_sandbox(sandbox, "")
            await runtime.start_container(await runtime.create_container(made, container, sandbox))
            times.append(time.perf_counter() - began)
            await runtime.remove_sandbox(made)
    return statistics.median(times)
