"""Exec, attach and port-forward, from a client that speaks any of their protocols to a backend that speaks SPDY.

The API server uses this toward the kubelet, and the kubelet toward the runtime. SPDY passes through
untouched, also when it comes tunnelled in a WebSocket. WebSocket channels, in which the first byte
of a message says where it belongs, are each turned into a SPDY stream.
"""

import base64
import contextlib
import json
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from starlette.types import Receive, Scope, Send

from kubekit.apimachinery.errors import BadRequest
from kubekit.apimachinery.tasks import run_all, run_until_first_ends
from kubekit.streaming.backend import Backend
from kubekit.streaming.pipes import SocketPipe, splice
from kubekit.streaming.spdy import SpdyClient, Stream
from kubekit.streaming.upgrades import accept_upgrade, offered, upgrade_of
from kubekit.streaming.websocket import WebSocket, accept_websocket, choose_subprotocol

_STDIN = 0
_STDOUT = 1
_STDERR = 2
_STATUS = 3
_RESIZE = 4
_CLOSE = 255
_V4 = "v4.channel.k8s.io"
_V5 = "v5.channel.k8s.io"
# These report a failure as plain text, and success not at all.
_BEFORE_V4 = ("", "channel.k8s.io", "base64.channel.k8s.io")
_CHANNEL_PROTOCOLS = (*_BEFORE_V4, _V4, "v4.base64.channel.k8s.io", _V5)
_PORT_FORWARD = "portforward.k8s.io"
_TUNNEL = f"SPDY/3.1+{_PORT_FORWARD}"
_VERSION_HEADER = "x-stream-protocol-version"


def require_upgrade(headers: Mapping[str, str]) -> None:
    if upgrade_of(headers) not in ("websocket", "spdy/3.1"):
        raise BadRequest("Upgrade request required")


@dataclass(frozen=True)
class Wiring:
    """Which of a process's streams the client wants."""

    stdin: bool
    stdout: bool
    stderr: bool
    tty: bool

    @staticmethod
    def of(stdin: bool, stdout: bool, stderr: bool, tty: bool) -> "Wiring":
        wiring = Wiring(stdin, stdout, stderr and not tty, tty)  # a terminal has one output
        if not (wiring.stdin or wiring.stdout or wiring.stderr):
            raise BadRequest("you must specify at least 1 of stdin, stdout, stderr")
        return wiring


def parse_ports(lists: Sequence[str]) -> list[int]:
    texts = [text for joined in lists for text in joined.split(",")]
    if bad := [
        text for text in texts if not (text.isascii() and text.isdigit() and 0 < int(text[:6]) < 65536)
    ]:
        raise BadRequest(f"{bad[0][:20]!r} is not a port number")
    return list(map(int, texts))


@dataclass
class RemoteCommand:
    """An ASGI application for exec and attach."""

    backend: Backend
    wiring: Wiring

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not _is_websocket(scope):
            await _pass_through(self.backend, scope, send)
            return
        protocol = choose_subprotocol(scope, _CHANNEL_PROTOCOLS)
        async with _dial(self.backend, [_V4]) as (pipe, _), accept_websocket(scope, send, protocol) as socket:
            spdy = SpdyClient(pipe)
            await run_until_first_ends(spdy.run(), self._translate(_Channels(socket, protocol), spdy))

    async def _translate(self, channels: "_Channels", spdy: SpdyClient) -> None:
        wiring = self.wiring
        # An empty first message tells the client that all is set up.
        await channels.send(_STDOUT if wiring.stdout else _STDERR if wiring.stderr else _STATUS, b"")
        outputs = [await spdy.open({"streamtype": "error"}, channels.send_status)]
        for name, wanted, number in ("stdout", wiring.stdout, _STDOUT), ("stderr", wiring.stderr, _STDERR):
            if wanted:
                outputs.append(await spdy.open({"streamtype": name}, partial(channels.send, number)))
        inputs = {
            number: await spdy.open({"streamtype": name})
            for name, wanted, number in (("stdin", wiring.stdin, _STDIN), ("resize", wiring.tty, _RESIZE))
            if wanted
        }
        await run_until_first_ends(
            channels.feed(inputs), run_all(*(stream.ended.wait() for stream in outputs))
        )


@dataclass
class PortForward:
    """An ASGI application. `ports` counts only for WebSocket channels; over SPDY each stream names its own."""

    backend: Backend
    ports: Sequence[int]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not _is_websocket(scope):
            await _pass_through(self.backend, scope, send)
            return
        protocol = choose_subprotocol(scope, (_TUNNEL, "", _V4, "v4.base64.channel.k8s.io"))
        if protocol != _TUNNEL and not 0 < len(self.ports) < _CLOSE // 2:
            raise BadRequest("the ports to forward are required, and at most 126")
        async with (
            _dial(self.backend, [_PORT_FORWARD]) as (pipe, _),
            accept_websocket(scope, send, protocol) as socket,
        ):
            if protocol == _TUNNEL:
                await splice(socket, pipe)
            else:
                spdy = SpdyClient(pipe)
                await run_until_first_ends(spdy.run(), self._translate(_Channels(socket, protocol), spdy))

    async def _translate(self, channels: "_Channels", spdy: SpdyClient) -> None:
        """Each port has a channel for data and one for errors, which both begin with its number."""
        inputs = {}
        streams = []
        for index, port in enumerate(self.ports):
            for number in 2 * index, 2 * index + 1:
                await channels.send(number, port.to_bytes(2, "little"))
        for index, port in enumerate(self.ports):
            headers = {"port": str(port), "requestid": str(index)}
            errors = await spdy.open(
                {"streamtype": "error", **headers}, partial(channels.send, 2 * index + 1)
            )
            await errors.finish()
            inputs[2 * index] = await spdy.open(
                {"streamtype": "data", **headers}, partial(channels.send, 2 * index)
            )
            streams += [errors, inputs[2 * index]]
        await run_until_first_ends(
            channels.feed(inputs), run_all(*(stream.ended.wait() for stream in streams))
        )


class _Channels:
    def __init__(self, socket: WebSocket, protocol: str) -> None:
        self._socket = socket
        self._protocol = protocol
        self._base64 = "base64" in protocol

    async def send(self, number: int, data: bytes) -> None:
        await self._socket.send(
            bytes([number + ord("0")]) + base64.b64encode(data) if self._base64 else bytes([number]) + data
        )

    async def send_status(self, status: bytes) -> None:
        if self._protocol in _BEFORE_V4:
            with contextlib.suppress(ValueError):
                status = json.loads(status).get("message", "").encode()
        if status:
            await self.send(_STATUS, status)

    async def feed(self, streams: Mapping[int, Stream]) -> None:
        """Until the client leaves, or sends what is not a message of its protocol."""
        with contextlib.suppress(ValueError):
            while message := await self._socket.receive():
                number, data = (
                    (message[0] - ord("0"), base64.b64decode(message[1:]))
                    if self._base64
                    else (message[0], message[1:])
                )
                if number in streams:
                    await streams[number].send(data)
                elif number == _CLOSE and self._protocol == _V5 and len(data) == 1 and data[0] in streams:
                    await streams[data[0]].finish()


def _is_websocket(scope: Scope) -> bool:
    return [name.lower() for name in offered(scope, "upgrade")] == ["websocket"]


@contextlib.asynccontextmanager
async def _dial(
    backend: Backend, versions: Sequence[str]
) -> AsyncIterator[tuple[SocketPipe, list[tuple[str, str]]]]:
    headers = [("connection", "Upgrade"), ("upgrade", "SPDY/3.1"), ("content-length", "0")]
    async with backend.upgrade("POST", headers + [(_VERSION_HEADER, version) for version in versions]) as (
        pipe,
        answer,
    ):
        yield (
            pipe,
            [(name, value) for name, value in answer if name in ("connection", "upgrade", _VERSION_HEADER)],
        )


async def _pass_through(backend: Backend, scope: Scope, send: Send) -> None:
    async with (
        _dial(backend, offered(scope, _VERSION_HEADER)) as (far, headers),
        accept_upgrade(scope, send, headers) as near,
    ):
        await splice(near, far)
