"""The server's end of a WebSocket, on an upgraded connection."""

import asyncio
import contextlib
from collections import deque
from collections.abc import AsyncIterator

from starlette.types import Scope, Send
from websockets.frames import CloseCode, Frame, Opcode
from websockets.protocol import Protocol, Side, State
from websockets.utils import accept_key

from kubekit.apimachinery.errors import BadRequest
from kubekit.streaming.pipes import SocketPipe
from kubekit.streaming.upgrades import accept_upgrade, offered

MAX_MESSAGE_BYTES = 32 * 2**20
_GOODBYE_SECONDS = 1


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
                    while await self.receive():
                        pass

    async def _flush(self) -> None:
        if data := b"".join(self._protocol.data_to_send()):
            await self._pipe.send(data)


@contextlib.asynccontextmanager
async def accept_websocket(scope: Scope, send: Send, subprotocol: str) -> AsyncIterator[WebSocket]:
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
        socket = WebSocket(pipe, text="base64" in subprotocol)
        yield socket
        await socket.close()
