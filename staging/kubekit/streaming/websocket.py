"""The server's end of a WebSocket, on an upgraded connection."""

import asyncio
import base64
import contextlib
from collections import deque
from collections.abc import AsyncIterator, Sequence

from starlette.types import Scope, Send
from websockets.frames import CloseCode, Frame, Opcode
from websockets.protocol import Protocol, Side, State
from websockets.utils import accept_key

from kubekit.apimachinery.errors import BadRequest
from kubekit.apimachinery.tasks import run_until_first_ends
from kubekit.streaming.pipes import SocketPipe
from kubekit.streaming.upgrades import accept_upgrade, offered

MAX_MESSAGE_BYTES = 32 * 2**20
_GOODBYE_SECONDS = 1
# A browser has nowhere but among its subprotocols to put its token.
_TOKEN_AS_SUBPROTOCOL = "base64url.bearer."


class WebSocket:
    """A Pipe of whole messages. Empty ones are passed over."""

    def __init__(self, pipe: SocketPipe, *, text: bool) -> None:
        self._pipe = pipe
        self._text = text
        self._protocol = Protocol(Side.SERVER, max_size=MAX_MESSAGE_BYTES)
        self._messages: deque[bytes] = deque()
        self._unfinished = bytearray()

    async def receive(self) -> bytes:
        while not self._messages:
            if self._protocol.close_expected() and self._protocol.eof_sent:
                return b""
            data = await self._pipe.receive()
            if not data:
                return b""
            self._protocol.receive_data(data)
            for frame in self._protocol.events_received():
                if isinstance(frame, Frame) and frame.opcode in (Opcode.TEXT, Opcode.BINARY, Opcode.CONT):
                    self._unfinished += frame.data
                    if frame.fin and self._unfinished:
                        self._messages.append(bytes(self._unfinished))
                        self._unfinished.clear()
            await self._flush()  # answers to pings, and to a close
        return self._messages.popleft()

    async def until_closed(self) -> None:
        """For a stream that goes one way: answers the client's pings, and drops its messages."""
        while await self.receive():
            pass

    async def send(self, data: bytes) -> None:
        if self._protocol.state is State.OPEN:
            (self._protocol.send_text if self._text else self._protocol.send_binary)(data)
            await self._flush()

    async def close(self) -> None:
        """Waits a moment for the client's own close, since a reset could make it lose our last words."""
        if self._protocol.state is State.OPEN:
            self._protocol.send_close(CloseCode.NORMAL_CLOSURE)
            await self._flush()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_GOODBYE_SECONDS):
                    await self.until_closed()

    async def _flush(self) -> None:
        if data := b"".join(self._protocol.data_to_send()):
            await self._pipe.send(data)


def subprotocols_in(scope: Scope) -> list[str]:
    """Those that the client offers, without its token."""
    names = offered(scope, "sec-websocket-protocol")
    return [name for name in names if name and not name.startswith(_TOKEN_AS_SUBPROTOCOL)]


def choose_subprotocol(scope: Scope, supported: Sequence[str]) -> str:
    """The client's first that we have. A client that names none asks for ""."""
    for protocol in subprotocols_in(scope) or [""]:
        if protocol in supported:
            return protocol
    raise BadRequest(f"the WebSocket subprotocol must be one of {', '.join(filter(None, supported))}")


async def send_over_websocket(scope: Scope, send: Send, chunks: AsyncIterator[bytes]) -> None:
    """Bytes that go one way, such as a log, until they end or the client leaves."""
    protocol = choose_subprotocol(scope, ("", "binary.k8s.io", "base64.binary.k8s.io"))

    async def copy(socket: WebSocket) -> None:
        await socket.send(b"")  # tells the client that all is set up
        async for chunk in chunks:
            await socket.send(base64.b64encode(chunk) if "base64" in protocol else chunk)

    async with accept_websocket(scope, send, protocol) as socket:
        await run_until_first_ends(copy(socket), socket.until_closed())


@contextlib.asynccontextmanager
async def accept_websocket(
    scope: Scope, send: Send, subprotocol: str, *, text: bool = False
) -> AsyncIterator[WebSocket]:
    keys = offered(scope, "sec-websocket-key")
    if len(keys) != 1 or offered(scope, "sec-websocket-version") != ["13"]:
        raise BadRequest("not a WebSocket handshake of version 13")
    headers = {
        "upgrade": "websocket",
        "connection": "Upgrade",
        "sec-websocket-accept": accept_key(keys[0]),
        "sec-websocket-protocol": subprotocol,
    }
    async with accept_upgrade(scope, send, [header for header in headers.items() if header[1]]) as pipe:
        socket = WebSocket(pipe, text=text or "base64" in subprotocol)
        yield socket
        await socket.close()
