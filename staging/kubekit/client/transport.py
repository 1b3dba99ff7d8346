"""HTTP over pooled connections: the one place that knows httpx and its aiohttp transport.

aiohttp is loaded by the first request, which an API server may never make.
"""

import contextlib
import re
import socket
import ssl
from collections.abc import AsyncIterator, Mapping, Sequence
from typing import Any

import httpx

from kubekit.apimachinery.errors import Unreachable
from kubekit.apimachinery.keepalive import CLIENT_SECONDS, notice_lost_peer

Query = Mapping[str, str | int | list[str] | None]

# aiohttp puts this into its messages, where it tells a reader nothing.
_CONTEXT_REPR = re.compile(r" ssl:(<[^>]*>|\w+)")
_CONNECT_TIMEOUT = 5
# Shorter than a server's, so that we never send a request on a connection that it is closing.
_IDLE_TIMEOUT = 60


class _SeparateLines(httpx.Headers):
    """httpx would join a repeated header with commas, and two X-Remote-Group lines would become one group."""

    def items(self) -> Any:
        return self.multi_items()


class Transport:
    """Never uses a proxy from the environment, and never follows a redirect."""

    def __init__(self, tls: ssl.SSLContext, server_name: str = "") -> None:
        self.tls, self.server_name = tls, server_name or None
        self._pool: httpx.AsyncBaseTransport | None = None
        # By pool, the current one and those that it has replaced: the requests that are open.
        self._open: dict[httpx.AsyncBaseTransport, int] = {}

    async def use(self, tls: ssl.SSLContext) -> None:
        """Later requests go over new connections. Those under way finish on the old ones."""
        old, self._pool, self.tls = self._pool, None, tls
        if old:
            await self._close_if_spent(old)

    @contextlib.asynccontextmanager
    async def stream(
        self,
        method: str,
        url: str,
        *,
        query: Query | None = None,
        headers: Mapping[str, str] | Sequence[tuple[str, str]] | None = None,
        body: bytes | AsyncIterator[bytes] | None = None,
        timeout: float | None = 30,
    ) -> AsyncIterator[httpx.Response]:
        """Yields a response whose body is still to be read. `timeout` bounds each wait for data.

        Raises Unreachable, also from inside the block.
        """
        import aiohttp

        request = httpx.Request(
            method,
            url,
            params={key: value for key, value in (query or {}).items() if value not in (None, "")} or None,
            headers=headers,
            content=body,
            extensions={
                "timeout": {"connect": _CONNECT_TIMEOUT, "read": timeout},
                "sni_hostname": self.server_name,
            },
        )
        pool = self._pool = self._pool or _pool_for(self.tls)
        self._open[pool] = self._open.get(pool, 0) + 1
        if isinstance(headers, Sequence):
            request.headers = _SeparateLines(request.headers)
        try:
            response = await pool.handle_async_request(request)
            try:
                yield response
            finally:
                await response.aclose()
        except (httpx.TransportError, httpx.DecodingError, aiohttp.ClientError) as error:
            cause = _CONTEXT_REPR.sub("", str(error)) or type(error).__name__
            raise Unreachable(f"{method} {url}: {cause}") from None
        finally:
            self._open[pool] -= 1
            await self._close_if_spent(pool)

    async def close(self) -> None:
        for pool in list(self._open):
            await pool.aclose()

    async def _close_if_spent(self, pool: httpx.AsyncBaseTransport) -> None:
        if pool is not self._pool and not self._open[pool]:
            del self._open[pool]
            await pool.aclose()


def _pool_for(tls: ssl.SSLContext) -> httpx.AsyncBaseTransport:
    import aiohttp
    from httpx_aiohttp import AiohttpTransport

    async def send_writes_once(
        request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        """On these errors aiohttp repeats a PUT or DELETE, and one that had worked would seem refused."""
        try:
            return await send(request)
        except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as error:
            if request.method == "GET":
                raise
            raise aiohttp.ClientConnectionError(str(error)) from None

    connector = aiohttp.TCPConnector(
        ssl=tls,
        limit=0,
        keepalive_timeout=_IDLE_TIMEOUT,
        socket_factory=lambda address: notice_lost_peer(socket.socket(*address[:3]), CLIENT_SECONDS),
    )
    session = aiohttp.ClientSession(
        connector=connector, cookie_jar=aiohttp.DummyCookieJar(), middlewares=[send_writes_once]
    )
    return AiohttpTransport(verify=tls, trust_env=False, client=session)
