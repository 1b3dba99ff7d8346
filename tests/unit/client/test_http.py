"""What the transport does when a server takes a request and hangs up."""

import asyncio
import contextlib
import ssl

import httpx
import pytest

from kubekit.apimachinery.errors import Unreachable
from kubekit.client.http import HttpClient


@contextlib.asynccontextmanager
async def dropping_the_second_request():
    """Yields a function that sends a request, and the methods that arrived."""
    arrived = []

    async def serve(reader, writer):
        with contextlib.closing(writer), contextlib.suppress(asyncio.IncompleteReadError):
            while True:
                arrived.append((await reader.readuntil(b"\r\n\r\n")).split()[0].decode())
                if len(arrived) == 2:
                    return
                writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok")

    async def send(method):
        async with transport.stream(method, f"http://127.0.0.1:{port}/") as response:
            return await response.aread()

    transport = HttpClient(ssl.create_default_context())
    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        port = server.sockets[0].getsockname()[1]
        await send("GET")
        yield send, arrived
        await transport.close()


@pytest.mark.parametrize("method", ["PUT", "DELETE", "POST", "PATCH"])
async def test_a_write_without_an_answer_is_not_sent_again(method):
    async with dropping_the_second_request() as (send, arrived):
        with pytest.raises(Unreachable, match="disconnected"):
            await send(method)
        assert arrived == ["GET", method]


async def test_a_read_without_an_answer_is_sent_again():
    async with dropping_the_second_request() as (send, arrived):
        assert await send("GET") == b"ok"
        assert arrived == ["GET"] * 3


@pytest.mark.parametrize(
    "location", ["/there", "http://127.0.0.1:port/x", "mailto:a@b", "http:x", "http://xn--/"]
)
async def test_a_redirect_is_handed_over_wherever_it_leads(location):
    server = httpx.MockTransport(lambda _: httpx.Response(302, headers={"location": location}))
    async with HttpClient(ssl.create_default_context(), transport=server).stream(
        "GET", "http://a/"
    ) as response:
        assert (response.status_code, response.headers["location"]) == (302, location)


async def test_a_proxy_that_opens_a_tunnel_is_not_shown_our_password():
    heads = []

    async def refuse(reader, writer):
        heads.append(await reader.readuntil(b"\r\n\r\n"))
        writer.write(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n")
        writer.close()

    async with await asyncio.start_server(refuse, "127.0.0.1", 0) as server:
        proxy_url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        headers = [("authorization", "Basic secret")]
        client = HttpClient(ssl.create_default_context(), headers=headers, proxy_url=proxy_url)
        with pytest.raises(Unreachable, match="403"):
            async with client.stream("GET", "https://127.0.0.1:1/"):
                pass
        await client.close()
    [head] = heads
    assert head.startswith(b"CONNECT 127.0.0.1:1 ")
    assert b"secret" not in head
