"""Accepting connections, and joining two so that each half-close and slow reader is felt at the other end."""

import asyncio
import socket
from collections.abc import Callable
from typing import cast

from kubekit.apimachinery.klog import get_logger
from kubekit.apimachinery.tasks import Job, unwrapped_group

log = get_logger(__name__)

_PAUSE_SECONDS = 0.5


async def serve_connections(listener: socket.socket, handle: Callable[[socket.socket], Job]) -> None:
    """Gives each connection a task of its own, until cancelled. Then it closes the listener."""
    loop = asyncio.get_running_loop()
    with listener:
        async with unwrapped_group() as connections:
            while True:
                try:
                    connection, _ = await loop.sock_accept(listener)
                except OSError as error:  # out of descriptors: the clients wait in the backlog
                    log.error("Could not accept a connection", error)
                    await asyncio.sleep(_PAUSE_SECONDS)
                else:
                    connections.create_task(handle(connection))


class _Half(asyncio.Protocol):
    """One end of a joined pair. It reads only as fast as the other end can write."""

    transport: asyncio.Transport
    other: "_Half"

    def __init__(self) -> None:
        self.closed = asyncio.Event()
        self.finished_sending = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        if not self.other.transport.is_closing():
            self.other.transport.write(data)

    def eof_received(self) -> bool:
        self.finished_sending = True
        if not self.other.transport.is_closing():
            self.other.transport.write_eof()
        return not self.other.finished_sending

    def pause_writing(self) -> None:
        self.other.transport.pause_reading()

    def resume_writing(self) -> None:
        self.other.transport.resume_reading()

    def connection_lost(self, _: Exception | None) -> None:
        self.other.transport.close()
        self.closed.set()


async def join_sockets(first: socket.socket, second: socket.socket) -> None:
    """Returns when both have closed."""
    loop = asyncio.get_running_loop()
    halves = (_Half(), _Half())
    halves[0].other, halves[1].other = reversed(halves)
    # Together, so that both transports exist before either delivers data.
    opened = await asyncio.gather(
        loop.create_connection(lambda: halves[0], sock=first),
        loop.create_connection(lambda: halves[1], sock=second),
    )
    try:
        for half in halves:
            await half.closed.wait()
    finally:
        for transport, _ in opened:
            transport.abort()
