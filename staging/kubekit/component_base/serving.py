"""Serving an ASGI application with uvicorn, as one task of a program."""

import asyncio
import contextlib
import hashlib
import socket
import ssl
from collections.abc import Callable, Iterator
from typing import Any

import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from kubekit.apimachinery.config_files import ConfigError
from kubekit.apimachinery.keepalive import SERVER_SECONDS, notice_lost_peer
from kubekit.apimachinery.klog import get_logger

log = get_logger(__name__)

_IDLE_SECONDS = 120
_DRAIN_SECONDS = 0.5
_MAX_HEAD_BYTES = 2**20
# uvloop takes one connection from a descriptor in each turn of the loop, and a busy server has few turns.
_ACCEPTS_PER_TURN = 16


class _Protocol(HttpToolsProtocol):
    """Tells the application about its connection, in `scope["state"]`.

    `transport` is the connection, and `peer_certificate` the verified client certificate or None.
    `take_over` hands the connection to a request that upgrades it.
    """

    # Of the request whose head is being read; None while a body is. uvicorn would keep any amount.
    _head_bytes: int | None = 0

    def data_received(self, data: bytes) -> None:
        if self._head_bytes is not None:
            self._head_bytes += len(data)
        super().data_received(data)
        if (self._head_bytes or 0) > _MAX_HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response(f"The request's headers are longer than {_MAX_HEAD_BYTES} bytes.")

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._head_bytes = 0
        super().on_message_complete()

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        certificate = transport.get_extra_info("peercert") or None
        if certificate:
            encoded = transport.get_extra_info("ssl_object").getpeercert(binary_form=True)
            certificate = {**certificate, "sha256": hashlib.sha256(encoded).hexdigest()}
        self.app_state = {**self.app_state, "transport": transport, "peer_certificate": certificate}
        self.app_state["take_over"] = self._take_over

    def connection_lost(self, exc: Exception | None) -> None:
        """A timer and a cycle would each keep the connection's TLS buffer of 256 KiB alive."""
        super().connection_lost(exc)
        self._unset_keepalive_if_required()
        if not self.cycle or self.cycle.response_complete:
            self.app_state, self.scope, self.cycle = {}, None, None  # type: ignore[assignment]

    def _take_over(self) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        """The application must still begin its response, with status 101. That is then all of it."""
        self.cycle.response_complete, self.cycle.chunked_encoding, self.cycle.keep_alive = True, False, True
        reader = asyncio.StreamReader()
        protocol = asyncio.StreamReaderProtocol(reader)
        self.connections.discard(self)
        self.flow.resume_reading()
        self.transport.set_protocol(protocol)
        protocol.connection_made(self.transport)
        return reader, asyncio.StreamWriter(self.transport, protocol, reader, self.loop)

    def _unsupported_upgrade_warning(self) -> None:
        """Upgrades reach the application as ordinary requests."""


class _Session(ssl.SSLObject):
    """Tells the log and the client why a certificate is refused. The event loop would just hang up."""

    _refusal: ssl.SSLError | None = None

    def do_handshake(self) -> None:
        if self._refusal:
            raise self._refusal
        try:
            super().do_handshake()
        except ssl.SSLCertVerificationError as error:
            log.warning("Refused a client certificate", reason=error.verify_message)
            self._refusal = error
            raise ssl.SSLWantReadError from None  # on which the loop sends the alert that is waiting


class _Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # signals are the program's business

    async def main_loop(self) -> None:
        while True:  # uvicorn's own loop wakes ten times a second
            await self.on_tick(0)
            await asyncio.sleep(1)


def listen(host: object, port: int, flag_name: str) -> socket.socket:
    """Binds at once, so that a busy port is an error at start. Raises ConfigError."""
    try:
        family = socket.AF_INET6 if ":" in str(host) else socket.AF_INET
        listener = socket.create_server((str(host), port), family=family, backlog=2048)
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (while")[0]
        raise ConfigError(f"cannot listen on {host}:{port}: {cause}; free it, or set {flag_name}") from None
    return notice_lost_peer(listener, SERVER_SECONDS)


async def serve(
    app: Any,
    listener: socket.socket,
    tls: ssl.SSLContext | None = None,
    end_streams: Callable[[], object] | None = None,
) -> None:
    """Serves until cancelled. Then `end_streams` is called, and open requests get a moment to finish."""
    if tls:
        tls.sslobject_class = _Session
    config = uvicorn.Config(
        app,
        http=_Protocol,
        ws="none",
        interface="asgi3",
        lifespan="off",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=_IDLE_SECONDS,
        ssl_context_factory=(lambda *_: tls) if tls else None,
    )
    server = _Server(config)
    log.info("Serving", address="{}:{}".format(*listener.getsockname()), tls=tls is not None)
    try:
        await server.serve([listener, *(listener.dup() for _ in range(_ACCEPTS_PER_TURN - 1))])
    finally:
        for accepting in getattr(server, "servers", ()):
            accepting.close()
        if end_streams:
            end_streams()
        if requests := set(server.server_state.tasks):
            await asyncio.wait(requests, timeout=_DRAIN_SECONDS)
        for connection in list(server.server_state.connections):
            connection.transport.abort()
