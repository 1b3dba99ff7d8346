import asyncio
import socket
from dataclasses import replace

import pytest

from kubekit.apimachinery.tasks import unwrapped_group
from kubekit.apimachinery.virtual_time import advance
from kubeling.proxy.model import Endpoint, ServicePort
from kubeling.proxy.userspace.balancer import RoundRobin
from kubeling.proxy.userspace.tcp import TcpPortal
from kubeling.proxy.userspace.udp import UdpPortal

A, B, C = (Endpoint(f"10.0.0.{number}", 80) for number in (1, 2, 3))


def balancer(*endpoints, **fields):
    return RoundRobin(ServicePort("ns/web", "tcp", (), endpoints, serving=endpoints, **fields))


async def test_endpoints_take_strict_turns():
    turns = balancer(A, B, C)
    assert [next(turns.choices("client")) for _ in range(7)] == [A, B, C, A, B, C, A]
    assert list(turns.choices("client")) == [B, C, A]


@pytest.mark.virtual_time
async def test_an_affinity_ends_with_its_timeout_or_its_endpoint():
    turns = balancer(A, B, C, affinity_seconds=10)
    for _ in range(3):
        assert next(turns.choices("client")) == A
        await advance(9)
    await advance(2)
    assert next(turns.choices("client")) == B
    turns.port = replace(turns.port, endpoints=(A, C))
    assert next(turns.choices("client")) in (A, C)


async def test_a_dead_endpoint_is_passed_over_and_a_half_close_carried():
    async def count(reader, writer):
        writer.write(b"%d" % len(await reader.read()))
        writer.close()

    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        async with await asyncio.start_server(count, "127.0.0.1") as live, unwrapped_group() as tasks:
            turns = balancer(Endpoint(*dead.getsockname()), Endpoint(*live.sockets[0].getsockname()))
            portal = TcpPortal(turns, tasks.create_task)
            reader, writer = await asyncio.open_connection("127.0.0.1", portal.number)
            writer.write(bytes(5_000_000))
            writer.write_eof()
            assert await reader.read() == b"5000000"
            writer.close()
            portal.close()


async def test_an_endpoint_that_does_not_read_holds_up_its_client():
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        carriers = []
        portal = TcpPortal(
            balancer(Endpoint(*deaf.getsockname())), lambda job: carriers.append(asyncio.create_task(job))
        )
        _, writer = await asyncio.open_connection("127.0.0.1", portal.number)
        with pytest.raises(TimeoutError):
            for _ in range(200):
                writer.write(bytes(1_000_000))
                await asyncio.wait_for(writer.drain(), 0.3)
        writer.transport.abort()
        portal.close()
        carriers[0].cancel()
        await asyncio.wait(carriers)


@pytest.mark.virtual_time
async def test_a_udp_session_keeps_its_endpoint_until_it_has_been_idle():
    loop = asyncio.get_running_loop()
    first, second, client = sockets = [socket.socket(type=socket.SOCK_DGRAM) for _ in range(3)]
    with first, second, client:
        for each in sockets:
            each.bind(("127.0.0.1", 0))
            each.setblocking(False)
        portal = UdpPortal(balancer(*(Endpoint(*each.getsockname()) for each in (first, second))), 30)
        client.connect(("127.0.0.7", portal.number))
        for server, pause in (first, 20), (first, 20), (first, 31), (second, 0):
            client.send(b"question")
            question, sender = await loop.sock_recvfrom(server, 100)
            server.sendto(question.upper(), sender)
            assert await loop.sock_recv(client, 100) == b"QUESTION"
            await advance(pause)
        portal.close()
