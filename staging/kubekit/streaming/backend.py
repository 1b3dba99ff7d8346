"""One HTTP/1.1 request to a server that we stand in front of, on a connection of its own.

A proxy needs three things that no HTTP client offers together: headers that stay the bytes that they
were, an answer that streams while the request still does, and the bare connection after an upgrade.
So this speaks HTTP with h11, which parses and frames, and changes nothing.

Header names and values are text here, with one character for each byte (Latin-1).
"""

import asyncio
import contextlib
import ssl
from collections.abc import AsyncIterator, Iterable, Iterator
from dataclasses import dataclass

import h11
import httpx

from kubekit.apimachinery.errors import ServiceUnavailable
from kubekit.apimachinery.keepalive import SERVER_SECONDS, notice_lost_peer
from kubekit.client.rest import failure_of
from kubekit.streaming.pipes import SocketPipe

Header = tuple[str, str]

_DIAL_SECONDS = 5
_UPGRADE_SECONDS = 30
_LONGEST_HEAD = 2**20
_LONGEST_REFUSAL = 64 * 1024
_CHUNK = 64 * 1024


def encode_headers(headers: Iterable[Header]) -> list[tuple[bytes, bytes]]:
    return [(name.encode("latin-1"), value.encode("latin-1")) for name, value in headers]


def decode_headers(headers: Iterable[tuple[bytes, bytes]]) -> list[Header]:
    return [(name.decode("latin-1"), value.decode("latin-1")) for name, value in headers]


class Exchange:
    """A request whose head has been sent. Sending its body and reading the answer may overlap."""

    def __init__(self, pipe: SocketPipe, peer: str) -> None:
        self.pipe = pipe
        self._peer = peer
        self._http = h11.Connection(h11.CLIENT, max_incomplete_event_size=_LONGEST_HEAD)

    async def send(self, event: h11.Request | h11.Data | h11.EndOfMessage) -> None:
        with _as_unavailable(self._peer):
            await self.pipe.send(self._http.send(event) or b"")

    async def answer(self) -> tuple[int, list[Header]]:
        """The status code and the headers, with their names in lower case."""
        with _as_unavailable(self._peer):
            while True:
                event = self._http.next_event()
                if event is h11.NEED_DATA:
                    # Line by line, so that whatever follows an upgrade is left in the pipe.
                    self._http.receive_data(await self.pipe.reader.readline())
                elif not isinstance(event, h11.Response | h11.InformationalResponse):
                    raise EOFError("the connection closed before an answer came")
                elif event.status_code >= 200 or event.status_code == 101:
                    return event.status_code, decode_headers(event.headers)

    async def body(self) -> AsyncIterator[bytes]:
        """The answer's body, piece by piece as it arrives."""
        with _as_unavailable(self._peer):
            while True:
                event = self._http.next_event()
                if event is h11.NEED_DATA:
                    self._http.receive_data(await self.pipe.reader.read(_CHUNK))
                elif isinstance(event, h11.Data):
                    yield bytes(event.data)
                else:
                    return


@dataclass(frozen=True)
class Backend:
    """Every failure to reach it is raised as ServiceUnavailable."""

    url: httpx.URL
    tls: ssl.SSLContext | None = None
    # What its certificate must be for, if not the URL's host.
    server_name: str | None = None

    @contextlib.asynccontextmanager
    async def request(self, method: str, headers: Iterable[Header]) -> AsyncIterator[Exchange]:
        """Connects, and sends the request's head. The connection closes with the block."""
        peer = self.url.netloc.decode()
        with _as_unavailable(peer):
            all_headers = encode_headers([("host", peer), *headers])
            head = h11.Request(method=method, target=self.url.raw_path, headers=all_headers)
            pipe = await self._connect()
        with contextlib.closing(pipe):
            exchange = Exchange(pipe, peer)
            await exchange.send(head)
            yield exchange

    @contextlib.asynccontextmanager
    async def upgrade(
        self, method: str, headers: Iterable[Header]
    ) -> AsyncIterator[tuple[SocketPipe, list[Header]]]:
        """Yields the bare connection and the answer's headers. Raises the backend's own refusal, if any."""
        async with self.request(method, headers) as exchange:
            with _as_unavailable(self.url.netloc.decode()):
                async with asyncio.timeout(_UPGRADE_SECONDS):
                    await exchange.send(h11.EndOfMessage())
                    code, answer_headers = await exchange.answer()
                    if code != 101:
                        refusal = await _start_of(exchange.body())
                        raise failure_of(code if code >= 400 else 502, refusal, dict(answer_headers))
            yield exchange.pipe, answer_headers

    async def _connect(self) -> SocketPipe:
        tls = self.tls if self.url.scheme == "https" else None
        port = self.url.port or (443 if tls else 80)
        async with asyncio.timeout(_DIAL_SECONDS):
            reader, writer = await asyncio.open_connection(
                self.url.host, port, ssl=tls, server_hostname=self.server_name
            )
        notice_lost_peer(writer.get_extra_info("socket"), SERVER_SECONDS)
        return SocketPipe(reader, writer)


async def _start_of(body: AsyncIterator[bytes]) -> bytes:
    start = b""
    while len(start) < _LONGEST_REFUSAL and (piece := await anext(body, b"")):
        start += piece
    return start


@contextlib.contextmanager
def _as_unavailable(peer: str) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, ValueError, h11.ProtocolError) as error:
        raise ServiceUnavailable(f"error trying to reach {peer}: {str(error) or 'timeout'}") from None
