"""What load balancers ask a node: whether its proxy works, and whether it has pods of a given Service."""

import asyncio
from collections import deque
from collections.abc import Callable

from fastapi import APIRouter
from starlette.responses import JSONResponse, Response

from kubekit.apimachinery import clock
from kubekit.apimachinery.config_files import ConfigError
from kubekit.apimachinery.klog import get_logger
from kubekit.apimachinery.objects import split_key
from kubekit.apimachinery.tasks import Job
from kubekit.apimachinery.times import format_time
from kubekit.component_base.routing import READ, application
from kubekit.component_base.serving import listen, serve
from kubeling.proxy.model import ServicePort
from kubeling.proxy.table import Changes

log = get_logger(__name__)

_WRITES_KEPT = 1000


class ProxyHealth:
    """The proxy is healthy unless a change has waited too long for its rules."""

    def __init__(self, patience: float) -> None:
        self.node_eligible = True
        self._patience = patience
        self._waiting_since: float | None = None
        self._last_updated: float | None = None
        self._writes: deque[tuple[int, float]] = deque(maxlen=_WRITES_KEPT)

    def queued(self) -> None:
        if self._waiting_since is None:
            self._waiting_since = clock.monotonic()

    def updated(self, slice_version: int = 0) -> None:
        """`slice_version` is the resourceVersion of the newest EndpointSlice that the rules now follow."""
        self._waiting_since = None
        self._last_updated = clock.now()
        self._writes.append((slice_version, self._last_updated))

    @property
    def healthy(self) -> bool:
        waiting = self._waiting_since is not None and clock.monotonic() - self._waiting_since
        return waiting < self._patience

    def routes(self) -> APIRouter:
        router = APIRouter()

        @router.api_route("/livez", methods=READ)
        async def livez() -> Response:
            return JSONResponse(self._report(), _code(self.healthy))

        @router.api_route("/healthz", methods=READ)
        async def healthz() -> Response:
            """It also turns load balancers away from a node that is being removed."""
            report = self._report() | {"nodeEligible": self.node_eligible}
            return JSONResponse(report, _code(self.healthy and self.node_eligible))

        @router.get("/writes")
        async def writes() -> Response:
            """The last step of a pod's timeline, which leaves no trace in the API."""
            return JSONResponse([{"sliceVersion": version, "time": time} for version, time in self._writes])

        return router

    def _report(self) -> dict[str, object]:
        return {
            "lastUpdated": format_time(self._last_updated or 0),
            "currentTime": format_time(clock.now()),
            "healthy": self.healthy,
        }


class HealthCheckPorts:
    """One HTTP server for each LoadBalancer Service with the Local policy, on its `healthCheckNodePort`."""

    def __init__(self, health: ProxyHealth, spawn: Callable[[Job], asyncio.Task[object]]) -> None:
        self._health = health
        self._spawn = spawn
        self._checked: dict[str, ServicePort] = {}
        self._servers: dict[int, asyncio.Task[object]] = {}

    def update(self, changes: Changes) -> None:
        """Also tries again for a port that was busy."""
        for name, port in changes.items():
            self._checked.pop(name, None)
            if port and port.health_check_port:
                self._checked[name] = port
        wanted = {port.health_check_port for port in self._checked.values()}
        for number in sorted(self._servers.keys() - wanted):
            self._servers.pop(number).cancel()
        for number in sorted(wanted - self._servers.keys()):
            try:
                listener = listen("0.0.0.0", number, "another healthCheckNodePort")
            except ConfigError as error:
                log.error("Could not serve a health check", error)
                continue
            self._servers[number] = self._spawn(serve(application(self._routes(number)), listener))

    def _routes(self, number: int) -> APIRouter:
        router = APIRouter()

        @router.api_route("/{path:path}", methods=READ)
        async def report() -> Response:
            return self._report(number)

        return router

    def _report(self, number: int) -> Response:
        ports = [port for port in self._checked.values() if port.health_check_port == number]
        count = len({address for port in ports for address in port.ready_here})
        namespace, name = split_key(ports[0].name.partition(":")[0] if ports else "")
        body = {
            "service": {"namespace": namespace, "name": name},
            "localEndpoints": count,
            "serviceProxyHealthy": self._health.healthy,
        }
        weight = {"X-Load-Balancing-Endpoint-Weight": str(count)}
        return JSONResponse(body, _code(count > 0 and self._health.healthy), weight)


def _code(healthy: bool) -> int:
    return 200 if healthy else 503
