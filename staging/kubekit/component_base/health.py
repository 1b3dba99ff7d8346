"""`/healthz`, `/livez`, `/readyz` and `/metrics`, as routes that any server can include."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping

from fastapi import APIRouter
from prometheus_client import (
    CONTENT_TYPE_PLAIN_0_0_4,
    REGISTRY,
    Gauge,
    disable_created_metrics,
    generate_latest,
)
from prometheus_client.registry import Collector
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response

from kubekit.component_base.routing import READ
from kubekit.component_base.version import git_version

# Returns what is wrong, or None.
Check = Callable[[], Awaitable[str | None]]

_BUILD = Gauge("kubernetes_build_info", "Always 1; the label has the version.", ["git_version"])
_TASKS = Gauge("python_asyncio_tasks", "The tasks that have not ended.")


async def _ping() -> None:
    """An answer at all shows that the event loop turns."""


def health_routes(
    live: Mapping[str, Check] | None = None, ready: Mapping[str, Check] | None = None
) -> APIRouter:
    """A failed `live` check asks for a restart; a failed `ready` check only for patience."""
    alive = {"ping": _ping, **(live or {})}
    everything = {**alive, **(ready or {})}
    return _routes_for({"livez": alive, "readyz": everything, "healthz": everything})


def _routes_for(endpoints: Mapping[str, Mapping[str, Check]]) -> APIRouter:
    router = APIRouter()

    async def report(request: Request) -> Response:
        endpoint = request.scope["path"].split("/")[1]
        return await _report(endpoint, endpoints[endpoint], request)

    for name in endpoints:
        router.add_api_route(f"/{name}", report, methods=READ)
        router.add_api_route(f"/{name}/{{check:path}}", report, methods=READ)
    return router


async def _report(endpoint: str, checks: Mapping[str, Check], request: Request) -> Response:
    if only := request.path_params.get("check"):
        if only not in checks:
            return PlainTextResponse("404 page not found\n", 404)
        checks = {only: checks[only]}
    excluded = request.query_params.getlist("exclude")
    results = {name: await check() for name, check in checks.items() if name not in excluded}
    failed = any(results.values())
    if not failed and "verbose" not in request.query_params:
        return PlainTextResponse("ok")
    lines = [
        f"[-]{name} failed: {problem}" if problem else f"[+]{name} ok" for name, problem in results.items()
    ]
    lines.append(f"{endpoint} check {'failed' if failed else 'passed'}\n")
    return PlainTextResponse("\n".join(lines), 500 if failed else 200)


def metrics_route(*measured: Collector) -> APIRouter:
    """Serves the process's metrics, and after them those that `measured` collect when they are asked."""
    router = APIRouter()

    @router.api_route("/metrics", methods=READ)
    async def metrics() -> Response:
        _TASKS.set(len(asyncio.all_tasks()))
        parts = [generate_latest(collector) for collector in (REGISTRY, *measured)]
        return Response(b"".join(parts), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    disable_created_metrics()  # type: ignore[no-untyped-call]
    _BUILD.labels(git_version()).set(1)
    return router
