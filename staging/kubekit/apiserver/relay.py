"""Passes an HTTP request on to another server, and its answer back, streaming in both directions.

The `proxy` subresource and API aggregation both end here. Headers travel as they came, repeated ones
included, except for those that concern only one connection and those that say who the caller is.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import h11
from starlette.types import Receive, Scope, Send

from kubekit.apimachinery.tasks import run_until_first_ends
from kubekit.apiserver.html_links import unzipped, with_links_under
from kubekit.apiserver.request import Request
from kubekit.streaming.backend import Backend, Exchange, Header, decode_headers, encode_headers
from kubekit.streaming.pipes import splice
from kubekit.streaming.upgrades import accept_upgrade, upgrade_of
from kubekit.streaming.websocket import subprotocols_in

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
# By how their names begin. The other end could act as the caller with these, or would believe them.
_CREDENTIALS = ("authorization", "impersonate-", "x-remote-")
_WRITTEN_BY_US = frozenset(
    {
        "content-length",
        "expect",
        "host",
        "sec-websocket-protocol",
        "x-forwarded-for",
        "x-forwarded-proto",
        "x-forwarded-uri",
    }
)


@dataclass
class Relay:
    """An ASGI application."""

    request: Request
    backend: Backend
    # The part of the caller's path that stands for the other server's root.
    prefix: str
    # Headers of our own, such as who the caller is. They are sent as UTF-8.
    added: Sequence[Header] = ()
    # More of the caller's headers to leave out, by how their names begin.
    withheld: tuple[str, ...] = ()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if upgrade_of(self.request.headers):
            await self._upgrade(scope, send)
            return
        headers = [*self._outgoing_headers(), *self._framing(), ("connection", "close")]
        async with self.backend.request(self.request.method, headers) as exchange:
            await run_until_first_ends(_pass_on_body(receive, exchange), self._pass_back(exchange, send))

    def _outgoing_headers(self) -> list[Header]:
        scope = self.request.scope
        received = decode_headers(scope["headers"])
        kept = [
            (name, value)
            for name, value in _end_to_end(received)
            if name not in _WRITTEN_BY_US and not name.startswith(_CREDENTIALS + self.withheld)
        ]
        callers = [value for name, value in received if name == "x-forwarded-for"]
        if scope.get("client"):
            callers.append(scope["client"][0])
        forwarded = [
            ("x-forwarded-for", ", ".join(callers)),
            ("x-forwarded-proto", scope["scheme"]),
            ("x-forwarded-uri", scope["raw_path"].decode("latin-1")),
        ]
        added = decode_headers((name.encode(), value.encode()) for name, value in self.added)
        return kept + forwarded + added

    def _framing(self) -> list[Header]:
        """How the other server will know where the body ends: as we do."""
        if "transfer-encoding" in self.request.headers:
            return [("transfer-encoding", "chunked")]
        if length := self.request.headers.get("content-length"):
            return [("content-length", length)]
        return []

    async def _upgrade(self, scope: Scope, send: Send) -> None:
        headers = self._outgoing_headers()
        headers += [("connection", "Upgrade"), ("upgrade", self.request.headers["upgrade"])]
        if wanted := subprotocols_in(scope):
            headers.append(("sec-websocket-protocol", ", ".join(wanted)))
        async with (
            self.backend.upgrade(self.request.method, headers) as (far, answer),
            accept_upgrade(scope, send, _without("date", answer)) as near,
        ):
            await splice(near, far)

    async def _pass_back(self, exchange: Exchange, send: Send) -> None:
        code, received = await exchange.answer()
        headers = [
            (name, self._through_us(value) if name == "location" else value)
            for name, value in _without("date", _end_to_end(received))
        ]
        content = exchange.body()
        by_name = dict(received)
        if "transfer-encoding" in by_name:  # which outranks a length
            headers = _without("content-length", headers)
        encoding = by_name.get("content-encoding", "")
        if by_name.get("content-type", "").startswith("text/html") and encoding in ("", "gzip"):
            headers = _without("content-length", _without("content-encoding", headers))
            page = unzipped(content) if encoding else content
            content = with_links_under(self.prefix, self.backend.url.netloc.decode(), page)
        await send({"type": "http.response.start", "status": code, "headers": encode_headers(headers)})
        async for chunk in content:
            await send({"type": "http.response.body", "body": chunk, "more_body": True})
        await send({"type": "http.response.body", "body": b""})

    def _through_us(self, location: str) -> str:
        """Rewrites a redirect within the other server, so that the caller follows it through this one."""
        url = self.backend.url
        path = location.removeprefix(f"{url.scheme}://{url.netloc.decode()}")
        is_local = path.startswith("/") and not path.startswith("//")
        return self.prefix + path.removeprefix(self.prefix) if is_local else location


async def _pass_on_body(receive: Receive, exchange: Exchange) -> None:
    """Returns only when the caller has gone, or has its whole answer."""
    while (message := await receive())["type"] == "http.request":
        if piece := message.get("body"):
            await exchange.send(h11.Data(piece))
        if not message.get("more_body"):
            await exchange.send(h11.EndOfMessage())


def _end_to_end(headers: Sequence[Header]) -> list[Header]:
    """Without those that concern one connection only. The Connection header may name more of them."""
    named = {
        word.strip().lower() for name, value in headers if name == "connection" for word in value.split(",")
    }
    return [(name, value) for name, value in headers if name not in _HOP_BY_HOP and name not in named]


def _without(unwanted: str, headers: Iterable[Header]) -> list[Header]:
    return [(name, value) for name, value in headers if name != unwanted]
