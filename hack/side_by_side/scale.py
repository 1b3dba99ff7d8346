"""One large Deployment on hollow nodes. Only Kubeling has those."""

import asyncio
import contextlib
import statistics
import time
from collections import Counter

import uvloop
from prometheus_client.parser import text_string_to_metric_families

from kubekit.client.config import load_kubeconfig
from kubeling.testing import Cluster
from side_by_side.api import pod
from side_by_side.load import Connection, request
from side_by_side.sides import FIVE, cpu_seconds, memory_mib

PODS_PER_NODE = 10
_PATIENCE_SECONDS = 1500
_SETTLING_SECONDS = 10
_REST_SECONDS = 20


def run(nodes: int) -> None:
    began = time.perf_counter()
    replicas = nodes * PODS_PER_NODE
    with Cluster.start(hollow_nodes=nodes, flags={name: ["--v=0"] for name in FIVE}) as cluster:
        print(f"{nodes} nodes: ready in {time.perf_counter() - began:.1f} s", flush=True)
        pids = {process["name"]: process["pid"] for process in cluster.status()["processes"]}
        at_rest = _share_of_a_core(pids)
        before = {name: cpu_seconds(pid) for name, pid in pids.items()}
        template = pod("")
        template = {"metadata": {"labels": template["metadata"]["labels"]}, "spec": template["spec"]}
        spec = {"replicas": replicas, "selector": {"matchLabels": {"app": "bench"}}, "template": template}
        writes_before = _writes(cluster)
        began = time.perf_counter()
        cluster.create(
            {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "big"}, "spec": spec}
        )
        latencies = uvloop.run(_probe_until_ready(cluster, replicas))
        print(f"  {replicas} pods: ready in {time.perf_counter() - began:.1f} s")
        writes = _writes(cluster) - writes_before
        print(f"  {writes.total()} writes, of which {writes['leases']} renewed a lease")
        for verb, seconds in latencies.items():
            slow = statistics.quantiles(seconds, n=100, method="inclusive")[98]
            print(f"  {verb} of one object: {slow:.3f} s at the 99th percentile of {len(seconds)}")
        marked = cluster.within("").list(
            "events", fields="reason=NodeNotReady,source=node-controller,involvedObject.kind=Node"
        )
        print(f"  nodes marked unready: {len(marked)}")
        for name, pid in pids.items():
            cost = (
                f"{cpu_seconds(pid) - before[name]:.1f} s of CPU, {memory_mib(pid, 'VmHWM'):.0f} MiB at most"
            )
            print(f"  {name}: {cost}; {at_rest[name]:.1%} of a core before the pods", flush=True)


def _writes(cluster: Cluster) -> Counter[str]:
    """By resource, since the API server's start."""
    counts: Counter[str] = Counter()
    for family in text_string_to_metric_families(cluster.kubectl("get", "--raw", "/metrics").stdout):
        for name, labels, value, *_ in family.samples:
            if name == "apiserver_request_total" and labels["verb"] not in ("GET", "LIST", "WATCH"):
                counts[labels["resource"]] += int(value)
    return counts


def _share_of_a_core(pids: dict[str, int]) -> dict[str, float]:
    """What the nodes' heartbeats alone cost."""
    time.sleep(_SETTLING_SECONDS)
    before = {name: cpu_seconds(pid) for name, pid in pids.items()}
    time.sleep(_REST_SECONDS)
    return {name: (cpu_seconds(pid) - before[name]) / _REST_SECONDS for name, pid in pids.items()}


async def _probe_until_ready(cluster: Cluster, replicas: int) -> dict[str, list[float]]:
    config = load_kubeconfig(cluster.kubeconfig)
    latencies: dict[str, list[float]] = {"GET": [], "PATCH": []}

    async def probe() -> None:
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

    probing = asyncio.create_task(probe())
    await asyncio.to_thread(
        cluster.wait,
        "deployments",
        "big",
        lambda d: d["status"]["readyReplicas"] == replicas,
        timeout=_PATIENCE_SECONDS,
    )
    if probing.done():
        probing.result()
    probing.cancel()
    return latencies
