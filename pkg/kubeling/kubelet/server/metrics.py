"""The pages of metrics, in Prometheus's text form. Each is measured when it is asked for.

`/metrics` is about the kubelet itself. `/metrics/resource` has the CPU and memory that metrics-server needs.
`/metrics/cadvisor` has more, under the names that dashboards know. `/metrics/probes` counts the results of probes.
"""

import asyncio
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from fastapi import APIRouter
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString
from starlette.responses import Response

from kubekit.apimachinery import clock
from kubekit.apimachinery.objects import Object
from kubekit.apimachinery.times import parse_time
from kubekit.component_base.health import metrics_route
from kubeling.kubelet.kubelet import Kubelet
from kubeling.kubelet.pod.worker import PodWorker
from kubeling.kubelet.server.cadvisor import cadvisor_metrics


def metrics_routes(kubelet: Kubelet) -> APIRouter:
    router = metrics_route(_Running(kubelet))

    @router.get("/metrics/resource")
    async def resource() -> Response:
        return await _page(_resource_metrics(await kubelet.stats.summary(with_disk=False), clock.now()))

    @router.get("/metrics/cadvisor")
    async def cadvisor() -> Response:
        return await _page(await cadvisor_metrics(kubelet.context, kubelet.loop.active_workers()))

    @router.get("/metrics/probes")
    async def probes() -> Response:
        return await _page(_probe_metrics(kubelet.loop.active_workers()))

    return router


@dataclass
class _Running(Collector):
    kubelet: Kubelet

    def collect(self) -> Iterator[Metric]:
        # The usual rules join other series with this one, to learn which node they came from.
        name = GaugeMetricFamily("kubelet_node_name", "Always 1; the label has the name.", labels=["node"])
        name.add_metric([self.kubelet.context.node.name], 1)
        yield name
        pods = [worker.seen.state for worker in self.kubelet.loop.workers.values()]
        running = sum(1 for pod in pods if pod.live_sandbox)
        yield GaugeMetricFamily("kubelet_running_pods", "Pods whose sandbox runs.", running)
        containers = GaugeMetricFamily(
            "kubelet_running_containers", "Containers, by their state.", labels=["container_state"]
        )
        states = Counter(instance.state for pod in pods for instance in pod.instances)
        for state, count in sorted(states.items()):
            containers.add_metric([state], count)
        yield containers


@dataclass
class _Measured(Collector):
    metrics: list[Metric]

    def collect(self) -> list[Metric]:
        return self.metrics


async def _page(metrics: Iterable[Metric]) -> Response:
    text = await asyncio.to_thread(generate_latest, _Measured(list(metrics)))
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)


def _resource_metrics(summary: Object, now: float) -> Iterator[Metric]:
    pods = [([pod["podRef"]["namespace"], pod["podRef"]["name"]], pod) for pod in summary["pods"]]
    containers = [([c["name"], *names], c) for names, pod in pods for c in pod["containers"]]
    levels: dict[str, tuple[list[str], list[tuple[list[str], Object]]]] = {
        "node": ([], [([], summary["node"])]),
        "pod": (["namespace", "pod"], [(names, pod) for names, pod in pods if "cpu" in pod]),
        "container": (["container", "namespace", "pod"], containers),
    }
    for level, (labels, rows) in levels.items():
        cpu = CounterMetricFamily(
            f"{level}_cpu_usage_seconds", f"CPU time that the {level} has used.", labels=labels
        )
        memory = GaugeMetricFamily(
            f"{level}_memory_working_set_bytes", f"Memory that the {level} needs.", labels=labels
        )
        for values, stats in rows:
            cpu.add_metric(values, stats["cpu"]["usageCoreNanoSeconds"] / 1e9, timestamp=now)
            memory.add_metric(values, stats["memory"]["workingSetBytes"], timestamp=now)
        yield from (cpu, memory)
    started = GaugeMetricFamily(
        "container_start_time_seconds", "When the container started.", labels=levels["container"][0]
    )
    for values, stats in containers:
        started.add_metric(values, parse_time(stats["startTime"]))
    yield started


def _probe_metrics(workers: Iterable[PodWorker]) -> list[Metric]:
    labels = ["container", "namespace", "pod", "probe_type"]
    results = CounterMetricFamily(
        "prober_probe", "Probes, by their result.", labels=[*labels, "pod_uid", "result"]
    )
    durations = HistogramMetricFamily(
        "prober_probe_duration_seconds", "How long the passed ones took.", labels=labels
    )
    for worker in workers:
        meta = worker.pod["metadata"]
        for (container, probe_type), tally in worker.probe_tallies.items():
            values = [container, meta["namespace"], meta["name"], probe_type]
            for result, count in tally.results.items():
                results.add_metric([*values, worker.uid, result], count)
            buckets = [(floatToGoString(bound), count) for bound, count in tally.passed_within.items()]  # type: ignore[no-untyped-call]
            durations.add_metric(values, buckets, tally.seconds)
    return [results, durations]
