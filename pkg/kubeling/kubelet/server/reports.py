"""What the kubelet tells about itself: its pods, its machine, its configuration and their usage."""

from collections.abc import Iterator

import orjson
from fastapi import APIRouter
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.requests import Request
from starlette.responses import Response

from kubekit.apimachinery import clock
from kubekit.apimachinery.objects import Object
from kubekit.apimachinery.times import parse_time
from kubeling.kubelet.config_file import effective_config
from kubeling.kubelet.kubelet import Kubelet


def _json(value: object) -> Response:
    return Response(orjson.dumps(value), media_type="application/json")


def report_routes(kubelet: Kubelet) -> APIRouter:
    router = APIRouter()

    @router.get("/pods")
    async def pods() -> Response:
        items = [worker.pod_with_status for worker in kubelet.loop.workers.values() if not worker.is_removed]
        return _json({"kind": "PodList", "apiVersion": "v1", "metadata": {}, "items": items})

    @router.get("/spec")
    async def spec() -> Response:
        machine = kubelet.context.node.machine
        return _json(
            {
                "num_cores": len(machine.cpus),
                "memory_capacity": machine.memory_bytes,
                "machine_id": machine.description["machineID"],
                "system_uuid": machine.description["systemUUID"],
                "boot_id": machine.description["bootID"],
                "filesystems": [
                    {"device": str(kubelet.context.config.root_dir), "capacity": machine.disk_bytes}
                ],
            }
        )

    @router.get("/configz")
    async def configz() -> Response:
        return _json({"kubeletconfig": effective_config(kubelet.context.config)})

    @router.get("/stats")
    @router.get("/stats/summary")
    async def summary(request: Request) -> Response:
        only_cpu_and_memory = request.scope["request"].switch("only_cpu_and_memory")
        return _json(await kubelet.stats.summary(with_disk=not only_cpu_and_memory))

    @router.get("/metrics/resource")
    async def resource_metrics() -> Response:
        registry = CollectorRegistry()
        registry.register(_ResourceMetrics(await kubelet.stats.summary(with_disk=False), clock.now()))
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    return router


class _ResourceMetrics(Collector):
    """The series that metrics-server scrapes."""

    def __init__(self, summary: Object, now: float) -> None:
        self._summary = summary
        self._now = now

    def collect(self) -> Iterator[Metric]:
        pods = [([pod["podRef"]["namespace"], pod["podRef"]["name"]], pod) for pod in self._summary["pods"]]
        containers = [([c["name"], *names], c) for names, pod in pods for c in pod["containers"]]
        levels: dict[str, tuple[list[str], list[tuple[list[str], Object]]]] = {
            "node": ([], [([], self._summary["node"])]),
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
                cpu.add_metric(values, stats["cpu"]["usageCoreNanoSeconds"] / 1e9, timestamp=self._now)
                memory.add_metric(values, stats["memory"]["workingSetBytes"], timestamp=self._now)
            yield from (cpu, memory)
        started = GaugeMetricFamily(
            "container_start_time_seconds", "When the container started.", labels=levels["container"][0]
        )
        for values, stats in containers:
            started.add_metric(values, parse_time(stats["startTime"]))
        yield started
