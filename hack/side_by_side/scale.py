"""One large Deployment on hollow nodes. Only Kubeling has those."""

import asyncio
import contextlib
import statistics
import time

import uvloop

from kubekit.client.config import load_kubeconfig
from kubeling.testing import Cluster
from side_by_side.api import pod
from side_by_side.load import Connection, request
from side_by_side.sides import FIVE, cpu_seconds, memory_mib

PODS_PER_NODE = 10
_PATIENCE_SECONDS = 1500


def run(nodes: int) -> None:
    began, replicas = time.perf_counter(), nodes * PODS_PER_NODE
    with Cluster.start(hollow_nodes=nodes, flags={name: ["--v=0"] for name in FIVE}) as cluster:
        print(f"{nodes} nodes: ready in {time.perf_counter() - began:.1f} s", flush=True)
        pids = {process["name"]: process["pid"] for process in cluster.status()["processes"]}
        before, template = {name: cpu_seconds(pid) for name, pid in pids.items()}, pod("")
        template = {"metadata": {"labels": template["metadata"]["labels"]}, "spec": template["spec"]}
        spec = {"replicas": replicas, "selector": {"matchLabels": {"app": "bench"}}, "template": template}
        began = time.perf_counter()
        cluster.create(
            {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "big"}, "spec": spec}
        )
        latencies = uvloop.run(_probe_until_ready(cluster, replicas))
        print(f"  {replicas} pods: ready in {time.perf_counter() - began:.1f} s")
        for verb, seconds in latencies.items():
            slow = statistics.quantiles(seconds, n=100, method="inclusive")[98]
            print(f"  {verb} of one object: {slow:.3f} s at the 99th percentile of {len(seconds)}")
        marked = cluster.within("").list("events", fields="reason=NodeNotReady,source=node-controller")
        print(f"  nodes marked unready: {len(marked)}")
        for name, pid in pids.items():
            print(
                f"  {name}: {cpu_seconds(pid) - before[name]:.1f} s of CPU, {memory_mib(pid, 'VmHWM'):.0f} MiB at most",
                flush=True,
            )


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
