"""The network between the programs and the API servers, with a balancer in front of those.

Every message takes a time that the seed decides, and so the seed decides the order in which the programs act.
A request that has been sent is on its way whatever happens to its sender, as a packet is.
"""

import asyncio
import contextlib
import contextvars
import re
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass, field
from random import Random

import httpx

from kubekit.apimachinery import clock
from kubekit.apimachinery.keepalive import CLIENT_SECONDS
from kubekit.component_base.in_process import InProcessTransport
from kubeling.testing.simulation.processes import Process, Program
from kubeling.testing.simulation.traps import EVENT, REQUEST, Message, Traps, serving

_EVENTS = re.compile("/api/v1/namespaces/[^/]+/events(/|$)")
_CONNECT_SECONDS = 5
# How soon the balancer turns away from a server that has stopped answering.
_NOTICE_SECONDS = 1
_LEAST_LATENCY = 0.0003
_MOST_LATENCY = 0.05


@dataclass(eq=False)
class Server:
    """An API server, as the network knows it."""

    program: Program
    # The process that listens, and its port.
    listening: tuple[Process, InProcessTransport] | None = None
    # Since when, for each reason, it has been unable to answer.
    troubles: list[float] = field(default_factory=list)
    # Until then its cache hears nothing from the store.
    lags_until: float = 0

    @contextlib.contextmanager
    def troubled(self) -> Iterator[None]:
        since = clock.monotonic()
        self.troubles.append(since)
        try:
            yield
        finally:
            self.troubles.remove(since)


class Network:
    def __init__(self, seed: int) -> None:
        self.servers: list[Server] = []
        self.traps = Traps()
        # Then only requests take time, and always the same. That is faster, where no races are looked for.
        self.is_calm = False
        # By program: the one server that the balancer gives it.
        self.pinned: dict[Program, Server] = {}
        # Events are a third of all writes, and nothing acts on them. So they are counted, and not delivered.
        self.events_sent: Counter[str] = Counter()
        # What happens in it belongs to no process.
        self.context = contextvars.copy_context()
        self._seed = seed
        self._chances: dict[Program, Random] = {}
        self._cuts: Counter[Program] = Counter()
        self._healed = asyncio.Event()

    @contextlib.contextmanager
    def partitioned(self, program: Program) -> Iterator[None]:
        """Cuts a client off from the API servers, or an API server from the store."""
        self._cuts[program] += 1
        try:
            yield
        finally:
            self._cuts[program] -= 1
            self._healed.set()
            self._healed.clear()

    async def gets_through(self, program: Program, patience: float) -> bool:
        """Waits out a partition that is short, as TCP does."""
        if self._cuts[program]:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(patience):
                    while self._cuts[program]:
                        await self._healed.wait()
        return not self._cuts[program]

    def latency(self, program: Program) -> float:
        """Mostly under a millisecond, and now and then long enough for others to overtake."""
        if self.is_calm:
            return 0
        return min(_LEAST_LATENCY * self._chance_of(program).paretovariate(1.2), _MOST_LATENCY)

    def server_for(self, program: Program) -> Server | None:
        up = [each for each in self.servers if each.listening and each.listening[0].alive]
        if self.pinned.get(program) in up:
            return self.pinned[program]
        noticed = clock.monotonic() - _NOTICE_SECONDS
        ready = [each for each in up if not each.troubles or each.troubles[0] > noticed]
        return self._chance_of(program).choice(ready or up) if up else None

    def _chance_of(self, program: Program) -> Random:
        if program not in self._chances:
            self._chances[program] = Random(f"{self._seed}/{program.name}")
        return self._chances[program]


class Link(httpx.AsyncBaseTransport):
    """One process's way to the API servers."""

    def __init__(self, network: Network, process: Process) -> None:
        self._network = network
        self._process = process
        self._program = process.program

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        network = self._network
        if not self._process.alive:
            raise httpx.ConnectError("the process has been killed")
        path = request.url.path
        if request.method in ("POST", "PATCH") and _EVENTS.match(path):
            network.events_sent[path] += 1
            return httpx.Response(201, content=b"{}")
        if not await network.gets_through(self._program, _CONNECT_SECONDS):
            raise httpx.ConnectTimeout("the network is partitioned")
        message = Message(self._process, request.headers["user-agent"], request.method, path)
        try:
            async with asyncio.timeout(request.extensions["timeout"]["read"]):
                response = await self._exchange(message, request)
        except TimeoutError:
            raise httpx.ReadTimeout("the server did not answer in time") from None
        if b"watch=true" in request.url.query and response.status_code == 200:
            response.stream = _Events(network, message, response.stream)  # type: ignore[arg-type]
        return response

    async def _exchange(self, message: Message, request: httpx.Request) -> httpx.Response:
        network = self._network
        latency = max(network.latency(self._program), _LEAST_LATENCY)
        server = network.server_for(self._program)
        if server is None:
            await asyncio.sleep(latency)
            raise httpx.ConnectError("no API server is listening")
        trap = network.traps.spring(REQUEST, message)
        effect = trap.effect if trap else ""
        seconds = trap.seconds if trap else 0
        if effect in ("lose-request", "lose-answer"):
            if effect == "lose-answer":
                _Delivery(network, server, message, request, latency).abandon()
            await asyncio.sleep(seconds)
            raise httpx.ReadError("the connection was reset")
        if effect == "delay-request":
            latency += seconds
        delivery = _Delivery(network, server, message, request, latency)
        try:
            response = await delivery.answer
            if not await network.gets_through(self._program, CLIENT_SECONDS):
                raise httpx.ReadError("the network is partitioned")
        except BaseException:
            delivery.abandon()
            raise
        finally:
            # The copy comes second. If it came first, the sender would hear that its own write was in the way.
            if effect == "repeat-request":
                _Delivery(network, server, message, request, seconds).abandon()
        return response


class _Delivery:
    """Carries one request to a server, and its answer back."""

    def __init__(
        self, network: Network, server: Server, message: Message, request: httpx.Request, delay: float
    ) -> None:
        assert server.listening
        self._loop = asyncio.get_running_loop()
        self._network = network
        self._process, self._port = server.listening
        self._message = message
        self._request = request
        self._response: httpx.Response | None = None
        self._abandoned = False
        self.answer: asyncio.Future[httpx.Response] = self._loop.create_future()
        self._loop.call_later(delay, self._arrive, context=network.context)

    def abandon(self) -> None:
        """The server still carries the request out."""
        self._abandoned = True
        self.answer.cancel()
        if self._response:
            self._loop.create_task(self._response.aclose(), context=self._network.context.copy())

    def _arrive(self) -> None:
        if not self._process.alive:
            self._return()
            return
        self._message.arrived_at = self._message.arrived_at or clock.monotonic()
        context = self._process.context.copy()
        context.run(serving.set, self._message)
        task = self._loop.create_task(self._port.handle_async_request(self._request), context=context)
        task.add_done_callback(self._answered, context=self._network.context)

    def _answered(self, task: asyncio.Task[httpx.Response]) -> None:
        if not task.cancelled() and not task.exception() and self._process.alive:
            self._response = task.result()
        if self._abandoned:
            self.abandon()
        elif latency := self._network.latency(self._message.sender.program):
            self._loop.call_later(latency, self._return)
        else:
            self._return()

    def _return(self) -> None:
        if self.answer.done():
            return
        if self._response:
            self.answer.set_result(self._response)
        else:
            self.answer.set_exception(httpx.ReadError("the server cut the connection"))


class _Events(httpx.AsyncByteStream):
    """The body of a watch. As on TCP, its parts can be late or cut off, but never out of order."""

    def __init__(self, network: Network, message: Message, body: httpx.AsyncByteStream) -> None:
        self._network = network
        self._message = message
        self._body = body

    async def __aiter__(self) -> AsyncIterator[bytes]:
        network = self._network
        program = self._message.sender.program
        async for chunk in self._body:
            is_news = chunk and not chunk.startswith(b'{"type":"BOOKMARK"')
            if is_news:
                trap = network.traps.spring(EVENT, self._message)
                if delay := trap.seconds if trap else network.latency(program):
                    await asyncio.sleep(delay)
                if trap and trap.effect == "cut-watch":
                    raise httpx.ReadError("the connection was reset")
            if not await network.gets_through(program, CLIENT_SECONDS):
                raise httpx.ReadError("the network is partitioned")
            yield chunk

    async def aclose(self) -> None:
        await self._body.aclose()
