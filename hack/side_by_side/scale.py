"""One large Deployment on hollow nodes. Only Kubeling has those."""

import asyncio
import contextlib
import statistics
import time
from collections import Counter
from collections.abc import Iterator

import uvloop
from prometheus_client.parser import text_string_to_metric_families

from kubekit.apimachinery.objects import condition_of
from kubekit.apimachinery.tasks import run_until_first_ends
from kubekit.apimachinery.times import parse_time
from kubekit.client.config import load_kubeconfig
from kubeling.testing import Cluster
from side_by_side.api import EVENTS, pod
from side_by_side.load import Connection, request
from side_by_side.sides import Side, cpu_seconds, memory_mib

PODS_PER_NODE = 10
_MEMORY_CAP = "12G"
_PATIENCE_SECONDS = 3000
_SETTLING_SECONDS = 10
_REST_SECONDS = 20
_LEASE_LOOK_SECONDS = 8


def run(nodes: int, control_planes: int) -> None:
    options = (
        "--nodes=0",
        f"--hollow-nodes={nodes}",
        f"--control-planes={control_planes}",
        f"--max-memory={_MEMORY_CAP}",
    )
    with Side("Kubeling").up(*options) as running:
        cluster = running.cluster
        all_ready_at = time.time()
        print(f"{nodes} nodes: ready in {running.seconds_to_start:.1f} s", flush=True)
        pids = {process["name"]: process["pid"] for process in running.status["processes"]}
        pids["the lab"] = int(running.lab.folder.lock_file.read_text())
        at_rest = _share_of_a_core(pids)
        before = {name: cpu_seconds(pid) for name, pid in pids.items()}
        writes_before = _writes(cluster)
        latencies, silence = uvloop.run(_deploy_and_observe(cluster, nodes))
        used = {name: cpu_seconds(pid) - before[name] for name, pid in pids.items()}
        peaks = {name: memory_mib(pid, "VmHWM") for name, pid in pids.items()}
        if control_planes == 1:  # each server counts only its own
            writes = _writes(cluster) - writes_before
            print(f"  {writes.total()} writes, of which {writes['leases']} renewed a lease")
            print(
                f"  calls on one object that the server took over 1 s for: {_share_of_slow_calls(cluster):.3%}"
            )
        for verb, seconds in latencies.items():
            slow = statistics.quantiles(seconds, n=100, method="inclusive")[98]
            print(f"  {verb} of one object: {slow:.3f} s at the 99th percentile of {len(seconds)}")
        print(f"  longest time between two heartbeats of a node: {silence:.1f} s")
        for name in pids:
            cost = f"{used[name]:.1f} s of CPU, {peaks[name]:.0f} MiB at most"
            print(f"  {name}: {cost}; {at_rest[name]:.1%} of a core before the pods")
        print(f"  all peaks together: {sum(peaks.values()):.0f} MiB")
        restarts = sum(process["restarts"] for process in running.lab.supervisor.status()["processes"])
        print(f"  programs restarted: {restarts}")
        print(f"  nodes marked unready: {len(_ever_unready(cluster, all_ready_at))}", flush=True)


async def _deploy_and_observe(cluster: Cluster, nodes: int) -> tuple[dict[str, list[float]], float]:
    """Returns how long other calls took meanwhile, and the longest time between two heartbeats of a node."""
    latencies: dict[str, list[float]] = {"GET": [], "PATCH": []}
    silences: list[float] = []
    await run_until_first_ends(
        asyncio.to_thread(_deploy, cluster, nodes),
        _probe(cluster, latencies),
        _follow_leases(cluster, silences),
    )
    return latencies, max(silences)


def _deploy(cluster: Cluster, nodes: int) -> None:
    replicas = nodes * PODS_PER_NODE
    model = pod("")
    template = {"metadata": {"labels": model["metadata"]["labels"]}, "spec": model["spec"]}
    spec = {"replicas": replicas, "selector": {"matchLabels": {"app": "bench"}}, "template": template}
    began = time.perf_counter()
    cluster.create({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "big"}, "spec": spec})
    cluster.wait(
        "deployments", "big", lambda d: d["status"]["readyReplicas"] == replicas, timeout=_PATIENCE_SECONDS
    )
    print(f"  {replicas} pods: ready in {time.perf_counter() - began:.1f} s", flush=True)
    events, stored_at = _wait_for_last_event(cluster, pause=max(0.5, nodes / 1000))
    print(f"  {events} events: stored in {stored_at - began:.1f} s", flush=True)


def _wait_for_last_event(cluster: Cluster, pause: float) -> tuple[int, float]:
    """Returns how many there are, and when that many were first seen."""
    known = -1
    seen_at = time.perf_counter()
    while time.perf_counter() - seen_at < 2 * pause:
        count = 1 + cluster.request("GET", f"{EVENTS}?limit=1")["metadata"].get("remainingItemCount", 0)
        if count != known:
            known = count
            seen_at = time.perf_counter()
        time.sleep(pause)
    return known, seen_at


def _ever_unready(cluster: Cluster, all_ready_at: float) -> set[str]:
    """By the node controller's events and, since an event may be dropped, by the nodes' conditions."""
    marks = "reason=NodeNotReady,source=node-controller,involvedObject.kind=Node"
    names = {event["involvedObject"]["name"] for event in cluster.within("").list("events", fields=marks)}
    for node in cluster.list("nodes"):
        if parse_time(condition_of(node, "Ready")["lastTransitionTime"]) > all_ready_at:
            names.add(node["metadata"]["name"])
    return names


def _metric(cluster: Cluster, wanted: str) -> Iterator[tuple[dict[str, str], int]]:
    """The labels and the value of each series, since the API server's start."""
    for family in text_string_to_metric_families(cluster.kubectl("get", "--raw", "/metrics").stdout):
        for name, labels, value, *_ in family.samples:
            if name == wanted:
                yield labels, int(value)


def _writes(cluster: Cluster) -> Counter[str]:
    """By resource."""
    counts: Counter[str] = Counter()
    for labels, count in _metric(cluster, "apiserver_request_total"):
        if labels["verb"] not in ("GET", "LIST", "WATCH"):
            counts[labels["resource"]] += count
    return counts


def _share_of_slow_calls(cluster: Cluster) -> float:
    at_most: Counter[str] = Counter()
    for labels, count in _metric(cluster, "apiserver_request_duration_seconds_bucket"):
        if labels["verb"] not in ("LIST", "WATCH"):
            at_most[labels["le"]] += count
    return 1 - at_most["1.0"] / at_most["+Inf"]


def _share_of_a_core(pids: dict[str, int]) -> dict[str, float]:
    """What the nodes' heartbeats alone cost."""
    time.sleep(_SETTLING_SECONDS)
    before = {name: cpu_seconds(pid) for name, pid in pids.items()}
    time.sleep(_REST_SECONDS)
    return {name: (cpu_seconds(pid) - before[name]) / _REST_SECONDS for name, pid in pids.items()}


async def _probe(cluster: Cluster, latencies: dict[str, list[float]]) -> None:
    config = load_kubeconfig(cluster.kubeconfig)
    with contextlib.closing(await Connection.open(config.server, config.tls_context())) as connection:
        while True:
            change = (
                {"metadata": {"annotations": {"probed": str(time.time())}}},
                "application/merge-patch+json",
            )
            for verb, body in ("GET", ()), ("PATCH", change):
                began = time.perf_counter()
                await connection.send(request(verb, "/api/v1/namespaces/kube-public", *body))
                latencies[verb].append(time.perf_counter() - began)
            await asyncio.sleep(0.05)


async def _follow_leases(cluster: Cluster, silences: list[float]) -> None:
    """Looks more often than a Lease is renewed. A watch would add more to the load."""
    renewed_at: dict[str, float] = {}
    while True:
        asked_at = time.time()
        leases = await asyncio.to_thread(cluster.within("kube-node-lease").list, "leases")
        latest = {lease["metadata"]["name"]: parse_time(lease["spec"]["renewTime"]) for lease in leases}
        silences.append(max(moment - renewed_at.get(name, moment) for name, moment in latest.items()))
        silences.append(asked_at - min(latest.values()))  # one that has not ended yet
        renewed_at = latest
        await asyncio.sleep(_LEASE_LOOK_SECONDS)
