import asyncio
import contextlib

import pytest

from kubekit.apimachinery.config_files import ConfigError
from kubekit.apimachinery.tasks import background
from kubekit.component_base.lent_listener import borrowed_listener
from kubeling.lab.hosts.namespaces import Host
from kubeling.lab.network.api_port import ApiPort
from kubeling.lab.network.relay import listen_on


async def greeting_at(address):
    reader, writer = await asyncio.open_connection(*address)
    with contextlib.closing(writer):
        return await reader.read()


@contextlib.asynccontextmanager
async def greeting(listener, word):
    def greet(_, writer):
        writer.write(word)
        writer.close()

    async with await asyncio.start_server(greet, sock=listener):
        yield


async def test_a_borrower_takes_the_clients_itself_and_between_loans_they_are_refused(tmp_path):
    port = listen_on(Host(), ("127.0.0.1", 0))
    address = port.getsockname()
    lender = tmp_path / "lender.sock"
    async with background(ApiPort(port).serve(lender)):
        for _ in range(2):
            with contextlib.ExitStack() as loan:
                borrowed = await asyncio.to_thread(loan.enter_context, borrowed_listener(lender, "--flag"))
                async with greeting(borrowed, b"direct"):
                    assert await greeting_at(address) == b"direct"
            with pytest.raises(ConnectionError):  # it is reset, if it came before the lab had noticed
                await greeting_at(address)
            with pytest.raises(ConnectionRefusedError):
                await greeting_at(address)


def test_a_lender_that_is_not_there_is_named(tmp_path):
    with (
        pytest.raises(ConfigError, match=r"--flag: no socket came from .*gone"),
        borrowed_listener(tmp_path / "gone", "--flag"),
    ):
        pass
