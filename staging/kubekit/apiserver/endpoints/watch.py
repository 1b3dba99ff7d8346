"""A watch: the request on which all of Kubernetes turns.

A client lists a resource, notes the list's `resourceVersion`, and then asks for every change after that. The answer
does not end: it is one JSON event a line, ADDED, MODIFIED or DELETED, in order and without gaps. A client that
loses its connection asks again from the last version that it saw. If the server no longer remembers that far
back, it says "410 Gone", and the client lists anew.

A BOOKMARK is an event with only a version. It lets a client whose objects seldom change resume from a recent one.

The client's side is `kubekit.client.informer`. Upstream's twin is `WatchServer`.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from functools import partial

import orjson
from starlette.types import ASGIApp, Receive, Scope, Send

from kubekit.apimachinery import chance, clock
from kubekit.apimachinery.errors import BadRequest, Forbidden, StatusError
from kubekit.apimachinery.objects import Object
from kubekit.apimachinery.tasks import background
from kubekit.apiserver.endpoints.list_options import filter_of, version_of
from kubekit.apiserver.endpoints.rendering import BATCH_BYTES, in_batches, render_each
from kubekit.apiserver.negotiation import accepted_by
from kubekit.apiserver.registry.api import Api
from kubekit.apiserver.registry.kind import Kind
from kubekit.apiserver.registry.late_selection import selected_events
from kubekit.apiserver.registry.reads import wait_for_version
from kubekit.apiserver.request import Request
from kubekit.apiserver.storage.entry import Entry
from kubekit.apiserver.storage.watcher import Watcher
from kubekit.component_base.connection import connection_of
from kubekit.streaming.upgrades import upgrade_of
from kubekit.streaming.websocket import accept_websocket, subprotocols_in

_BOOKMARK_SECONDS = 60
_DEFAULT_SECONDS = 1800
_FEW_EVENTS = 256
_CROWD = 16
_PAUSE_PER_WATCHER = 0.0005
_LONGEST_PAUSE = 0.1
_OPENINGS = {name: b'{"type":"%s","object":' % name.encode() for name in ("ADDED", "MODIFIED", "DELETED")}
_CLOSING = b"}\n"
_HEADERS = [(b"content-type", b"application/json"), (b"cache-control", b"no-cache, private")]


async def watch(api: Api, kind: Kind, request: Request) -> ASGIApp:
    """Returns the stream, once the cache is recent enough to begin it."""
    over_websocket = upgrade_of(request.headers) == "websocket"
    stream = _WebSocketWatch(api, kind, request) if over_websocket else _WatchStream(api, kind, request)
    if stream.sends_state or not stream.version:
        version = await api.cache.latest_version() if stream.version is None else stream.version
        await wait_for_version(api.cache, version)
    return stream


class _WatchStream:
    def __init__(self, api: Api, kind: Kind, request: Request) -> None:
        self.cache = api.cache
        self.kind = kind
        self.request = request
        _, self.form, self.form_version = accepted_by(request)
        self.wanted = filter_of(request, kind)
        self.version = version_of(request)
        self.marks_end_of_state = request.switch("sendInitialEvents")
        self.sends_state = (
            self.marks_end_of_state if "sendInitialEvents" in request.query else not self.version
        )
        self.bookmarks = request.switch("allowWatchBookmarks")
        # Spread out, so that the watches of clients that started together do not end together.
        self.seconds = request.number("timeoutSeconds") or _DEFAULT_SECONDS * (1 + chance.source().random())

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self.send = send
        await send({"type": "http.response.start", "status": 200, "headers": _HEADERS})
        await self._serve(scope, partial(_until_disconnect, receive))
        await send({"type": "http.response.body", "body": b""})

    async def _serve(self, scope: Scope, until_client_leaves: Callable[[], Awaitable[None]]) -> None:
        """The answer has begun, so from here on a failure is an event too."""
        try:
            await self._stream(scope, until_client_leaves)
        except StatusError as error:
            await self._write(orjson.dumps({"type": "ERROR", "object": error.status()}) + b"\n")

    async def _stream(self, scope: Scope, until_client_leaves: Callable[[], Awaitable[None]]) -> None:
        """Sends the present state or the missed events, as was asked, and then each new event."""
        collection = self.cache.collection(self.kind.collection)
        start = self.version if self.version and not self.sends_state else self.cache.version
        watcher = collection.watch(self.wanted, start)
        # A client that does not read has us waiting in `send`; only closing its connection ends that.
        watcher.on_overflow = connection_of(scope).abort
        try:
            # Before any other await, so that it is the state at `start`.
            state = await collection.select_aside(self.wanted) if self.sends_state else []
            async with background(_close_after(until_client_leaves, watcher)):
                await self._send_events([("ADDED", entry) for entry in state])
                state.clear()
                await self._send_events(await collection.missed_by(watcher))
                if self.marks_end_of_state:
                    await self._send_bookmark(start, {"annotations": {"k8s.io/initial-events-end": "true"}})
                await self._follow(watcher)
        finally:
            collection.unwatch(watcher)

    async def _follow(self, watcher: Watcher) -> None:
        """Sends events as they come, and a bookmark now and then, until the watch's time is up."""
        deadline = clock.monotonic() + self.seconds
        ending = False
        while not ending:
            bookmark_due = asyncio.Event()
            pause = min(_BOOKMARK_SECONDS, deadline - clock.monotonic())
            ending = pause < _BOOKMARK_SECONDS
            timer = clock.call_later(pause, partial(_set_all, bookmark_due, watcher.wake))
            try:
                while not bookmark_due.is_set() and not watcher.closed:
                    await clock.wait(watcher.wake, None)
                    await self._send_events(watcher.take())
                    await _let_events_gather(watcher)
            finally:
                timer.cancel()
            # Taken together, so that the bookmark promises no event that has not been sent.
            version = self.cache.version
            complete = not watcher.closed
            events = watcher.take()
            await self._send_events(events)
            if not complete:
                return
            if self.bookmarks and version >= watcher.after:
                await self._send_bookmark(version, {})

    async def _send_events(self, events: Sequence[tuple[str, Entry]]) -> None:
        if len(events) <= _FEW_EVENTS and not self.form and not self.kind.strategy.conversion:
            # The usual case, which must be cheap: it happens once for each change and each watcher.
            pieces: list[bytes] = []
            for event_type, entry in events:
                pieces += _OPENINGS[event_type], entry.data, _CLOSING
            if pieces and sum(map(len, pieces)) <= BATCH_BYTES:
                await self._write(b"".join(pieces))
                return
        if not events:
            return
        if self.wanted.late_fields:
            events = await selected_events(self.kind, self.wanted, events)
        types = (event_type for event_type, _ in events)
        async for entries in in_batches([entry for _, entry in events]):
            rendered = await render_each(self.request, self.kind, entries)
            await self._write(b"".join([_OPENINGS[next(types)] + data + _CLOSING for data in rendered]))

    async def _send_bookmark(self, version: int, metadata: Object) -> None:
        resource = self.kind.resource
        kind, api_version = (
            (self.form, self.form_version) if self.form else (resource.kind, resource.api_version)
        )
        obj = {
            "kind": kind,
            "apiVersion": api_version,
            "metadata": {"resourceVersion": str(version), **metadata},
        }
        await self._write(orjson.dumps({"type": "BOOKMARK", "object": obj}) + b"\n")

    async def _write(self, lines: bytes) -> None:
        await self.send({"type": "http.response.body", "body": lines, "more_body": True})


class _WebSocketWatch(_WatchStream):
    """The same events, each as a text message. A browser has few HTTP connections to spare, but many of these."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if "origin" not in self.request.headers:
            raise Forbidden("a watch over a WebSocket needs an Origin header")
        # No subprotocol means anything here. A browser must name one, to be able to send its token as another.
        protocols = subprotocols_in(scope) or [""]
        if len(protocols) > 1:
            raise BadRequest("a watch over a WebSocket takes at most one subprotocol")
        async with accept_websocket(scope, send, protocols[0], text=True) as socket:
            self.socket = socket
            await self._serve(scope, socket.until_closed)

    async def _write(self, lines: bytes) -> None:
        for line in lines.splitlines(keepends=True):
            await self.socket.send(line)


async def _let_events_gather(watcher: Watcher) -> None:
    """Sending twenty events costs little more than sending one. So in a crowd of watchers, each sends less often."""
    crowd = len(watcher.audience)
    if crowd >= _CROWD:
        await asyncio.sleep(min(crowd * _PAUSE_PER_WATCHER, _LONGEST_PAUSE))


def _set_all(*events: asyncio.Event) -> None:
    for event in events:
        event.set()


async def _until_disconnect(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass


async def _close_after(until_client_leaves: Callable[[], Awaitable[None]], watcher: Watcher) -> None:
    await until_client_leaves()
    watcher.close()
