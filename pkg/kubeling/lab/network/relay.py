"""Passing TCP connections between the machine's loopback and a lab's network, which no route joins."""

import asyncio
import contextlib
import socket
from collections.abc import Callable, Sequence

from kubekit.apimachinery.keepalive import CLIENT_SECONDS, SERVER_SECONDS, notice_lost_peer
from kubekit.streaming.tcp import join_sockets, serve_connections
from kubeling.lab.hosts.namespaces import Host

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
    return notice_lost_peer(listener, SERVER_SECONDS)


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
    return notice_lost_peer(connection, CLIENT_SECONDS)


async def relay(listener: socket.socket, far_side: Host, targets: Callable[[], Sequence[Address]]) -> None:
    """Joins each connection to the first target that accepts it, until cancelled."""

    async def join(client: socket.socket) -> None:
        for target in targets():
            with contextlib.suppress(OSError):
                await join_sockets(client, await connect_from(far_side, target))
                break
        client.close()

    await serve_connections(listener, join)
