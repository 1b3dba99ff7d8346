"""The API server's way to a node's kubelet."""

import asyncio
import contextlib
import ssl
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field

import httpx

from kubekit.api.resources import NODES
from kubekit.apimachinery.errors import InternalError, Unreachable
from kubekit.apiserver.registry.api import Api
from kubekit.client.http import HttpClient, Query
from kubekit.pki.tls import client_context

_DEFAULT_PORT = 10250


@dataclass(frozen=True)
class KubeletAccess:
    ca_pem: bytes
    certificate_pem: bytes
    key_pem: bytes = field(repr=False)
    address_types: Sequence[str]
    timeout: float

    def tls_context(self) -> ssl.SSLContext:
        return client_context(self.ca_pem, self.certificate_pem, self.key_pem, verify=bool(self.ca_pem))


class KubeletClient:
    def __init__(self, api: Api, access: KubeletAccess) -> None:
        self._api = api
        self._access = access
        self.tls = access.tls_context()
        self.transport = HttpClient(self.tls)

    async def address_of(self, node_name: str) -> tuple[str, int]:
        status = (await self._api.get(NODES, "", node_name))["status"]
        port = status.get("daemonEndpoints", {}).get("kubeletEndpoint", {}).get("Port") or _DEFAULT_PORT
        for wanted in self._access.address_types:
            for address in status.get("addresses", ()):
                if address["type"] == wanted:
                    return address["address"], port
        raise InternalError(
            f"node {node_name} has no address of the types {', '.join(self._access.address_types)}"
        )

    @contextlib.asynccontextmanager
    async def get(
        self, node_name: str, path: str, query: Query | None = None
    ) -> AsyncIterator[httpx.Response]:
        """A response whose body may take any time to come. `path` must be escaped already."""
        host, port = await self.address_of(node_name)
        try:
            url = httpx.URL(scheme="https", host=host, port=port, raw_path=path.encode())
            async with (
                asyncio.timeout(self._access.timeout) as deadline,
                self.transport.stream("GET", str(url), query=query, timeout=None) as response,
            ):
                deadline.reschedule(None)
                yield response
        except (Unreachable, TimeoutError, httpx.InvalidURL) as error:
            raise InternalError(
                f"the kubelet of node {node_name} did not answer: {str(error) or 'timeout'}"
            ) from None
