"""HTTP/1.1's switch to another protocol, as the server. `backend.py` has the client's side."""

import contextlib
from collections.abc import AsyncIterator, Iterable, Mapping

import h11
from starlette.types import Scope, Send

from kubekit.component_base.connection import HttpConnection
from kubekit.streaming.backend import Header, encode_headers
from kubekit.streaming.pipes import SocketPipe


def upgrade_of(headers: Mapping[str, str]) -> str:
    """The protocol that a request asks for, in lower case, or ""."""
    return headers.get("upgrade", "").lower() if "upgrade" in headers.get("connection", "").lower() else ""


def offered(scope: Scope, header: str) -> list[str]:
    """The values of a header that may be repeated, or be a list."""
    lines = (value.decode("latin-1") for name, value in scope["headers"] if name == header.encode())
    return [item.strip() for line in lines for item in line.split(",")]


@contextlib.asynccontextmanager
async def accept_upgrade(scope: Scope, send: Send, headers: Iterable[Header]) -> AsyncIterator[SocketPipe]:
    """Answers 101, and yields the connection itself. Needs kubekit.component_base.serving."""
    connection: HttpConnection = scope["state"]["connection"]
    answer = h11.InformationalResponse(status_code=101, headers=encode_headers(headers))
    pipe = SocketPipe(*connection.take_over())
    with contextlib.closing(pipe):
        # For the audit log and the metrics. uvicorn has let go of the connection, and writes nothing.
        await send({"type": "http.response.start", "status": 101, "headers": []})
        lines = [b"%s: %s\r\n" % header for header in answer.headers.raw_items()]
        await pipe.send(b"HTTP/1.1 101 Switching Protocols\r\n%s\r\n" % b"".join(lines))
        yield pipe
