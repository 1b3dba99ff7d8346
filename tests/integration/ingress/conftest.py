"""A real HAProxy on the loopback, given plain objects, with servers that say what they were asked."""

import asyncio
import base64
import contextlib
import json
import socket
import ssl

import pytest
from websockets.utils import accept_key

from kubekit.apimachinery.objects import key_of
from kubeling.ingress.gateway.api import GatewayObjects
from kubeling.ingress.gateway.plan import plan_gateways
from kubeling.ingress.haproxy.config import build_config
from kubeling.ingress.haproxy.process import Haproxy
from kubeling.ingress.ingresses import plan_ingresses
from kubeling.ingress.lookup import Lookup
from kubeling.lab.programs import tools

OUR_CLASS = {"metadata": {"name": "lab"}, "spec": {"controllerName": "kubeling.io/ingress"}}


async def read_head(reader):
    first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().removesuffix("\r\n\r\n").split("\r\n")
    headers = {}
    for name, _, value in (line.partition(": ") for line in lines):
        headers[name.lower()] = f"{headers[name.lower()]},{value}" if name.lower() in headers else value
    return first.split(" "), headers


class Connection:
    def __init__(self, reader, writer):
        self.reader, self.writer = reader, writer

    async def get(self, host, path="/", headers=(), method="GET"):
        """What the server saw, with the answer's `status` and its headers as `answer`."""
        lines = [
            f"{method} {path} HTTP/1.1",
            f"Host: {host}",
            *(f"{k}: {v}" for k, v in dict(headers).items()),
        ]
        self.writer.write("\r\n".join([*lines, "", ""]).encode())
        (_, status, *_), answer = await read_head(self.reader)
        body = await self.reader.readexactly(int(answer.get("content-length", 0)))
        return {"status": int(status), "answer": answer, **(json.loads(body) if status == "200" else {})}


class Proxy:
    def __init__(self, folder, closing):
        self.haproxy = Haproxy(tools.find("haproxy"), folder, lambda: None)
        self.services, self.secrets, self.slices, self.ports = {}, {}, {}, {}
        self._closing = closing

    async def add_service(self, name, *pods, namespace="ns"):
        """Each pod is a server of that name."""
        key = f"{namespace}/{name}"
        self.services[key] = {"spec": {"ports": [{"name": "web", "port": 80}]}}
        self.slices[key] = [
            {
                "addressType": "IPv4",
                "ports": [{"name": "web", "port": await self._serve(pod)}],
                "endpoints": [{"addresses": ["127.0.0.1"]}],
            }
            for pod in pods or [name]
        ]

    async def _serve(self, name):
        async def answer(reader, writer):
            with contextlib.closing(writer), contextlib.suppress(EOFError, OSError):
                while True:
                    (_, path, _), headers = await read_head(reader)
                    if headers.get("upgrade"):
                        accept = accept_key(headers["sec-websocket-key"])
                        switch = (
                            f"Connection: upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Accept: {accept}"
                        )
                        writer.write(f"HTTP/1.1 101 OK\r\n{switch}\r\n\r\n".encode())
                        while data := await reader.read(100):
                            writer.write(data)
                    body = json.dumps({"pod": name, "path": path, "headers": headers}).encode()
                    writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))

        server = await asyncio.start_server(answer, "127.0.0.1", 0)
        self._closing.callback(server.close)
        return server.sockets[0].getsockname()[1]

    def add_secret(self, name, certificate, key):
        data = {"tls.crt": base64.b64encode(certificate).decode(), "tls.key": base64.b64encode(key).decode()}
        self.secrets[f"ns/{name}"] = {"data": data}

    def _lookup(self):
        return Lookup(self.services, self.secrets, {}, lambda key: self.slices.get(key, []))

    async def serve_ingresses(self, *ingresses):
        plan = plan_ingresses(ingresses, self._lookup())
        await self._apply(plan.listeners)
        return {
            key: [each.reason for each in problems] for key, problems in plan.problems.items() if problems
        }

    async def serve_gateway(self, gateway, *routes, grants=()):
        plan = plan_gateways(GatewayObjects([OUR_CLASS], [gateway], routes, grants), self._lookup())
        await self._apply(list(plan.gateways[key_of(gateway)].served()))
        return {
            key: {it["type"]: it["reason"] for it in parents[0][1]} for key, parents in plan.parents.items()
        }

    async def _apply(self, listeners):
        with contextlib.ExitStack() as held:
            for listener in listeners:
                probe = held.enter_context(socket.create_server(("127.0.0.1", 0)))
                self.ports.setdefault(listener.port, probe.getsockname()[1])
        by_port = {self.ports[each.port]: each for each in listeners}
        await self.haproxy.apply(build_config("127.0.0.1", by_port, self._lookup().endpoints))

    async def connect(self, port=80, name=None, trusted=None):
        tls = (
            {"ssl": ssl.create_default_context(cadata=trusted.decode()), "server_hostname": name}
            if name
            else {}
        )
        reader, writer = await asyncio.open_connection("127.0.0.1", self.ports[port], **tls)
        self._closing.callback(writer.close)
        return Connection(reader, writer)

    async def get(self, *arguments, port=80, **options):
        connection = await self.connect(port)
        with contextlib.closing(connection.writer):
            return await connection.get(*arguments, **options)

    async def who(self, *arguments, **options):
        """The pod that answers, or else the status."""
        seen = await self.get(*arguments, **options)
        return seen.get("pod", seen["status"])


@pytest.fixture
async def proxy(tmp_path):
    with contextlib.ExitStack() as closing:
        proxy = Proxy(tmp_path / ("long" * 30), closing)
        running = asyncio.create_task(proxy.haproxy.run())
        for name in "abcd":
            await proxy.add_service(name)
        yield proxy
        running.cancel()
        await asyncio.wait([running])
