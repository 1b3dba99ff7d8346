"""The `proxy` subresource: where a pod, a Service or a node is, and whether the API server will go there."""

import asyncio
import random
from collections.abc import Iterator
from ipaddress import ip_address
from typing import NamedTuple
from urllib.parse import quote

import httpx
from starlette.responses import RedirectResponse
from starlette.types import ASGIApp

from kubekit.api.core_v1 import Service
from kubekit.api.resources import ENDPOINT_SLICES, ENDPOINTS, PODS, SERVICES
from kubekit.apimachinery.errors import BadRequest, ServiceUnavailable
from kubekit.apimachinery.objects import Object, dig
from kubekit.apimachinery.selectors import Selector
from kubekit.apiserver.registry.api import Api
from kubekit.apiserver.relay import Relay
from kubekit.apiserver.request import Request
from kubekit.apiserver.storage.collection import Filter
from kubekit.client.transport import Transport
from kubekit.pki.tls import client_context
from kubeling.controlplane.kubelet_client import KubeletClient

KEPT_IN_URL = "/%:@!$&'()*+,;=?[]"


class Wanted(NamedTuple):
    """The name in the path, which is `[SCHEME:]NAME[:PORT]`."""

    scheme: str
    name: str
    port: str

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
    def __init__(self, api: Api, kubelets: KubeletClient) -> None:
        self._api, self._kubelets = api, kubelets
        # Workloads have certificates of their own making, and are shown none of ours.
        self._anonymous = Transport(client_context(b"", b"", b"", verify=False))

    async def to_pod(self, request: Request) -> ASGIApp:
        wanted = await self._admitted(request, "PodProxyOptions")
        pod = await self._api.get(PODS, request.target.namespace, wanted.name)
        declared = (
            port["containerPort"] for each in pod["spec"]["containers"] for port in each.get("ports", ())
        )
        port = wanted.port_number(next(declared, 443 if wanted.scheme == "https" else 80))
        return self._to_workload(request, wanted, pod["status"].get("podIP", ""), port)

    async def to_service(self, request: Request) -> ASGIApp:
        wanted = await self._admitted(request, "ServiceProxyOptions")
        service = await self._api.get(SERVICES, request.target.namespace, wanted.name)
        return self._to_workload(request, wanted, *self.pick_endpoint(service, wanted.port))

    async def to_node(self, request: Request) -> ASGIApp:
        wanted = await self._admitted(request, "NodeProxyOptions")
        host, kubelet_port = await self._kubelets.address_of(wanted.name)
        port = wanted.port_number(kubelet_port)
        if port == kubelet_port:
            return _relay(request, self._kubelets.transport, "https", host, port)
        try:
            address = (await asyncio.get_running_loop().getaddrinfo(host, port))[0][4][0]
        except (OSError, ValueError) as error:
            raise ServiceUnavailable(f"cannot resolve the address of node {wanted.name}: {error}") from None
        return self._to_workload(request, wanted, str(address), port)

    def pick_endpoint(self, service: Service, port: str) -> tuple[str, int]:
        """One ready address behind a Service's port, which is given by its name or its number."""
        name, port_name = service["metadata"]["name"], port
        if port.isdigit():
            names = [
                each.get("name", "") for each in service["spec"].get("ports", ()) if str(each["port"]) == port
            ]
            if not names:
                raise ServiceUnavailable(f'no service port {port} found for service "{name}"')
            port_name = names[0]
        if ready := sorted(set(self.ready_endpoints(service["metadata"]["namespace"], name, port_name))):
            return random.choice(ready)
        raise ServiceUnavailable(f'no endpoints available for service "{name}"')

    async def _admitted(self, request: Request, kind: str) -> Wanted:
        await self._api.admit_connection(request, kind, {"path": "/" + "/".join(request.target.rest)})
        return Wanted.of(request.target.name)

    def ready_endpoints(self, namespace: str, name: str, port_name: str) -> Iterator[tuple[str, int]]:
        def numbers(owner: Object) -> list[int]:
            return [
                p["port"] for p in owner.get("ports") or () if p.get("name", "") == port_name and "port" in p
            ]

        cache, kind_of = self._api.cache, self._api.kind_of
        of_service = Filter(namespace, Selector.from_labels({"kubernetes.io/service-name": name}))
        slices = [
            entry.decode()
            for entry in cache.collection(kind_of(ENDPOINT_SLICES).collection).select(of_service)
        ]
        for each in slices:
            ready = [e for e in each["endpoints"] or () if dig(e, "conditions", "ready", default=True)]
            yield from ((endpoint["addresses"][0], number) for endpoint in ready for number in numbers(each))
        if not slices and (entry := cache.collection(kind_of(ENDPOINTS).collection).get(namespace, name)):
            for subset in entry.decode().get("subsets", ()):
                yield from (
                    (a["ip"], number) for a in subset.get("addresses", ()) for number in numbers(subset)
                )

    def _to_workload(self, request: Request, wanted: Wanted, address: str, port: int) -> ASGIApp:
        if not is_proxyable(address):
            raise BadRequest(f"address not allowed: {address or 'it has none yet'}")
        return _relay(request, self._anonymous, wanted.scheme or "http", address, port)


def _relay(request: Request, transport: Transport, scheme: str, host: str, port: int) -> ASGIApp:
    target, query = request.target, quote(request.scope["query_string"], safe=KEPT_IN_URL)
    segments = quote(request.scope["raw_path"], safe=KEPT_IN_URL).split("/")
    # Both spellings have the same number of segments before the target's own path.
    own = 8 if target.namespace else 6
    prefix, suffix = "/".join(segments[:own]), f"?{query}" if query else ""
    if len(segments) <= own and request.method in ("GET", "HEAD"):
        return RedirectResponse(f"{prefix}/{suffix}", 301)  # so that relative links stay under the prefix
    if "%2f" in prefix.lower():
        raise BadRequest("the path has an escaped slash before the proxied part")
    try:
        url = httpx.URL(
            scheme=scheme, host=host, port=port, raw_path=f"/{'/'.join(segments[own:])}{suffix}".encode()
        )
    except httpx.InvalidURL as error:
        raise BadRequest(f"cannot proxy to {host}:{port}: {error}") from None
    return Relay(request, transport, url, prefix)
