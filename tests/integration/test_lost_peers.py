"""A peer that vanishes without a word, as after a power cut, is noticed. Closing in silence needs root."""

import asyncio
import socket
import ssl

import pytest

from kubekit.apimachinery.errors import Unreachable
from kubekit.client.http import HttpClient
from kubekit.component_base.serving import listen
from kubeling.lab.hosts.namespaces import Host
from kubeling.lab.network.relay import connect_from, listen_on

TCP_REPAIR = 19


def vanish(connection):
    connection.setsockopt(socket.IPPROTO_TCP, TCP_REPAIR, 1)
    connection.close()


async def test_a_stream_from_a_server_that_has_vanished_ends():
    loop, transport = asyncio.get_running_loop(), HttpClient(ssl.create_default_context())

    async def begin_an_answer():
        connection, _ = await loop.sock_accept(listener)
        await loop.sock_recv(connection, 4096)
        await loop.sock_sendall(connection, b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
        return connection

    async def watch():
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        async with transport.stream("GET", url, timeout=None) as response:
            vanish(await serving)
            await response.aread()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        serving = asyncio.create_task(begin_an_answer())
        with pytest.raises(Unreachable):
            await asyncio.wait_for(watch(), 60)
    await transport.close()


async def test_servers_and_relays_notice_that_the_other_end_has_vanished():
    loop, survivors = asyncio.get_running_loop(), []
    for listener in listen("127.0.0.1", 0, "--port"), listen_on(Host(), ("127.0.0.1", 0)):
        with listener:
            client = socket.create_connection(listener.getsockname())
            survivors.append(listener.accept()[0])
            vanish(client)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        survivors.append(await connect_from(Host(), listener.getsockname()))
        vanish(listener.accept()[0])

    for connection in survivors:
        with connection, pytest.raises(ConnectionResetError):
            connection.setblocking(False)
            await asyncio.wait_for(loop.sock_recv(connection, 1), 60)
