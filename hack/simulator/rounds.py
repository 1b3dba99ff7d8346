"""One round: a new cluster, work and faults for some minutes, then healing, and the promises checked throughout.

A run is made of rounds so that a failure can be replayed, and shrunk, without all that came before it.
"""

import asyncio
import dataclasses
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from random import Random

from fault_run import checks
from fault_run.clients import keep_watching, list_watched
from fault_run.history import History
from kubekit.api.resources import CONFIG_MAPS, SECRETS, SERVICES
from kubekit.apimachinery import clock
from kubekit.apimachinery.tasks import background, run_all, run_until_first_ends
from kubeling.testing.simulation import world as worlds
from kubeling.testing.simulation.fault_mix import draw
from kubeling.testing.simulation.faults import Saboteur, SimulatedFault
from kubeling.testing.simulation.ledger import Change
from kubeling.testing.simulation.promises import Broken, Referee
from kubeling.testing.simulation.world import World

from . import workloads
from .recovery import recover

FAULTS_IN_A_ROUND = 500
_SECONDS_FOR_A_FAULT = 0.5
_LEAST_SECONDS = 30
_SECONDS_BETWEEN_CHECKS = 20
_WATCHED = (CONFIG_MAPS, SECRETS, SERVICES)
_FLAGS = {
    "kube-apiserver": ["--etcd-compaction-interval=60s"],
    "kube-controller-manager": ["--node-monitor-grace-period=25s"],
}


@dataclass(frozen=True)
class Plan:
    seed: int
    seconds: float
    # By their numbers in the run, which count from 1.
    faults: dict[int, SimulatedFault]
    left_out: dict[int, SimulatedFault] = field(default_factory=dict)

    def with_only(self, numbers: Collection[int]) -> "Plan":
        every = sorted((self.faults | self.left_out).items())
        kept = {number: fault for number, fault in every if number in numbers}
        return Plan(
            self.seed, self.seconds, kept, {number: fault for number, fault in every if number not in kept}
        )


@dataclass
class Outcome:
    digest: str = ""
    writes: int = 0
    broken: list[Broken] = field(default_factory=list)
    # When each fault struck, and what it hit.
    struck: list[tuple[float, SimulatedFault, str]] = field(default_factory=list)
    notes: list[tuple[float, str]] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    began: float = 0
    seconds: float = 0
    seconds_to_converge: float = 0


def plans(seed: int, faults: int) -> Iterator[Plan]:
    for first in range(0, max(faults, 1), FAULTS_IN_A_ROUND):
        count = min(FAULTS_IN_A_ROUND, faults - first)
        own_seed = Random(f"{seed}/{first}").getrandbits(48)
        seconds = max(count * _SECONDS_FOR_A_FAULT, _LEAST_SECONDS)
        yield Plan(own_seed, seconds, dict(enumerate(draw(own_seed, count, seconds), first + 1)))


def play(
    plan: Plan, until: float | None = None, prepare: Callable[[World, Referee], object] | None = None
) -> Outcome:
    """Ends at the first broken promise, or at the time `until`."""
    return worlds.run(_play(plan, until, prepare), plan.seed)


async def _play(
    plan: Plan, until: float | None, prepare: Callable[[World, Referee], object] | None
) -> Outcome:
    world = World(plan.seed, control_planes=2, flags=_FLAGS)
    referee = Referee(world)
    saboteur = Saboteur(world, plan.seed)
    outcome = Outcome(broken=referee.broken, struck=saboteur.struck, notes=world.notes)
    world.ledger.listeners.insert(0, lambda change: change.is_heartbeat or outcome.changes.append(change))
    late = asyncio.Event()
    world.ledger.listeners.append(lambda change: until and change.at > until and late.set())
    if prepare:
        prepare(world, referee)
    async with world.running():
        await run_until_first_ends(
            _disturb(plan, world, referee, saboteur, outcome), referee.found.wait(), late.wait()
        )
        outcome.digest = world.ledger.digest
        outcome.writes = world.ledger.writes
        outcome.seconds = clock.monotonic()
    return outcome


async def _disturb(plan: Plan, world: World, referee: Referee, saboteur: Saboteur, outcome: Outcome) -> None:
    for name in workloads.NODE_NAMES:
        await world.add_node(name, workloads.NODE_CAPACITY, {})
    await workloads.populate(world.admin, Random(f"objects/{plan.seed}"))
    await asyncio.sleep(1)
    outcome.began = clock.monotonic()

    history = History()
    user = workloads.User(world.client("user"), history, f"user/{plan.seed}")
    watchers = [world.client(f"watcher-{number}") for number in (1, 2)]
    watching = [keep_watching(client, resource, history) for client in watchers for resource in _WATCHED]
    stop = asyncio.Event()

    async def inflict_all() -> None:
        # One that is left out still has its timer. The order of timers that are due together depends on all others.
        faults = [
            saboteur.inflict(fault) if number in plan.faults else asyncio.sleep(fault.at)
            for number, fault in sorted((plan.faults | plan.left_out).items())
        ]
        await run_all(asyncio.sleep(plan.seconds), *faults)
        stop.set()

    async with background(*watching, _keep_checking(world, referee, history)):
        await run_all(user.run(stop), inflict_all())
        recovery = await recover(world)
        outcome.seconds_to_converge = recovery.seconds
        history.recoveries.append(recovery)
        history.final = {each.plural: (await list_watched(world.admin, each)).items for each in _WATCHED}
        for check in *checks.OF_CLIENTS, checks.all_converges_and_rests:
            referee.report(check.__name__, check(history))


async def _keep_checking(world: World, referee: Referee, history: History) -> None:
    """The watches need not have reached the present yet, so they are judged as if they had expired."""
    while True:
        await asyncio.sleep(_SECONDS_BETWEEN_CHECKS)
        so_far = dataclasses.replace(
            history,
            watches=[dataclasses.replace(watch, expired=True) for watch in history.watches],
            final={
                "configmaps": [it for it in world.ledger.all("configmaps") if "count" in it.get("data", ())]
            },
        )
        for check in checks.OF_CLIENTS:
            referee.report(check.__name__, check(so_far))
