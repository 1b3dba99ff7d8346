"""Passing TCP connections between the machine's loopback and a lab's network, which no route joins."""

import asyncio
import contextlib
import socket
from collections.abc import Callable, Sequence
from typing import cast

from kubekit.apimachinery.tasks import unwrapped_group
from kubeling.lab.hosts import Host

Address = tuple[str, int]
_CONNECT_SECONDS = 1


def listen_on(host: Host, address: Address) -> socket.socket:
    listener = host.socket()
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
        listener.listen(1024)
    except OSError:
        listener.close()
        raise
    listener.setblocking(False)
    return listener


async def connect_from(host: Host, address: Address) -> socket.socket:
    """Raises OSError."""
    connection = host.socket()
    connection.setblocking(False)
    try:
        async with asyncio.timeout(_CONNECT_SECONDS):
            await asyncio.get_running_loop().sock_connect(connection, address)
    except BaseException:
        connection.close()
        raise
    return connection


async def relay(listener: socket.socket, far_side: Host, targets: Callable[[], Sequence[Address]]) -> None:
    """Joins each connection to the first target that accepts it, until cancelled."""
    loop = asyncio.get_running_loop()

    async def join(client: socket.socket) -> None:
        for target in targets():
            with contextlib.suppress(OSError):
                await _splice(client, await connect_from(far_side, target))
                break
        client.close()

    with listener:
        async with unwrapped_group() as connections:
            while True:
                connections.create_task(join((await loop.sock_accept(listener))[0]))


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


async def _splice(first: socket.socket, second: socket.socket) -> None:
    loop, halves = asyncio.get_running_loop(), (_Half(), _Half())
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
