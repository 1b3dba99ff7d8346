"""`/exec`, `/attach` and `/portForward`: the runtime serves them, at a URL that is good for one use."""

import httpx
from cri_api.v1 import api_pb2 as cri
from fastapi import APIRouter
from starlette.requests import HTTPConnection
from starlette.responses import Response
from starlette.types import ASGIApp

from kubekit.apimachinery.errors import BadRequest, InternalError, NotFound
from kubekit.apiserver.request import Request
from kubekit.component_base.routing import AnsweredBy
from kubekit.pki.tls import client_context
from kubekit.streaming.backend import Backend
from kubekit.streaming.sessions import PortForward, RemoteCommand, Wiring, parse_ports, require_upgrade
from kubeling.kubelet.kubelet import Kubelet
from kubeling.kubelet.runtime.connection import RuntimeFailure
from kubeling.kubelet.server.logs import worker_of

_METHODS = ["GET", "POST"]


def stream_routes(kubelet: Kubelet) -> APIRouter:
    router = APIRouter()
    streams = _Streams(kubelet)

    @router.api_route("/exec/{namespace}/{pod}/{container}", methods=_METHODS)
    @router.api_route("/attach/{namespace}/{pod}/{container}", methods=_METHODS)
    async def command(http: HTTPConnection, namespace: str, pod: str, container: str) -> Response:
        return AnsweredBy(await streams.command(_upgrading(http), namespace, pod, container))

    @router.api_route("/portForward/{namespace}/{pod}", methods=_METHODS)
    async def port_forward(http: HTTPConnection, namespace: str, pod: str) -> Response:
        return AnsweredBy(await streams.port_forward(_upgrading(http), namespace, pod))

    return router


def _upgrading(http: HTTPConnection) -> Request:
    request: Request = http.scope["request"]
    require_upgrade(request.headers)
    return request


class _Streams:
    def __init__(self, kubelet: Kubelet) -> None:
        self._kubelet = kubelet

    async def command(self, request: Request, namespace: str, pod: str, container: str) -> ASGIApp:
        instance = worker_of(self._kubelet, namespace, pod, container).seen.state.latest(container)
        if not instance or not instance.running:
            raise NotFound(f'container not found ("{container}"): it is not running')
        wiring = Wiring.of(*map(request.switch, ("input", "output", "error", "tty")))
        if request.target.path.startswith("/attach/"):
            return RemoteCommand(
                await self._backend(cri.AttachRequest(container_id=instance.id, **vars(wiring))), wiring
            )
        command = [value for name, value in request.query_items if name == "command"]
        if not command:
            raise BadRequest("you must specify a command")
        return RemoteCommand(
            await self._backend(cri.ExecRequest(container_id=instance.id, cmd=command, **vars(wiring))),
            wiring,
        )

    async def port_forward(self, request: Request, namespace: str, pod: str) -> ASGIApp:
        sandbox = worker_of(self._kubelet, namespace, pod).seen.state.live_sandbox
        if sandbox is None:
            raise BadRequest(f'pod "{pod}" is not running')
        ports = parse_ports([value for name, value in request.query_items if name == "port"])
        return PortForward(
            await self._backend(cri.PortForwardRequest(pod_sandbox_id=sandbox.id, port=ports)), ports
        )

    async def _backend(
        self, request: cri.ExecRequest | cri.AttachRequest | cri.PortForwardRequest
    ) -> Backend:
        try:
            url = httpx.URL(await self._kubelet.context.runtime.stream_url(request))
        except RuntimeFailure as failure:
            raise InternalError(str(failure)) from None
        # The address came over the runtime's own socket, and a runtime signs its own certificate.
        return Backend(url, client_context(verify=False) if url.scheme == "https" else None)
