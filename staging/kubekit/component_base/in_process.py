"""A transport that calls an application in the same process, with no socket between.

Each request runs as a task of its own, as it would in a server: it goes on when its client gives up, and a
watch streams its events as they come. (httpx's `ASGITransport` would wait for the end of the answer.)
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from typing import Any
from urllib.parse import unquote

import httpx
from starlette.types import ASGIApp, Message, Scope

from kubekit.apimachinery.klog import get_logger

log = get_logger(__name__)


class InProcessTransport(httpx.AsyncBaseTransport):
    """Any number of clients may share it. Like a port, it refuses them while nothing serves on it."""

    def __init__(self) -> None:
        self._app: ASGIApp | None = None
        self._requests: dict[asyncio.Task[None], None] = {}  # a set that keeps its order

    @contextlib.asynccontextmanager
    async def serving(self, app: ASGIApp) -> AsyncIterator[None]:
        """Sends requests to `app` for as long as the block lasts, and then cuts off those that are open."""
        self._app = app
        try:
            yield
        finally:
            self._app = None
            for task in self._requests:
                task.cancel()
            await asyncio.gather(*self._requests, return_exceptions=True)

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        body = await request.aread()
        if self._app is None:
            raise httpx.ConnectError("nothing is serving")
        exchange = _Exchange(body, request.extensions.get("timeout", {}).get("read"))
        task = asyncio.create_task(_answer(self._app, _scope_of(request, exchange), exchange))
        self._requests[task] = None
        task.add_done_callback(self._requests.pop)
        task.add_done_callback(lambda _: exchange.abort())
        try:
            head = await exchange.next_message()
        except BaseException:
            exchange.abort()
            raise
        return httpx.Response(head["status"], headers=head["headers"], stream=exchange)


class _Exchange(httpx.AsyncByteStream):
    """One request and its answer. The application sees a `Connection` in it, and the client a body."""

    certificate: dict[str, Any] | None = None

    def __init__(self, body: bytes, read_timeout: float | None) -> None:
        self._request: Message | None = {"type": "http.request", "body": body}
        self._read_timeout = read_timeout
        self._unread: asyncio.Queue[Message | None] = asyncio.Queue()  # None is the end
        self._has_room = asyncio.Event()
        self._closed = asyncio.Event()

    def verified_chain(self) -> list[bytes]:
        return []

    def abort(self) -> None:
        self._closed.set()
        self._has_room.set()
        self._unread.put_nowait(None)

    async def receive(self) -> Message:
        if request := self._request:
            self._request = None
            return request
        await self._closed.wait()
        return {"type": "http.disconnect"}

    async def send(self, message: Message) -> None:
        """Waits for a client that has stopped reading, as a full socket makes a server wait."""
        while self._unread.qsize() > 1 and not self._closed.is_set():
            self._has_room.clear()
            await self._has_room.wait()
        if not self._closed.is_set():
            self._unread.put_nowait(message)

    async def next_message(self) -> Message:
        try:
            async with asyncio.timeout(self._read_timeout):
                message = await self._unread.get()
        except TimeoutError:
            raise httpx.ReadTimeout("the server did not answer in time") from None
        self._has_room.set()
        if message is None:
            raise httpx.ReadError("the server cut the connection")
        return message

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while True:
            message = await self.next_message()
            yield bytes(message.get("body", b""))
            if not message.get("more_body"):
                return

    async def aclose(self) -> None:
        self.abort()


async def _answer(app: ASGIApp, scope: Scope, exchange: _Exchange) -> None:
    try:
        await app(scope, exchange.receive, exchange.send)
    except Exception as error:
        log.error("A request failed", error, trace=True, path=scope["path"])


def _scope_of(request: httpx.Request, exchange: _Exchange) -> Scope:
    raw_path, _, query = request.url.raw_path.partition(b"?")
    return {
        "type": "http",
        "http_version": "1.1",
        "method": request.method,
        "scheme": request.url.scheme,
        "path": unquote(raw_path.decode()),
        "raw_path": raw_path,
        "query_string": query,
        "headers": [(name.lower(), value) for name, value in request.headers.raw],
        "client": ("127.0.0.1", 0),
        "state": {"connection": exchange},
    }
