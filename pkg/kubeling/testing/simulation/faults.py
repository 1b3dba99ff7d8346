"""What can go wrong in a simulated cluster. Each fault waits for its moment, strikes, and heals."""

import asyncio
import contextlib
import re
from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass
from random import Random

from kubekit.apimachinery import clock
from kubekit.apimachinery.errors import Expired
from kubeling.testing.simulation.network import Server
from kubeling.testing.simulation.processes import Process, Program
from kubeling.testing.simulation.traps import EVENT, REQUEST, STORE, STORED, Message, Trap
from kubeling.testing.simulation.world import API_SERVER, KUBELET, MANAGER, SCHEDULER, World

# For so long a fault waits for the message that it aims at. Then any will do, and at last even a heartbeat.
_PATIENCE_SECONDS = 20
_SECONDS_FOR_A_WRITE = 5
_MOST_STEPS = 40
_LEASE_SECONDS = 15
AT_REQUESTS = ("lose-request", "delay-request", "repeat-request", "lose-answer")
AT_EVENTS = ("cut-watch", "delay-watch")
AT_THE_STORE = ("lose-store-answer", "delay-store-write")
_ONLY_STRIKES = {
    "lag-cache": API_SERVER,
    **dict.fromkeys(AT_THE_STORE, API_SERVER),
    "lose-node": KUBELET,
    "replace-node": KUBELET,
}
_STRIKES_BY_DEFAULT = {"lose-leader": MANAGER, "restart-stale": KUBELET}


@dataclass(frozen=True)
class SimulatedFault:
    """`target` is the beginning of a program's name. Of several that fit, the leader or the seed's choice is hit."""

    at: float
    kind: str
    target: str = ""
    seconds: float = 5
    # For the faults that strike a message: a pattern for its method and path, such as `DELETE .*/pods/`.
    aim: str = ""


class Saboteur:
    def __init__(self, world: World, seed: int) -> None:
        self._world = world
        self._seed = seed
        # The faults that have struck, each with what it hit.
        self.struck: list[tuple[float, SimulatedFault, str]] = []

    async def inflict(self, fault: SimulatedFault) -> None:
        """Returns once the fault has struck and healed. Its time counts from now."""
        await asyncio.sleep(fault.at)
        # Chance of its own, so that it does the same when other faults are left out.
        await KINDS[fault.kind](_Strike(self._world, fault, Random(f"{self._seed}/{fault}"), self.struck))


@dataclass
class _Strike:
    world: World
    fault: SimulatedFault
    chance: Random
    struck: list[tuple[float, SimulatedFault, str]]

    def report(self, victim: object) -> None:
        self.struck.append((clock.monotonic(), self.fault, str(victim)))

    def victim(self) -> Program:
        kind = self.fault.kind
        target = self.fault.target or _ONLY_STRIKES.get(kind) or _STRIKES_BY_DEFAULT.get(kind, "")
        if target in (MANAGER, SCHEDULER) and (leader := self.world.leader_of(target)):
            return leader
        return self.world.programs[self.chance.choice(_named(self.world.programs, target))]

    def server_of(self, program: Program) -> Server | None:
        return next((each for each in self.world.network.servers if each.program is program), None)

    def troubling(self, program: Program) -> contextlib.AbstractContextManager[None]:
        server = self.server_of(program)
        return server.troubled() if server else contextlib.nullcontext()

    async def after_a_write_of(self, program: Program, hit: Callable[[Process], object]) -> Process:
        """The moments after a write are those at which work is half done. An idle program is hit all the same."""
        victims: list[Process] = []

        def hit_if_alive() -> None:
            if program.process and program.process.alive and not victims:
                victims.append(program.process)
                hit(program.process)

        def wants(message: Message) -> bool:
            return message.sender.program is program and not message.is_heartbeat

        while not victims:
            await program.living()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_SECONDS_FOR_A_WRITE):
                    await self.world.network.traps.catch(STORED, Trap("", 0, wants, then=hit_if_alive))
            hit_if_alive()
        return victims[0]


def objection_to(fault: SimulatedFault, programs: Collection[str]) -> str | None:
    """Why the fault could not strike in a cluster of these programs."""
    only = _ONLY_STRIKES.get(fault.kind, "")
    target = fault.target or only or _STRIKES_BY_DEFAULT.get(fault.kind, "")
    victims = _named(programs, target)
    if fault.kind == "compact" and fault.target:
        return "takes no target"
    if not victims:
        return f"finds no {target!r} among {', '.join(programs)}"
    return None if set(victims) <= set(_named(programs, only)) else f"can strike only a {only}"


def _named(programs: Collection[str], target: str) -> list[str]:
    """`kubelet-a` names that one program, and `kubelet` all the kubelets."""
    if target in programs:
        return [target]
    return [name for name in programs if not target or name.startswith(f"{target}-")]


def _at_a_message(way: str) -> Callable[[_Strike], Awaitable[None]]:
    async def strike_a_message(strike: _Strike) -> None:
        fault = strike.fault
        began = clock.monotonic()
        aim = re.compile(fault.aim)

        def wants(message: Message) -> bool:
            sender = message.sender.program.name
            if sender == "admin":
                return False
            if fault.target and sender not in _named(strike.world.programs, fault.target):
                return False
            waited = clock.monotonic() - began
            if waited < _PATIENCE_SECONDS:
                return not message.is_heartbeat and bool(aim.search(f"{message.method} {message.path}"))
            return not message.is_heartbeat or waited > 1.5 * _PATIENCE_SECONDS

        strike.report(await strike.world.network.traps.catch(way, Trap(fault.kind, fault.seconds, wants)))
        await asyncio.sleep(fault.seconds)

    return strike_a_message


async def _crash(strike: _Strike) -> None:
    program = strike.victim()
    steps = strike.chance.randrange(_MOST_STEPS)
    process = await strike.after_a_write_of(program, lambda process: process.kill_after(steps))
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(1):
            await process.ended.wait()
    process.kill()
    program.down_until = max(program.down_until, clock.monotonic() + strike.fault.seconds)
    strike.report(program.name)
    await asyncio.sleep(strike.fault.seconds)


async def _pause(strike: _Strike, program: Program | None = None, longer_by: float = 0) -> None:
    program = program or strike.victim()
    process = await strike.after_a_write_of(program, Process.pause)
    strike.report(program.name)
    with strike.troubling(program):
        await asyncio.sleep(strike.fault.seconds + longer_by)
    process.resume()


async def _partition(strike: _Strike, program: Program | None = None, longer_by: float = 0) -> None:
    program = program or strike.victim()
    strike.report(program.name)
    with strike.world.network.partitioned(program), strike.troubling(program):
        await asyncio.sleep(strike.fault.seconds + longer_by)


async def _lose_leader(strike: _Strike) -> None:
    """It is silent for longer than its lease lasts, and then comes back."""
    silence = strike.chance.choice([_pause, _partition])
    await silence(strike, strike.victim(), _LEASE_SECONDS + 5)


async def _compact(strike: _Strike) -> None:
    store = strike.world.ledger.store
    revision = await store.revision()
    with contextlib.suppress(Expired):
        await store.compact(revision)
    strike.report(f"the store, up to revision {revision}")


def _lag(strike: _Strike, server: Server) -> None:
    server.lags_until = max(server.lags_until, clock.monotonic() + strike.fault.seconds)


async def _lag_cache(strike: _Strike) -> None:
    server = strike.server_of(strike.victim())
    assert server
    _lag(strike, server)
    strike.report(server.program.name)
    await asyncio.sleep(strike.fault.seconds)


async def _restart_stale(strike: _Strike) -> None:
    """A program that has seen the present starts again, and finds only a server that lives in the past."""
    network = strike.world.network
    server = strike.chance.choice(network.servers)
    _lag(strike, server)
    await asyncio.sleep(strike.fault.seconds / 3)
    program = strike.victim()
    # For an elected program, whichever copy takes over.
    kind = program.name.rpartition("-")[0]
    copies = [strike.world.programs[name] for name in _named(strike.world.programs, kind)]
    copies = copies if kind in (MANAGER, SCHEDULER) else [program]
    process = await program.living()
    network.pinned.update(dict.fromkeys(copies, server))
    process.kill()
    strike.report(f"{program.name}, against {server.program.name}")
    await asyncio.sleep(strike.fault.seconds * 2 / 3)
    for copy in copies:
        network.pinned.pop(copy, None)


async def _skew_clock(strike: _Strike) -> None:
    program = strike.victim()
    skew = strike.chance.choice([-1, 1]) * strike.chance.choice([1, 10, 90])
    program.skew += skew
    strike.report(f"{program.name}, by {skew:+} s")
    await asyncio.sleep(strike.fault.seconds)
    program.skew -= skew


async def _lose_node(strike: _Strike) -> None:
    name = strike.victim().name.removeprefix(f"{KUBELET}-")
    strike.world.cut_power(name, strike.fault.seconds)
    strike.report(name)
    await asyncio.sleep(strike.fault.seconds)


async def _replace_node(strike: _Strike) -> None:
    name = strike.victim().name.removeprefix(f"{KUBELET}-")
    strike.report(name)
    await strike.world.replace_node(name, strike.fault.seconds)


KINDS: dict[str, Callable[[_Strike], Awaitable[None]]] = {
    **dict.fromkeys(AT_REQUESTS, _at_a_message(REQUEST)),
    **dict.fromkeys(AT_EVENTS, _at_a_message(EVENT)),
    **dict.fromkeys(AT_THE_STORE, _at_a_message(STORE)),
    "crash": _crash,
    "pause": _pause,
    "partition": _partition,
    "lose-leader": _lose_leader,
    "compact": _compact,
    "lag-cache": _lag_cache,
    "restart-stale": _restart_stale,
    "skew-clock": _skew_clock,
    "lose-node": _lose_node,
    "replace-node": _replace_node,
}
