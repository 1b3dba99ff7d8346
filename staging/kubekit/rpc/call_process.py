"""The small program that makes gRPC calls for another. `offload.py` says why, and starts it.

Its standard input is a socket, and it ends when that closes. The first message says which method to call, and how to
open a channel. Each later one is a numbered request, and is answered under its number.
"""

import asyncio
import contextlib
import pickle
import socket
import struct
import sys
from collections.abc import Awaitable
from typing import Any

import uvloop

from kubekit.apimachinery.tasks import unwrapped_group
from kubekit.rpc.errors import GrpcError

# With larger ones, each process would sit idle while the other works.
_BATCH = 8
_LENGTH = struct.Struct("!I")


class Line:
    """One end of that socket. The messages of one turn of the event loop travel together, in batches."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer
        self._unsent: list[object] = []

    def send(self, message: object) -> None:
        if not self._unsent:
            asyncio.get_running_loop().call_soon(self._flush)
        self._unsent.append(message)
        if len(self._unsent) == _BATCH:
            self._flush()

    async def receive(self) -> list[Any]:
        """Raises EOFError or ConnectionError once the other end has gone."""
        [length] = _LENGTH.unpack(await self._reader.readexactly(_LENGTH.size))
        messages: list[Any] = pickle.loads(await self._reader.readexactly(length))
        return messages

    def close(self) -> None:
        self._writer.close()

    def _flush(self) -> None:
        if not self._unsent:
            return
        packet = pickle.dumps(self._unsent)
        self._unsent = []
        if not self._writer.is_closing():
            self._writer.write(_LENGTH.pack(len(packet)) + packet)


async def _serve() -> None:
    line = Line(*await asyncio.open_unix_connection(sock=socket.socket(fileno=sys.stdin.fileno())))
    [(open_channel, path)] = await line.receive()
    channel = open_channel()
    await channel.connect()
    method = channel.unary_unary(path, bytes, bytes)
    line.send("ready")
    async with unwrapped_group() as calls:
        while True:
            for number, request in await line.receive():
                calls.create_task(_answer(line, number, method(request)))


async def _answer(line: Line, number: int, call: Awaitable[bytes]) -> None:
    try:
        line.send((number, await call))
    except GrpcError as error:
        line.send((number, (error.code, str(error))))


def main() -> None:
    with contextlib.suppress(EOFError, ConnectionError, GrpcError, KeyboardInterrupt):
        uvloop.run(_serve())


if __name__ == "__main__":
    main()
