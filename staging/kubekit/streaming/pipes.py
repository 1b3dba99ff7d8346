"""A two-way stream of bytes or messages, and joining two of them."""

import asyncio
import contextlib
from typing import Protocol

from kubekit.apimachinery.tasks import run_until_first_ends

_CHUNK = 64 * 1024


class Pipe(Protocol):
    async def receive(self) -> bytes:
        """Empty at the end, however that came."""

    async def send(self, data: bytes) -> None:
        """Waits while the other side is behind. Once it has gone, data is dropped."""


class SocketPipe:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.reader = reader
        self.writer = writer

    async def receive(self) -> bytes:
        try:
            return await self.reader.read(_CHUNK)
        except OSError:
            return b""

    async def send(self, data: bytes) -> None:
        if not self.writer.is_closing():
            self.writer.write(data)
            with contextlib.suppress(OSError):
                await self.writer.drain()

    def close(self) -> None:
        """What has been sent still goes out."""
        self.writer.close()


async def splice(first: Pipe, second: Pipe) -> None:
    """Copies in both directions until either ends."""

    async def copy(source: Pipe, sink: Pipe) -> None:
        while data := await source.receive():
            await sink.send(data)

    await run_until_first_ends(copy(first, second), copy(second, first))
