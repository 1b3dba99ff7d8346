"""An API server's way to the store that all of them share. It fails as a connection to etcd does."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, Sequence

from kubekit.apimachinery import clock
from kubekit.apimachinery.errors import ServiceUnavailable, StatusError, Timeout
from kubekit.apiserver.storage.backend import Change, Outcome, Range
from kubekit.apiserver.storage.memory import Memory
from kubeling.testing.simulation.network import Network, Server
from kubeling.testing.simulation.processes import Process
from kubeling.testing.simulation.traps import STORE, STORED, Message, serving

_TIMEOUT_SECONDS = 5


class StoreLink:
    """A `Backend`."""

    def __init__(self, store: Memory, network: Network, server: Server, process: Process) -> None:
        self._store = store
        self._network = network
        self._server = server
        self._process = process

    async def revision(self) -> int:
        await self._travel()
        return await self._store.revision()

    async def range(self, key: bytes, end: bytes = b"", *, revision: int = 0, limit: int = 0) -> Range:
        await self._travel()
        return await self._store.range(key, end, revision=revision, limit=limit)

    async def count(self, key: bytes, end: bytes, revision: int) -> int:
        await self._travel()
        return await self._store.count(key, end, revision)

    async def compact(self, revision: int) -> None:
        await self._travel()
        await self._store.compact(revision)

    async def is_full(self) -> bool:
        return False

    async def swap(
        self, key: bytes, expected_revision: int, value: bytes | None, note: tuple[bytes, bytes] | None = None
    ) -> Outcome:
        await self._travel()
        write = Message(self._process, "", "DELETE" if value is None else "PUT", key.decode())
        trap = self._network.traps.spring(STORE, write)
        if trap and trap.effect == "delay-store-write":
            await self._swap_late(trap.seconds, key, expected_revision, value, note)
            raise ServiceUnavailable("etcd: the connection was reset", retryAfterSeconds=1)
        outcome = await self._store.swap(key, expected_revision, value, note)
        if trap:
            await asyncio.sleep(min(trap.seconds, _TIMEOUT_SECONDS))
            raise ServiceUnavailable("etcd: the connection was reset", retryAfterSeconds=1)
        if outcome.won:
            self._network.traps.spring(STORED, write)
            if request := serving.get():
                self._network.traps.spring(STORED, request)
        return outcome

    async def watch(self, after: int) -> AsyncGenerator[Sequence[Change]]:
        await self._travel()
        async with contextlib.aclosing(self._store.watch(after)) as batches:
            async for changes in batches:
                await self._travel()
                while (left := self._server.lags_until - clock.monotonic()) > 0:
                    await asyncio.sleep(left)
                yield changes

    async def _swap_late(
        self, seconds: float, key: bytes, expected: int, value: bytes | None, note: tuple[bytes, bytes] | None
    ) -> None:
        """The store commits it after the server has given up on it, or has died."""

        async def commit() -> None:
            await asyncio.sleep(min(seconds, _TIMEOUT_SECONDS))
            with contextlib.suppress(StatusError):
                await self._store.swap(key, expected, value, note)

        context = self._network.context.copy()
        context.run(serving.set, serving.get())
        asyncio.get_running_loop().create_task(commit(), context=context)

    async def _travel(self) -> None:
        program = self._process.program
        if not await self._network.gets_through(program, _TIMEOUT_SECONDS):
            raise Timeout(f"etcd did not answer within {_TIMEOUT_SECONDS} s", retryAfterSeconds=1)
        if latency := self._network.latency(program):
            await asyncio.sleep(latency)
        if not self._process.alive:
            raise ServiceUnavailable("the process has been killed")
