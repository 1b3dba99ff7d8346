import asyncio
import contextlib

import pytest

from kubekit.apimachinery.tasks import background
from kubeling.lab.hosts.namespaces import Host
from kubeling.lab.network import failover
from kubeling.lab.network.relay import listen_on


class Balanced(failover.ApiBalancer):
    """In front of servers that answer each byte with their name, and are as ready as the test says."""

    async def _readiness(self, address):
        self.checked.set()
        return self.statuses[address]

    async def after_checks(self):
        for _ in range(10):
            self.checked.clear()
            await self.checked.wait()

    async def connect(self):
        reader, self.writer = await asyncio.open_connection(*self.address)
        return reader

    async def ask(self, reader):
        self.writer.write(b"?")
        return await reader.read(1)


@pytest.fixture
async def balancer(monkeypatch):
    monkeypatch.setattr(failover, "_CHECK_SECONDS", 0.001)
    monkeypatch.setattr(failover, "_PATIENCE_SECONDS", 0)

    async def named(name):
        async def answer(reader, writer):
            with contextlib.closing(writer), contextlib.suppress(ConnectionError):
                while await reader.read(1):
                    writer.write(name)

        return await asyncio.start_server(answer, "127.0.0.1")

    servers = [await named(name) for name in (b"a", b"b")]
    addresses = [server.sockets[0].getsockname() for server in servers]
    listener, balancer = listen_on(Host(), ("127.0.0.1", 0)), Balanced(Host(), addresses, None)
    balancer.statuses, balancer.checked = dict.fromkeys(addresses, b"200"), asyncio.Event()
    balancer.address, balancer.job = listener.getsockname(), balancer.run([listener])
    yield balancer
    balancer.writer.close()
    for server in servers:
        server.close()


async def test_clients_are_moved_off_a_failed_server_but_only_to_a_ready_one(balancer):
    first, second = balancer.statuses
    async with background(balancer.job):
        await balancer.after_checks()
        client = await balancer.connect()
        assert await balancer.ask(client) == b"a"
        for failing in second, first:
            balancer.statuses[failing] = b"500"
            await balancer.after_checks()
        assert await balancer.ask(client) == b"a"
        balancer.statuses[second] = b"200"
        assert await client.read() == b""
        balancer.writer.close()
        assert await balancer.ask(await balancer.connect()) == b"b"
