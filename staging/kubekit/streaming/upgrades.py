"""HTTP/1.1's switch to another protocol, as the server and as the client."""

import asyncio
import contextlib
import ssl
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping
from dataclasses import dataclass

import httptools
import httpx
from starlette.types import Scope, Send

from kubekit.apimachinery.errors import ServiceUnavailable
from kubekit.apimachinery.keepalive import SERVER_SECONDS, notice_lost_peer
from kubekit.client.rest import failure_of
from kubekit.streaming.pipes import SocketPipe

_DIAL_SECONDS = 30
_LONGEST_REFUSAL = 64 * 1024
Headers = Iterable[tuple[str, str]]


def upgrade_of(headers: Mapping[str, str]) -> str:
    """The protocol that a request asks for, in lower case, or ""."""
    return headers.get("upgrade", "").lower() if "upgrade" in headers.get("connection", "").lower() else ""


def offered(scope: Scope, header: str) -> list[str]:
    """The values of a header that may be repeated, or be a list."""
    lines = (value.decode("latin-1") for name, value in scope["headers"] if name == header.encode())
    return [item.strip() for line in lines for item in line.split(",")]


@contextlib.asynccontextmanager
async def accept_upgrade(scope: Scope, send: Send, headers: Headers) -> AsyncIterator[SocketPipe]:
    """Answers 101, and yields the connection itself. Needs kubekit.component_base.serving."""
    pipe = SocketPipe(*scope["state"]["take_over"]())
    with contextlib.closing(pipe):
        raw = [(name.encode("latin-1"), value.encode("latin-1")) for name, value in headers]
        await send({"type": "http.response.start", "status": 101, "headers": raw})
        yield pipe


@dataclass(frozen=True)
class Backend:
    url: httpx.URL
    tls: ssl.SSLContext | None = None
    # What its certificate must be for, if not the URL's host.
    server_name: str | None = None

    @contextlib.asynccontextmanager
    async def upgrade(
        self, method: str, headers: Headers
    ) -> AsyncIterator[tuple[SocketPipe, list[tuple[str, str]]]]:
        """Yields the connection and the answer's headers. Raises a StatusError, the backend's own if it refuses."""
        url, answer = self.url, _Answer()
        lines = [f"{method} {url.raw_path.decode()} HTTP/1.1", f"host: {url.netloc.decode()}"]
        lines += [f"{name}: {value}" for name, value in headers]
        tls = self.tls if url.scheme == "https" else None
        with contextlib.ExitStack() as opened:
            with _as_unavailable(url):
                async with asyncio.timeout(_DIAL_SECONDS):
                    reader, writer = await asyncio.open_connection(
                        url.host, url.port or (443 if tls else 80), ssl=tls, server_hostname=self.server_name
                    )
                    pipe = SocketPipe(reader, writer)
                    opened.callback(pipe.close)
                    notice_lost_peer(writer.get_extra_info("socket"), SERVER_SECONDS)
                    await pipe.send("\r\n".join([*lines, "", ""]).encode())
                    code = await answer.read(pipe)
            if code != 101:
                raise failure_of(code if code >= 400 else 502, answer.body, dict(answer.headers))
            yield pipe, answer.headers


@contextlib.contextmanager
def _as_unavailable(url: httpx.URL) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, asyncio.LimitOverrunError, httptools.HttpParserError) as error:
        raise ServiceUnavailable(
            f"error dialing backend {url.netloc.decode()}: {str(error) or 'timeout'}"
        ) from None


class _Answer:
    def __init__(self) -> None:
        self.headers: list[tuple[str, str]] = []
        self.body, self.complete = b"", False

    async def read(self, pipe: SocketPipe) -> int:
        parser = httptools.HttpResponseParser(self)
        with contextlib.suppress(httptools.HttpParserUpgrade):
            parser.feed_data(await pipe.reader.readuntil(b"\r\n\r\n"))
        code: int = parser.get_status_code()
        while (
            code != 101
            and not self.complete
            and len(self.body) < _LONGEST_REFUSAL
            and (data := await pipe.receive())
        ):
            parser.feed_data(data)
        return code

    def on_header(self, name: bytes, value: bytes) -> None:
        self.headers.append((name.decode("latin-1").lower(), value.decode("latin-1")))

    def on_body(self, body: bytes) -> None:
        self.body += body

    def on_message_complete(self) -> None:
        self.complete = True
