"""`metrics.k8s.io`, for `kubectl top` and the autoscaler: nothing is stored, and the kubelets are asked."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from functools import partial

import orjson
from starlette.types import ASGIApp

from kubekit.api.resource import Resource
from kubekit.api.resources import NODES, PODS
from kubekit.api.schema import schema_of
from kubekit.apimachinery import clock
from kubekit.apimachinery.errors import ApiError, NotFound
from kubekit.apimachinery.klog import get_logger
from kubekit.apimachinery.objects import Object, has_condition
from kubekit.apimachinery.quantity import Quantity
from kubekit.apiserver.endpoints.list_options import filter_of
from kubekit.apiserver.endpoints.rendering import respond_with_value
from kubekit.apiserver.endpoints.tables import NAME, table_of
from kubekit.apiserver.negotiation import TABLE, accepted_by
from kubekit.apiserver.registry.kind import Kind
from kubekit.apiserver.registry.strategy import Column, Strategy
from kubekit.apiserver.request import Request
from kubeling.controlplane.context import ControlPlane

log = get_logger(__name__)

GROUP = "metrics.k8s.io"
VERSION = "v1beta1"
_FRESH_SECONDS = 5
_SCRAPE_SECONDS = 5
_PARALLEL_SCRAPES = 32
Measure = Callable[[list[Object]], Awaitable[list[Object]]]


def install_resource_metrics(plane: ControlPlane) -> None:
    scraper = _Scraper(plane)
    for subject, measure in (NODES, scraper.nodes), (PODS, scraper.pods):
        resource = Resource[Object](
            GROUP, VERSION, f"{subject.kind}Metrics", subject.plural, subject.namespaced
        )
        handler = partial(_serve, plane, resource, plane.api.kind_of(subject), measure)
        plane.api.install(
            Kind(resource, schema_of("any"), Strategy(handlers={"": handler}), ["get", "list"], "")
        )


async def _serve(
    plane: ControlPlane, resource: Resource[Object], subject: Kind, measure: Measure, request: Request
) -> ASGIApp:
    entries = await plane.api.cache.collection(subject.collection).select_aside(filter_of(request, subject))
    typed = {"kind": resource.kind, "apiVersion": resource.api_version}
    items = [typed | item for item in await measure([entry.decode() for entry in entries])]
    if request.target.verb == "get" and not items:
        raise NotFound.of(resource, request.target.name)
    accepted = accepted_by(request)
    if accepted.form == TABLE:
        columns = [NAME, *(Column(name, partial(_total, name)) for name in ("cpu", "memory"))]
        return await respond_with_value(
            request, table_of(columns, items, {}, "Metadata", accepted.form_version)
        )
    listing = typed | {"kind": f"{resource.kind}List", "metadata": {}, "items": items}
    return await respond_with_value(request, items[0] if request.target.verb == "get" else listing)


def _total(name: str, metrics: Object) -> str:
    return str(
        sum(
            (Quantity.parse(part["usage"][name]) for part in metrics.get("containers", [metrics])), Quantity()
        )
    )


class _Scraper:
    def __init__(self, plane: ControlPlane) -> None:
        self._plane = plane
        self._summaries: dict[str, tuple[float, Object]] = {}
        self._slots = asyncio.Semaphore(_PARALLEL_SCRAPES)

    async def nodes(self, nodes: list[Object]) -> list[Object]:
        summaries = await self._of(node["metadata"]["name"] for node in nodes if has_condition(node, "Ready"))
        measured = ((node, summaries.get(node["metadata"]["name"], {}).get("node")) for node in nodes)
        return [
            _metrics(node, stats) | {"usage": usage}
            for node, stats in measured
            if stats and (usage := _usage(stats))
        ]

    async def pods(self, pods: list[Object]) -> list[Object]:
        running = [pod for pod in pods if pod["status"].get("phase") == "Running"]
        summaries = await self._of({pod["spec"].get("nodeName", "") for pod in running})
        # A node speaks only for its own pods.
        by_name = {
            (node, stats["podRef"]["namespace"], stats["podRef"]["name"]): stats.get("containers")
            for node, summary in summaries.items()
            for stats in summary.get("pods", ())
        }
        results = []
        for pod in running:
            measured = by_name.get(
                (pod["spec"].get("nodeName"), pod["metadata"]["namespace"], pod["metadata"]["name"])
            )
            containers = [{"name": stats["name"], "usage": _usage(stats)} for stats in measured or ()]
            if measured and all(container["usage"] for container in containers):
                results.append(_metrics(pod, measured[0]) | {"containers": containers})
        return results

    async def _of(self, node_names: Iterable[str]) -> dict[str, Object]:
        now = clock.monotonic()
        names = list(node_names)
        self._summaries = {
            name: kept for name, kept in self._summaries.items() if now - kept[0] < _FRESH_SECONDS
        }
        return dict(zip(names, await asyncio.gather(*map(self._summary, names)), strict=True))

    async def _summary(self, node_name: str) -> Object:
        """Empty for a node that does not answer, so that it holds up no other's figures."""
        if kept := self._summaries.get(node_name):
            return kept[1]
        summary: Object = {}
        try:
            async with (
                self._slots,
                asyncio.timeout(_SCRAPE_SECONDS),
                self._plane.kubelets.get(
                    node_name, "/stats/summary", {"only_cpu_and_memory": "true"}
                ) as answer,
            ):
                summary = orjson.loads(await answer.aread()) if answer.is_success else {}
        except (ApiError, TimeoutError, ValueError) as error:
            log.v(2).info("A node gave no metrics", node=node_name, err=str(error))
        self._summaries[node_name] = clock.monotonic(), summary
        return summary


def _metrics(obj: Object, stats: Object) -> Object:
    metadata = {
        key: value for key, value in obj["metadata"].items() if key in ("name", "namespace", "labels")
    }
    return {
        "metadata": metadata | {"creationTimestamp": clock.timestamp()},
        "timestamp": stats["cpu"]["time"],
        "window": f"{_FRESH_SECONDS}s",
    }


def _usage(stats: Object) -> dict[str, str] | None:
    cpu = stats.get("cpu", {}).get("usageNanoCores")
    memory = stats.get("memory", {}).get("workingSetBytes")
    return (
        None
        if cpu is None or memory is None
        else {"cpu": str(Quantity(cpu)), "memory": f"{memory // 1024}Ki"}
    )
