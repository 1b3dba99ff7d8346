"""Serving an ASGI application with uvicorn, as one task of a program."""

import asyncio
import contextlib
import functools
import logging
import socket
import ssl
from collections.abc import Callable, Iterator
from typing import Any

import uvicorn

from kubekit.apimachinery.config_files import ConfigError
from kubekit.apimachinery.keepalive import SERVER_SECONDS, notice_lost_peer
from kubekit.apimachinery.klog import get_logger
from kubekit.component_base.connection import HttpConnection

log = get_logger(__name__)

_IDLE_SECONDS = 120
_DRAIN_SECONDS = 0.5
# uvloop takes one connection from a descriptor in each turn of the loop, and a busy server has few turns.
_ACCEPTS_PER_TURN = 16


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


def _is_news(record: logging.LogRecord) -> bool:
    """uvicorn warns of each upgrade that it leaves to the application, and it leaves them all."""
    return not record.getMessage().startswith(("Unsupported upgrade", "No supported WebSocket"))


logging.getLogger("uvicorn.error").addFilter(_is_news)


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
    connections: set[HttpConnection] = set()
    protocol: Any = functools.partial(HttpConnection, connections)
    config = uvicorn.Config(
        app,
        http=protocol,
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
        if end_streams:
            end_streams()
        if server.started:
            with contextlib.suppress(TimeoutError):
                # Not `asyncio.timeout`, which Python 3.11.2 gets wrong in a task that has been cancelled.
                await asyncio.wait_for(server.shutdown(), _DRAIN_SECONDS)  # noqa: TID251
        for connection in list(connections):
            connection.abort()
