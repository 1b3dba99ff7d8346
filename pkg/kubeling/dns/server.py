"""Carrying questions and answers over UDP and TCP."""

import asyncio
import contextlib
import socket
from collections.abc import Awaitable, Callable

from kubekit.apimachinery.config_files import ConfigError
from kubekit.apimachinery.klog import get_logger
from kubekit.apimachinery.tasks import unwrapped_group
from kubekit.component_helpers.datagrams import DatagramServer, Sender

log = get_logger(__name__)

# Takes a message and whether it came over TCP.
Respond = Callable[[bytes, bool], Awaitable[bytes | None]]
_MAX_DATAGRAMS = 1024
_MAX_CONNECTIONS = 256
_IDLE_SECONDS = 10


class DnsServer:
    def __init__(self, address: str, port: int) -> None:
        """Binds at once, so that a busy port is an error at start. Raises ConfigError."""
        self.serving = False
        self._datagrams = self._connections = 0
        try:
            self._tcp = socket.create_server((address, port), backlog=_MAX_CONNECTIONS)
            self._udp = DatagramServer(address, self._tcp.getsockname()[1])
        except OSError as error:
            cause = (error.strerror or "").partition(" (while")[0]
            raise ConfigError(
                f"cannot listen on {address}:{port}: {cause}; free it, or set --dns-bind-address or --dns-port"
            ) from None
        self.port = self._udp.port

    async def serve(self, respond: Respond) -> None:
        self._respond = respond
        async with unwrapped_group() as tasks:

            def on_datagram(wire: bytes, sender: Sender) -> None:
                if self._datagrams < _MAX_DATAGRAMS:
                    self._datagrams += 1
                    tasks.create_task(self._answer_datagram(wire, sender))

            def on_connection(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
                if self._connections < _MAX_CONNECTIONS:
                    self._connections += 1
                    tasks.create_task(self._converse(reader, writer))
                else:
                    writer.close()

            listener = await asyncio.start_server(on_connection, sock=self._tcp)
            with contextlib.closing(listener), contextlib.closing(self._udp):
                self._udp.start(on_datagram)
                self.serving = True
                log.info("Serving DNS", port=self.port)
                await asyncio.Future()

    async def _answer_datagram(self, wire: bytes, sender: Sender) -> None:
        if answer := await self._answer(wire, over_tcp=False):
            self._udp.answer(answer, sender)
        self._datagrams -= 1

    async def _converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(OSError, EOFError):
            while True:
                async with asyncio.timeout(_IDLE_SECONDS):
                    await writer.drain()
                    wire = await reader.readexactly(int.from_bytes(await reader.readexactly(2)))
                answer = await self._answer(wire, over_tcp=True)
                if not answer or writer.is_closing():
                    break
                writer.write(len(answer).to_bytes(2) + answer)
        self._connections -= 1

    async def _answer(self, wire: bytes, over_tcp: bool) -> bytes | None:
        try:
            return await self._respond(wire, over_tcp)
        except Exception as error:  # no question may take the cluster's names down
            log.error("Failed on a question", error, trace=True)
            return None
