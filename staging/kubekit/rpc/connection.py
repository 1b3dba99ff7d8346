"""One gRPC connection to one server.

grpclib speaks the protocol. We put one thing below it: what is written during a turn of the event loop
leaves in one packet. A busy API server starts dozens of etcd calls in a turn, and etcd does a third of the
work if they arrive together.
"""

import asyncio
import ssl
from typing import Any

from grpclib.client import Channel
from grpclib.config import Configuration
from grpclib.encoding.base import CodecBase
from grpclib.protocol import H2Protocol

Server = tuple[str, int] | str  # a host and a port, or the path of a socket

# A stream has no deadline, so only pings notice that its server has fallen silent.
# etcd drops a client that pings more often than every 5 s.
_WITH_PINGS = Configuration(
    _keepalive_time=6,
    _keepalive_timeout=3,
    _http2_max_pings_without_data=0,
    _http2_min_sent_ping_interval_without_data=5,
)


class BytesCodec(CodecBase):
    """Messages pass as they are. The stubs that call us bring their own serializers."""

    __content_subtype__ = "proto"

    def encode(self, message: bytes, message_type: Any) -> bytes:
        return message

    def decode(self, data: bytes, message_type: Any) -> bytes:
        return data


class Connection(Channel):
    """Used until it is lost, and then replaced."""

    def __init__(self, server: Server, tls: ssl.SSLContext | None) -> None:
        if isinstance(server, str):
            # A local socket closes when its server dies, and containerd drops a client that pings.
            super().__init__(path=server, codec=BytesCodec())
        else:
            super().__init__(*server, ssl=tls, codec=BytesCodec(), config=_WITH_PINGS)

    async def open(self) -> None:
        """Returns once the server has spoken, which a frozen one does not. Raises OSError."""
        await self.__connect__()
        await self._wire.heard.wait()
        if self.is_lost:
            raise ConnectionError("the server closed the connection, or does not speak gRPC")

    @property
    def is_lost(self) -> bool:
        return self._wire.transport.is_closing()

    def fileno(self) -> int:
        return int(self._wire.transport.get_extra_info("socket").fileno())

    def _protocol_factory(self) -> H2Protocol:
        plain = super()._protocol_factory()
        self._wire = _Wire(plain.handler, plain.config, plain.h2_config)
        return self._wire


class _Wire(H2Protocol):
    def connection_made(self, transport: Any) -> None:
        self.heard = asyncio.Event()
        self.transport = _BatchingTransport(transport)
        super().connection_made(self.transport)

    def data_received(self, data: bytes) -> None:
        if not self.heard.is_set() and data.startswith(b"HTTP/"):  # it would be read as an endless frame
            self.transport.close()
        self.heard.set()
        super().data_received(data)

    def connection_lost(self, exc: BaseException | None) -> None:
        self.heard.set()
        super().connection_lost(exc)


class _BatchingTransport(asyncio.Transport):
    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport = transport
        self._unsent: list[bytes] = []
        self._closed = False

    def write(self, data: bytes | bytearray | memoryview) -> None:
        if not self._unsent:
            asyncio.get_running_loop().call_soon(self._flush)
        self._unsent.append(bytes(data))

    def close(self) -> None:
        """At once: a polite end would wait for a server that we have given up on."""
        self._closed = True
        self._transport.abort()

    def is_closing(self) -> bool:
        return self._closed or self._transport.is_closing()

    def get_extra_info(self, name: str, default: Any = None) -> Any:
        return self._transport.get_extra_info(name, default)

    def _flush(self) -> None:
        packet = b"".join(self._unsent)
        self._unsent.clear()
        if not self.is_closing():
            self._transport.write(packet)
