"""HTTP over pooled connections: the one place that knows httpx and its aiohttp transport."""

import contextlib
import re
import ssl
from collections.abc import AsyncIterator, Mapping, Sequence
from typing import Any

import aiohttp
import httpx
from httpx_aiohttp import AiohttpTransport

from kubekit.apimachinery.errors import Unreachable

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
        self._pool, self.tls = _pool_for(tls), tls
        self.server_name = server_name or None
        # By pool, the current one and those that it has replaced: the requests that are open.
        self._open = {self._pool: 0}

    async def use(self, tls: ssl.SSLContext) -> None:
        """Later requests go over new connections. Those under way finish on the old ones."""
        old, self._pool, self.tls = self._pool, _pool_for(tls), tls
        self._open[self._pool] = 0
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
        pool = self._pool
        self._open[pool] += 1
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

    async def _close_if_spent(self, pool: AiohttpTransport) -> None:
        if pool is not self._pool and not self._open[pool]:
            del self._open[pool]
            await pool.aclose()


def _pool_for(tls: ssl.SSLContext) -> AiohttpTransport:
    limits = httpx.Limits(max_connections=None, keepalive_expiry=_IDLE_TIMEOUT)
    return AiohttpTransport(verify=tls, limits=limits, trust_env=False)
