"""Passes an HTTP request on to another server, and its answer back, streaming in both directions."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Sequence
from dataclasses import dataclass

import httpx
from starlette.types import Receive, Scope, Send

from kubekit.apimachinery.errors import ServiceUnavailable, Unreachable
from kubekit.apimachinery.tasks import run_until_first_ends
from kubekit.apiserver.html_links import with_links_under
from kubekit.apiserver.request import Request
from kubekit.client.transport import Transport
from kubekit.streaming.pipes import splice
from kubekit.streaming.upgrades import Backend, accept_upgrade, offered, upgrade_of

_HOP_BY_HOP = frozenset(
    {
        "connection",
        "keep-alive",
        "proxy-authenticate",
        "proxy-authorization",
        "te",
        "trailer",
        "transfer-encoding",
        "upgrade",
    }
)
# What says who the caller is stays with us: the other end could act as the caller with it.
_NOT_PASSED_ON = ("authorization", "impersonate-", "x-remote-", "sec-websocket-protocol", "host", "expect")
_CHUNKS_IN_FLIGHT = 4


@dataclass
class Relay:
    """An ASGI application."""

    request: Request
    transport: Transport
    url: httpx.URL
    # The part of the caller's path that stands for the other server's root.
    prefix: str
    # Headers of our own, such as who the caller is.
    added: Sequence[tuple[str, str]] = ()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if upgrade_of(self.request.headers):
            await self._upgrade(scope, send)
            return
        chunks: asyncio.Queue[bytes | None] = asyncio.Queue(_CHUNKS_IN_FLIGHT)
        try:
            await run_until_first_ends(_read_until_gone(receive, chunks), self._exchange(chunks, send))
        except Unreachable as error:
            raise ServiceUnavailable(f"error trying to reach service: {error}") from None

    def outgoing_headers(self) -> dict[str, str]:
        sent = _end_to_end(self.request.headers.items())
        headers = {
            name: value for name, value in sent if not name.startswith(_NOT_PASSED_ON) and value.isascii()
        }
        scope = self.request.scope
        callers = [headers.get("x-forwarded-for"), (scope.get("client") or [""])[0]]
        return headers | {
            "x-forwarded-for": ", ".join(filter(None, callers)),
            "x-forwarded-proto": scope["scheme"],
            "x-forwarded-uri": scope["raw_path"].decode("ascii", "ignore"),
        }

    async def _upgrade(self, scope: Scope, send: Send) -> None:
        request = self.request
        headers = self.outgoing_headers() | {"connection": "Upgrade", "upgrade": request.headers["upgrade"]}
        for name in "sec-websocket-protocol", "x-stream-protocol-version":
            # A browser has nowhere but among its subprotocols to put its token.
            if values := [
                value for value in offered(scope, name) if not value.startswith("base64url.bearer.")
            ]:
                headers[name] = ", ".join(values)
        backend = Backend(self.url, self.transport.tls, self.transport.server_name)
        async with (
            backend.upgrade(request.method, [*headers.items(), *self.added]) as (far, answer),
            accept_upgrade(scope, send, [header for header in answer if header[0] != "date"]) as near,
        ):
            await splice(near, far)

    async def _exchange(self, chunks: asyncio.Queue[bytes | None], send: Send) -> None:
        request = self.request
        has_body = "transfer-encoding" in request.headers or request.headers.get("content-length", "0") != "0"
        async with self.transport.stream(
            request.method,
            str(self.url),
            headers=[*self.outgoing_headers().items(), *self.added],
            body=_drain(chunks) if has_body else None,
            timeout=None,
        ) as answer:
            raw = (
                (name.decode("latin-1").lower(), value.decode("latin-1"))
                for name, value in answer.headers.raw
            )
            headers = [
                (
                    name.encode("latin-1"),
                    (self._through_us(value) if name == "location" else value).encode("latin-1"),
                )
                for name, value in _end_to_end(raw)
                if name != "date"
            ]
            content = answer.aiter_raw()
            if (
                answer.headers.get("content-type", "").startswith("text/html")
                and "content-encoding" not in answer.headers
            ):
                headers = [(name, value) for name, value in headers if name != b"content-length"]
                content = with_links_under(self.prefix, content)
            await send({"type": "http.response.start", "status": answer.status_code, "headers": headers})
            async for chunk in content:
                await send({"type": "http.response.body", "body": chunk, "more_body": True})
            await send({"type": "http.response.body", "body": b""})

    def _through_us(self, location: str) -> str:
        path = location.removeprefix(f"{self.url.scheme}://{self.url.netloc.decode()}")
        is_local = path.startswith("/") and not path.startswith("//")
        return self.prefix + path.removeprefix(self.prefix) if is_local else location


def _end_to_end(headers: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
    pairs = list(headers)
    named = {
        word.strip().lower() for name, value in pairs if name == "connection" for word in value.split(",")
    }
    return [(name, value) for name, value in pairs if name not in _HOP_BY_HOP and name not in named]


async def _read_until_gone(receive: Receive, chunks: asyncio.Queue[bytes | None]) -> None:
    while (message := await receive())["type"] == "http.request":
        await chunks.put(message.get("body", b""))
        if not message.get("more_body"):
            await chunks.put(None)


async def _drain(chunks: asyncio.Queue[bytes | None]) -> AsyncIterator[bytes]:
    while (chunk := await chunks.get()) is not None:
        yield chunk
