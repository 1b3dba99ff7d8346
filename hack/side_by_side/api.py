"""The API server by itself, and with a scheduler."""

import asyncio
import contextlib
import os
import re
import shlex
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Iterator
from typing import Any

import uvloop

from kubekit.client.config import load_kubeconfig
from kubeling.testing import Cluster
from side_by_side.load import Connection, request, send_all
from side_by_side.sides import RunningSide, Sample, Side, cpu_seconds, memory_mib

CLIENTS = 32
WATCHERS = 100
STORED_PODS = 10_000
GETS = 20_000
WATCHED_PODS = 1_000
LISTS = 7
NODES = 1_000
WAITING_PODS = 5_000
PODS = "/api/v1/namespaces/default/pods"
EVENTS = "/api/v1/namespaces/default/events"
_QUIET_SECONDS = 2


def pod(name: str) -> dict[str, Any]:
    container = {
        "name": "main",
        "image": "example.com/web:1",
        "ports": [{"containerPort": 8080}],
        "env": [{"name": "MODE", "value": "bench"}],
        "resources": {"requests": {"cpu": "100m", "memory": "64Mi"}},
    }
    metadata = {"name": name, "labels": {"app": "bench"}}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": [container]}}


def node(name: str) -> dict[str, Any]:
    room = {"cpu": "16", "memory": "64Gi", "pods": "110"}
    status = {"capacity": room, "allocatable": room, "conditions": [{"type": "Ready", "status": "True"}]}
    metadata = {"name": name, "labels": {"kubernetes.io/hostname": name}}
    return {"apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": status}


class Server:
    def __init__(self, cluster: Cluster, pid: int) -> None:
        self.pid = pid
        self._config = load_kubeconfig(cluster.kubeconfig)
        cluster.apply({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}})

    @staticmethod
    def of(running: RunningSide) -> "Server":
        return Server(running.cluster, running.process("kube-apiserver")["pid"])

    @contextlib.asynccontextmanager
    async def connections(self, count: int) -> AsyncIterator[list[Connection]]:
        tls = self._config.tls_context()
        opened = [await Connection.open(self._config.server, tls) for _ in range(count)]
        await asyncio.gather(*(connection.send(request("GET", "/version")) for connection in opened))
        yield opened
        for connection in opened:
            connection.close()

    async def rate(self, work: str, count: int, job: Awaitable[object]) -> Sample:
        server = cpu_seconds(self.pid)
        load = time.process_time()
        began = time.perf_counter()
        await job
        seconds = time.perf_counter() - began
        return Sample(
            work,
            count / seconds,
            (cpu_seconds(self.pid) - server) / count,
            (time.process_time() - load) / seconds,
        )


def requests_and_watches(side: Side) -> Iterator[Sample]:
    with side.control_plane() as running:
        yield from uvloop.run(_requests_and_watches(running.cluster, Server.of(running)))


async def _requests_and_watches(cluster: Cluster, server: Server) -> list[Sample]:
    creates = [request("POST", PODS, pod(f"p{number}")) for number in range(STORED_PODS)]
    gets = [request("GET", f"{PODS}/p{number % STORED_PODS}") for number in range(GETS)]
    async with server.connections(CLIENTS) as clients:
        samples = [
            await server.rate("creates", len(creates), send_all(clients, creates)),
            await server.rate("gets", len(gets), send_all(clients, gets)),
        ]
        # Version 0 is what lets upstream answer from its cache.
        listing = request("GET", f"{PODS}?resourceVersion=0")
        lists = [await server.rate("list", 1, clients[0].send(listing)) for _ in range(LISTS)]
        assert clients[0].size > STORED_PODS * 1000
        seconds, cpu = (
            statistics.median(column)
            for column in zip(*((1 / s.value, s.server_cpu) for s in lists), strict=True)
        )
        samples += [Sample("list", seconds, cpu), Sample("peak memory", memory_mib(server.pid, "VmHWM"))]
        samples += await _deliveries(cluster, server, clients)
    return samples


async def _deliveries(cluster: Cluster, server: Server, clients: list[Connection]) -> list[Sample]:
    """Each watcher gets the creation of each of some more pods. The last watcher also notes when."""
    creates = [request("POST", PODS, pod(f"w{number}")) for number in range(WATCHED_PODS)]
    sent_at: list[float] = []
    heard_at: list[float] = []

    def timed_creates() -> Iterator[bytes]:
        for create in creates:
            sent_at.append(time.perf_counter())
            yield create

    async with server.connections(WATCHERS) as watchers:
        arrivals = [await _watch(cluster, watcher, WATCHED_PODS) for watcher in watchers]
        last = watchers[-1]
        count = last.on_lines

        def note_and_count() -> None:
            heard_at.extend([time.perf_counter()] * (last.lines - len(heard_at)))
            count()

        last.on_lines = note_and_count
        job = asyncio.gather(send_all(clients, timed_creates()), *arrivals)
        rate = await server.rate("deliveries", WATCHED_PODS * WATCHERS, asyncio.wait_for(job, 300))
    # The mean is the same whichever event belongs to which request.
    return [rate, Sample("delivery delay", statistics.mean(heard_at) - statistics.mean(sent_at))]


async def _watch(cluster: Cluster, watcher: Connection, events: int) -> asyncio.Future[None]:
    """Done when that many changes of pods have come. Upstream may end a watch early, and then it is resumed."""
    listed = cluster.request("GET", f"{PODS}?limit=1&fieldSelector=metadata.name=none")
    arrived = asyncio.get_running_loop().create_future()

    def count() -> None:
        if watcher.lines >= events and not arrived.done():
            arrived.set_result(None)

    def follow(version: str) -> None:
        watcher.send(request("GET", f"{PODS}?watch=true&resourceVersion={version}")).add_done_callback(resume)

    def resume(answer: asyncio.Future[None]) -> None:
        if arrived.done() or answer.cancelled():
            return
        versions = re.findall(rb'"resourceVersion":"(\d+)"', watcher.last)
        if answer.exception() or not versions:
            arrived.set_exception(ConnectionError(f"the watch ended with {watcher.last[-300:]!r}"))
        else:
            follow(versions[-1].decode())

    watcher.answering.clear()
    watcher.on_lines = count
    follow(listed["metadata"]["resourceVersion"])
    await watcher.answering.wait()
    return arrived


def scheduling(side: Side) -> Iterator[Sample]:
    with side.control_plane() as running:
        command = shlex.split(running.process("kube-scheduler")["command"])
        yield from uvloop.run(_scheduling(running.cluster, Server.of(running), command))


async def _scheduling(cluster: Cluster, server: Server, command: list[str]) -> list[Sample]:
    """From the first binding to the last, so that the scheduler's start does not count."""
    async with server.connections(CLIENTS) as clients:
        names = [f"n{number}" for number in range(NODES)]
        await send_all(clients, (request("POST", "/api/v1/nodes", node(name)) for name in names))
        untaint = {"spec": {"taints": None}}, "application/merge-patch+json"
        await send_all(clients, (request("PATCH", f"/api/v1/nodes/{name}", *untaint) for name in names))
        await send_all(clients, (request("POST", PODS, pod(f"p{number}")) for number in range(WAITING_PODS)))
        watcher = clients[0]
        all_bound = await _watch(cluster, watcher, WAITING_PODS)  # nothing but a binding changes a pod here
        events = clients[1]
        arrivals = list[float]()
        events.on_lines = lambda: arrivals.append(time.perf_counter())
        events.answering.clear()
        watching = events.send(request("GET", f"{EVENTS}?watch=true&fieldSelector=reason=Scheduled"))
        await events.answering.wait()
        scheduler = await asyncio.create_subprocess_exec(
            *command, stderr=subprocess.DEVNULL, start_new_session=True
        )
        try:
            async with asyncio.timeout(120):
                while not (watcher.lines or all_bound.done()):
                    await asyncio.sleep(0.005)
                left = WAITING_PODS - watcher.lines
                began = time.perf_counter()
                bindings = await server.rate("bindings", left, all_bound)
                ended = max(time.perf_counter(), await _last_of(arrivals))
                assert not watching.done(), "the watch of events ended early"
                print(f"{events.lines} events were stored for {WAITING_PODS} pods", file=sys.stderr)
                return [bindings, Sample("bindings and events", left / (ended - began))]
        finally:
            os.killpg(
                scheduler.pid, signal.SIGKILL
            )  # the command enters the control plane's host, and forks there
            await scheduler.wait()


async def _last_of(arrivals: list[float]) -> float:
    """Upstream may drop events, so this waits for silence and not for a number."""
    while True:
        seen = len(arrivals)
        await asyncio.sleep(_QUIET_SECONDS)
        if len(arrivals) == seen:
            return arrivals[-1]
