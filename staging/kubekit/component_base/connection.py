"""What an application may know about the connection that a request came on, and do with it.

ASGI keeps connections from applications, but Kubernetes needs three things of one: the client's
certificate, a way to cut it off, and the bare bytes after an upgrade. A request has its `Connection` in
`scope["state"]["connection"]`.

`HttpConnection` is the hook that provides it. It stands between the event loop and uvicorn's protocol, and
speaks to that only as the event loop would.
"""

import asyncio
import contextlib
import hashlib
import ssl
from typing import Any, Protocol

import httptools
from starlette.types import Scope
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

_MAX_HEAD_BYTES = 2**20
_HEAD_TOO_LONG = (
    b"HTTP/1.1 400 Bad Request\r\ncontent-type: text/plain\r\nconnection: close\r\n\r\n"
    b"The request's headers are longer than %d bytes." % _MAX_HEAD_BYTES
)


class Connection(Protocol):
    @property
    def certificate(self) -> dict[str, Any] | None:
        """The client's verified certificate, as `ssl` decodes it, and its fingerprint under `sha256`."""

    def verified_chain(self) -> list[bytes]:
        """That certificate and then those that vouch for it, in DER. Empty on a resumed TLS session."""

    def abort(self) -> None:
        """Cuts it off, so that the client cannot take a part of an answer for the whole."""


def connection_of(scope: Scope) -> Connection:
    connection: Connection = scope["state"]["connection"]
    return connection


class HttpConnection(asyncio.Protocol):
    """A `Connection` on a socket."""

    def __init__(self, all_open: set["HttpConnection"], **for_uvicorn: Any) -> None:
        self.certificate: dict[str, Any] | None = None
        self._all_open = all_open
        for_uvicorn["app_state"] = {"connection": self}
        self._http = HttpToolsProtocol(**for_uvicorn)
        self._head = _HeadMeter()

    def verified_chain(self) -> list[bytes]:
        session = self.transport.get_extra_info("ssl_object")
        chain = session._sslobj.get_verified_chain() or ()  # public only from Python 3.13
        return [ssl.PEM_cert_to_DER_cert(each.public_bytes()) for each in chain]

    def abort(self) -> None:
        self.transport.abort()

    def take_over(self) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        """Hands the connection to a request that upgrades it. To uvicorn the client has then gone."""
        self._all_open.discard(self)
        self._http.connection_lost(ConnectionResetError())  # with an error, or it would close the transport
        reader = asyncio.StreamReader()
        protocol = asyncio.StreamReaderProtocol(reader)
        self.transport.set_protocol(protocol)
        protocol.connection_made(self.transport)
        self.transport.resume_reading()
        return reader, asyncio.StreamWriter(self.transport, protocol, reader, asyncio.get_running_loop())

    def connection_made(self, transport: Any) -> None:
        self.transport: asyncio.Transport = transport
        self._all_open.add(self)
        if certificate := transport.get_extra_info("peercert"):
            encoded = transport.get_extra_info("ssl_object").getpeercert(binary_form=True)
            self.certificate = {**certificate, "sha256": hashlib.sha256(encoded).hexdigest()}
        self._http.connection_made(_JoiningTransport(transport))

    def data_received(self, data: bytes) -> None:
        self._head.feed(data)
        if self._head.size <= _MAX_HEAD_BYTES:
            self._http.data_received(data)
        elif not self.transport.is_closing():
            self.transport.write(_HEAD_TOO_LONG)
            self.transport.close()

    def connection_lost(self, exc: Exception | None) -> None:
        self._all_open.discard(self)
        self._http.connection_lost(None)

    def pause_writing(self) -> None:
        self._http.pause_writing()

    def resume_writing(self) -> None:
        self._http.resume_writing()


class _JoiningTransport(asyncio.Transport):
    """Sends an answer's head together with the start of its body, which halves the packets of a small answer.

    If no body follows in the same turn of the event loop, as in a watch, the head leaves by itself.
    """

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport = transport
        self._head = b""

    def write(self, data: bytes | bytearray | memoryview) -> None:
        if self._head:
            self._transport.write(self._head + data)
            self._head = b""
        elif data[:7] == b"HTTP/1.":
            self._head = bytes(data)
            asyncio.get_running_loop().call_soon(self._send_head)
        else:
            self._transport.write(data)

    def close(self) -> None:
        self._send_head()
        self._transport.close()

    def is_closing(self) -> bool:
        return self._transport.is_closing()

    def pause_reading(self) -> None:
        self._transport.pause_reading()

    def resume_reading(self) -> None:
        self._transport.resume_reading()

    def get_extra_info(self, name: str, default: Any = None) -> Any:
        return self._transport.get_extra_info(name, default)

    def _send_head(self) -> None:
        if self._head and not self._transport.is_closing():
            self._transport.write(self._head)
        self._head = b""


class _HeadMeter:
    """Counts the bytes of the request head that is being read. uvicorn would keep any amount."""

    def __init__(self) -> None:
        self.size = 0
        self._in_body = False
        self._parser = httptools.HttpRequestParser(self)

    def feed(self, data: bytes) -> None:
        if not self._in_body:
            self.size += len(data)
        with contextlib.suppress(
            httptools.HttpParserError, httptools.HttpParserUpgrade
        ):  # uvicorn's business
            self._parser.feed_data(data)

    def on_headers_complete(self) -> None:
        self.size = 0
        self._in_body = True

    def on_message_complete(self) -> None:
        self._in_body = False
