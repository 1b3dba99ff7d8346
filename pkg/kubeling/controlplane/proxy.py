"""The `proxy` subresource: where a pod, a Service or a node is, and whether the API server will go there."""

import asyncio
import ssl
from ipaddress import ip_address
from typing import NamedTuple
from urllib.parse import quote

import httpx
from starlette.responses import RedirectResponse
from starlette.types import ASGIApp

from kubekit.api.resources import ENDPOINTS, PODS, SERVICES
from kubekit.apimachinery.errors import BadRequest, ServiceUnavailable
from kubekit.apiserver.paths import query_of, split_escaped_path
from kubekit.apiserver.registry.api import Api
from kubekit.apiserver.relay import Relay
from kubekit.apiserver.request import Request
from kubekit.pki.tls import client_context
from kubekit.streaming.backend import Backend
from kubeling.controlplane.kubelet_client import KubeletClient
from kubeling.controlplane.service_endpoints import NoEndpoints, ServiceEndpoints
from kubeling.controlplane.simulated import Simulated


class Wanted(NamedTuple):
    """Where a request is to go. The name in its path is `[SCHEME:]NAME[:PORT]`."""

    scheme: str
    name: str
    port: str
    # What follows `proxy` in the path, fit for a URL.
    rest: str = ""

    @staticmethod
    def of(text: str) -> "Wanted":
        match text.split(":"):
            case [name]:
                return Wanted("", name, "")
            case [name, port] if name:
                return Wanted("", name, port)
            case ["" | "http" | "https" as scheme, name, port] if name:
                return Wanted(scheme, name, port)
        raise BadRequest(f"invalid proxy target {text!r}: write NAME, NAME:PORT or SCHEME:NAME:PORT")

    def port_number(self, default: int) -> int:
        if self.port and not (
            self.port.isascii() and self.port.isdigit() and len(self.port) < 6 and 0 < int(self.port) < 65536
        ):
            raise BadRequest(f"invalid port {self.port!r}")
        return int(self.port or default)


def is_proxyable(address: str) -> bool:
    """Whoever can write a pod's status must not reach the API server's own host, or a cloud's metadata."""
    try:
        parsed = ip_address(address)
    except ValueError:
        return False
    parsed = getattr(parsed, "ipv4_mapped", None) or parsed
    return not (parsed.is_loopback or parsed.is_link_local or parsed.is_unspecified or parsed.is_multicast)


class Proxy:
    def __init__(self, api: Api, kubelets: KubeletClient, endpoints: ServiceEndpoints) -> None:
        self._api = api
        self._kubelets = kubelets
        self._endpoints = endpoints
        self._hollow = endpoints.hollow
        # Workloads have certificates of their own making, and are shown none of ours.
        self._anonymous = client_context(verify=False)

    async def to_pod(self, request: Request) -> ASGIApp:
        wanted = await self._admitted(request, "PodProxyOptions")
        pod = await self._api.get(PODS, request.target.namespace, wanted.name)
        if self._hollow.has_pod(pod):
            raise Simulated(f'pod "{wanted.name}"')
        declared = (
            port["containerPort"] for each in pod["spec"]["containers"] for port in each.get("ports", ())
        )
        port = wanted.port_number(next(declared, 443 if wanted.scheme == "https" else 80))
        return self._to_workload(request, wanted, pod["status"].get("podIP", ""), port)

    async def to_service(self, request: Request) -> ASGIApp:
        wanted = await self._admitted(request, "ServiceProxyOptions")
        service = await self._api.get(SERVICES, request.target.namespace, wanted.name)
        # Whoever can write endpoints could otherwise send us to any host that we can reach.
        try:
            endpoint = self._endpoints.pick(service, wanted.port, only_pods=True)
        except NoEndpoints:
            await self._api.get(
                ENDPOINTS, request.target.namespace, wanted.name
            )  # without even that, it is a 404
            raise
        return self._to_workload(request, wanted, endpoint.address, endpoint.port)

    async def to_node(self, request: Request) -> ASGIApp:
        wanted = await self._admitted(request, "NodeProxyOptions")
        host, kubelet_port = await self._kubelets.address_of(wanted.name)
        port = wanted.port_number(kubelet_port)
        if port == kubelet_port:
            return _relay(request, self._kubelets.tls, "https", host, port, wanted.rest)
        if self._hollow.has_node(wanted.name):
            raise Simulated(f'port {port} of node "{wanted.name}"')
        try:
            address = (await asyncio.get_running_loop().getaddrinfo(host, port))[0][4][0]
        except (OSError, ValueError) as error:
            raise ServiceUnavailable(f"cannot resolve the address of node {wanted.name}: {error}") from None
        return self._to_workload(request, wanted, str(address), port)

    async def _admitted(self, request: Request, kind: str) -> Wanted:
        asked = "/" + "/".join(request.target.rest)
        options = await self._api.admit_connection(request, kind, {"path": asked})
        _, rest = split_escaped_path(request)
        if (path := options.get("path", "")) != asked:  # a webhook has changed it
            rest = quote("/" + path.removeprefix("/"))
        return Wanted.of(request.target.name)._replace(rest=rest)

    def _to_workload(self, request: Request, wanted: Wanted, address: str, port: int) -> ASGIApp:
        if not is_proxyable(address):
            raise BadRequest(f"address not allowed: {address or 'it has none yet'}")
        if self._hollow.has_address(address):
            raise Simulated(f"the pod at {address}")
        return _relay(request, self._anonymous, wanted.scheme or "http", address, port, wanted.rest)


def _relay(request: Request, tls: ssl.SSLContext, scheme: str, host: str, port: int, rest: str) -> ASGIApp:
    prefix, _ = split_escaped_path(request)
    query = query_of(request)
    if not rest and request.method in ("GET", "HEAD"):
        return RedirectResponse(f"{prefix}/{query}", 301)  # so that relative links stay under the prefix
    try:
        url = httpx.URL(scheme=scheme, host=host, port=port, raw_path=f"{rest or '/'}{query}".encode())
    except httpx.InvalidURL as error:
        raise BadRequest(f"cannot proxy to {host}:{port}: {error}") from None
    return Relay(request, Backend(url, tls), prefix)
