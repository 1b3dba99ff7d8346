"""An HTTP/1.1 client that does next to nothing, so that the server is what is measured."""

import asyncio
import contextlib
import ssl
from collections.abc import Callable, Iterable
from urllib.parse import urlsplit

import httptools
import orjson


def request(
    method: str,
    path: str,
    body: object = None,
    content_type: str = "application/json",
    accept: str = "application/json",
) -> bytes:
    data = b"" if body is None else orjson.dumps(body)
    head = f"{method} {path} HTTP/1.1\r\nhost: bench\r\nuser-agent: bench\r\naccept: {accept}\r\n"
    return f"{head}content-type: {content_type}\r\ncontent-length: {len(data)}\r\n\r\n".encode() + data


class Connection(asyncio.Protocol):
    """Counts the bytes and the lines of each answer, and keeps only its end."""

    def __init__(self) -> None:
        self._parser = httptools.HttpResponseParser(self)
        self.size = self.lines = 0
        self.on_lines: Callable[[], None] | None = None
        self.answering = asyncio.Event()
        self.last = b""
        self._whole: list[bytes] | None = None

    @classmethod
    async def open(cls, server: str, tls: ssl.SSLContext) -> "Connection":
        url = urlsplit(server)
        return (await asyncio.get_running_loop().create_connection(cls, url.hostname, url.port, ssl=tls))[1]

    def send(self, message: bytes) -> asyncio.Future[None]:
        """Fails unless the answer is a success."""
        self._answer = asyncio.get_running_loop().create_future()
        self.size = 0
        self._transport.write(message)
        return self._answer

    async def fetch(self, message: bytes) -> bytes:
        """The whole answer, also if it is a refusal."""
        self._whole = []
        with contextlib.suppress(RuntimeError):
            await self.send(message)
        answer = b"".join(self._whole)
        self._whole = None
        return answer

    def close(self) -> None:
        self._answer.cancel()
        self._transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = transport

    def connection_lost(self, error: Exception | None) -> None:
        if not self._answer.done():
            self._answer.set_exception(ConnectionError("the server closed the connection"))

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_headers_complete(self) -> None:
        self.answering.set()

    def on_body(self, chunk: bytes) -> None:
        self.size = self.size + len(chunk)
        self.last = self.last[-4096:] + chunk[-4096:]
        if self._whole is not None:
            self._whole.append(chunk)
        if self.on_lines:
            self.lines += chunk.count(b"\n")
            self.on_lines()

    def on_message_complete(self) -> None:
        if self._answer.cancelled():
            return
        if (code := self._parser.get_status_code()) < 300:
            self._answer.set_result(None)
        else:
            self._answer.set_exception(RuntimeError(f"{code}: {self.last[-400:]!r}"))


async def send_all(connections: list[Connection], messages: Iterable[bytes]) -> None:
    """Each connection takes the next message when it has its answer."""
    waiting = iter(messages)

    async def work(connection: Connection) -> None:
        for message in waiting:
            await connection.send(message)

    await asyncio.gather(*map(work, connections))
