"""An HTTP client for programs: httpx, on pooled connections or on a transport that it is given.

httpx's own transport slows down as requests overlap, so the connections are aiohttp's.
"""

import contextlib
import re
import socket
import ssl
from collections.abc import AsyncIterator, Mapping, Sequence
from functools import lru_cache
from http.cookiejar import CookieJar, DefaultCookiePolicy

import aiohttp
import httpx
from httpx_aiohttp import AiohttpTransport

from kubekit.apimachinery.errors import Unreachable
from kubekit.apimachinery.keepalive import CLIENT_SECONDS, notice_lost_peer

Query = Mapping[str, str | int | list[str] | None]

# aiohttp puts this into its messages, where it tells a reader nothing.
_CONTEXT_REPR = re.compile(r" ssl:(<[^>]*>|\w+)")
_CONNECT_TIMEOUT = 5
_AS_SENT = "headers_as_sent"
# Shorter than a server's, so that we never send a request on a connection that it is closing.
_IDLE_TIMEOUT = 60


class HttpClient:
    """Never uses a proxy from the environment, never follows a redirect, and keeps no cookies."""

    def __init__(
        self,
        tls: ssl.SSLContext,
        server_name: str = "",
        transport: httpx.AsyncBaseTransport | None = None,
        headers: Sequence[tuple[str, str]] = (),
        proxy_url: str = "",
    ) -> None:
        """With a `transport` it opens no connections of its own. `headers` go with every request, and may repeat."""
        self.tls = tls
        self.server_name = server_name or None
        self._transport = transport
        self._headers = headers
        self._proxy_url = proxy_url
        self._pool: httpx.AsyncClient | None = None
        # By pool, the current one and those that it has replaced: the requests that are open.
        self._open: dict[httpx.AsyncClient, int] = {}

    async def use(self, tls: ssl.SSLContext) -> None:
        """Later requests go over new connections. Those under way finish on the old ones."""
        self.tls = tls
        old = self._pool
        if old and not self._transport:
            self._pool = None
            await self._close_if_spent(old)

    @contextlib.asynccontextmanager
    async def stream(
        self,
        method: str,
        url: str,
        *,
        query: Query | None = None,
        headers: Mapping[str, str] | None = None,
        body: bytes | AsyncIterator[bytes] | None = None,
        timeout: float | None = 30,
    ) -> AsyncIterator[httpx.Response]:
        """Yields a response whose body is still to be read. `timeout` bounds each wait for data.

        Raises Unreachable, also from inside the block.
        """
        if self._pool and self._pool.is_closed:
            raise Unreachable(f"{method} {url}: the client is closed")
        request = httpx.Request(
            method,
            _parsed(url),
            params={key: value for key, value in (query or {}).items() if value not in (None, "")} or None,
            headers=headers,
            content=body,
            extensions={
                "timeout": {"connect": _CONNECT_TIMEOUT, "read": timeout},
                "sni_hostname": self.server_name,
            },
        )
        if self._transport and self._headers:
            request.headers.update(httpx.Headers(self._headers, encoding="utf-8"))
        pool = self._current_pool()
        self._open[pool] = self._open.get(pool, 0) + 1
        try:
            if self._transport:  # the pool would add only cookies and redirects, and we want neither
                response = await self._transport.handle_async_request(request)
                response.request = request
            else:
                response = await pool.send(request, stream=True)
            response.headers = response.extensions.pop(_AS_SENT, response.headers)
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

    def _current_pool(self) -> httpx.AsyncClient:
        if self._pool is None:
            self._pool = httpx.AsyncClient(
                transport=self._transport or _connections(self.tls, self._headers, self._proxy_url),
                trust_env=False,
                event_hooks={"response": [_hide_redirect]},
                cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),
            )
        return self._pool

    async def _close_if_spent(self, pool: httpx.AsyncClient) -> None:
        if pool is not self._pool and not self._open[pool]:
            del self._open[pool]
            await pool.aclose()


@lru_cache(maxsize=8192)
def _parsed(url: str) -> httpx.URL:
    """Parsing is a tenth of a request's cost, and a program writes to the same paths again and again."""
    return httpx.URL(url)


async def _hide_redirect(response: httpx.Response) -> None:
    """httpx parses a redirect's target even if it will not follow it, and raises on one that is no URL."""
    if response.has_redirect_location:
        response.extensions[_AS_SENT] = response.headers
        response.headers = response.headers.copy()
        del response.headers["location"]


def _connections(
    tls: ssl.SSLContext, headers: Sequence[tuple[str, str]], proxy_url: str
) -> httpx.AsyncBaseTransport:
    async def add_headers(
        request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        """httpx would join those that repeat with commas, and a session would show its own to the proxy too."""
        request.headers.extend([(name, value) for name, value in headers if name not in request.headers])
        return await send(request)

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
        connector=connector,
        cookie_jar=aiohttp.DummyCookieJar(),
        middlewares=[add_headers, send_writes_once] if headers else [send_writes_once],
    )
    proxy = httpx.Proxy(proxy_url) if proxy_url else None
    return AiohttpTransport(verify=tls, trust_env=False, client=session, proxy=proxy)
