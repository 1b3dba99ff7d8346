import asyncio
import contextlib
import socket

import uvloop

from kubekit.apimachinery.tasks import background
from kubekit.component_base.serving import listen, serve


def test_a_crowd_of_connections_is_accepted_in_few_turns_of_the_loop():
    served = []

    async def app(scope, receive, send):
        served.append(scope["path"])
        await send({"type": "http.response.start", "status": 204})
        await send({"type": "http.response.body"})

    async def turns_to_serve(count, address, clients):
        served.clear()
        for _ in range(count):
            clients.enter_context(socket.create_connection(address)).sendall(b"GET / HTTP/1.1\r\n\r\n")
        turns = 0
        while len(served) < count:
            turns += 1
            await asyncio.sleep(0)
        return turns

    async def main():
        listener = listen("127.0.0.1", 0, "--port")
        with contextlib.ExitStack() as clients:
            async with background(serve(app, listener)):
                await turns_to_serve(1, listener.getsockname(), clients)
                return await turns_to_serve(100, listener.getsockname(), clients)

    assert uvloop.run(main()) < 25


async def test_endless_headers_are_refused():
    listener = listen("127.0.0.1", 0, "--port")
    async with background(serve(None, listener)):
        reader, writer = await asyncio.open_connection(*listener.getsockname())
        writer.write(b"GET / HTTP/1.1\r\nX: ".ljust(2**20 + 1, b"x"))
        assert b"headers are longer than" in await reader.read()
        writer.close()
