"""The clients of a fault run: they write, read and watch, and note what they see."""

import asyncio
import contextlib
import random
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from kubekit.api.resource import Resource
from kubekit.api.resources import (
    CONFIG_MAPS,
    DEPLOYMENTS,
    JOBS,
    NODES,
    PODS,
    SECRETS,
    SERVICES,
    STATEFUL_SETS,
)
from kubekit.apimachinery import chance, clock
from kubekit.apimachinery.errors import ApiError, Conflict, Expired
from kubekit.apimachinery.objects import has_condition, random_suffix
from kubekit.client.rest import Client, ObjectList

from . import workloads
from .history import History, Read, Value, Watch, Write
from .workloads import NAMESPACE, REGISTER_NAMES, manifest

WATCHED = (CONFIG_MAPS, SECRETS, SERVICES, PODS, NODES, JOBS)
_PATIENCE_SECONDS = 4
SPARE_NODES = ("spare-1", "spare-2", "spare-3")
# Each is a step, and the mean pause after it.
Habits = list[tuple[Callable[[], Awaitable[None]], float]]


def _scope(resource: Resource[Any]) -> dict[str, str]:
    labels = "register" if resource is CONFIG_MAPS else ""
    return {"namespace": NAMESPACE if resource.namespaced else "", "labels": labels}


async def list_watched(client: Client, resource: Resource[Any]) -> ObjectList[Any]:
    return await client.list(resource, **_scope(resource))


async def keep_watching(client: Client, resource: Resource[Any], history: History) -> None:
    watch = None
    version = ""
    while True:
        try:
            if not watch or watch.expired:
                listed = await list_watched(client, resource)
                version = listed.resource_version
                watch = Watch(resource.plural, int(version), listed.items)
                history.watches.append(watch)
            async for event, obj in client.watch(
                resource, resource_version=version, seconds=30, **_scope(resource)
            ):
                version = obj["metadata"]["resourceVersion"]
                if event != "BOOKMARK":
                    obj["metadata"].pop("managedFields", None)
                    watch.events.append((event, obj))
        except Expired:
            assert watch
            watch.expired = True
        except ApiError:
            await asyncio.sleep(0.2)


class Actor:
    """Has connections of its own, so that several actors reach several API servers."""

    def __init__(self, client: Client, history: History, seed: str) -> None:
        self.client = client
        self._history = history
        self._seeds = random.Random(seed)

    @property
    def _chance(self) -> random.Random:
        return chance.source()

    def habits(self) -> Habits:
        return [
            (self._swap, 0.1),
            (self._list, 0.4),
            (self._use_quota, 0.6),
            (self._claim_addresses, 2),
            (self._change_nodes, 8),
        ]

    async def run(self, stop: asyncio.Event) -> None:
        await asyncio.gather(*(self._repeat(step, pause, stop) for step, pause in self.habits()))

    async def _repeat(
        self, step: Callable[[], Awaitable[None]], mean_pause: float, stop: asyncio.Event
    ) -> None:
        """Each step has its time and its chance beforehand, so a fault in one changes nothing of the others."""
        schedule = random.Random(self._seeds.random())
        due = clock.monotonic()
        while not stop.is_set():
            with chance.seeded(schedule.getrandbits(64)), contextlib.suppress(ApiError, TimeoutError):
                if due > clock.monotonic() - mean_pause:  # or else the step before has taken its time
                    async with asyncio.timeout(_PATIENCE_SECONDS):
                        await step()
            due += schedule.uniform(0, 2 * mean_pause)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout_at(due):
                    await stop.wait()

    async def _swap(self) -> None:
        began = clock.monotonic()
        register: Any = await self.client.get(CONFIG_MAPS, NAMESPACE, self._chance.choice(REGISTER_NAMES))
        old = Value.of(register)
        self._history.reads.append(Read(old, began, clock.monotonic()))
        write = Write(Value(old.register, old.count + 1, random_suffix(10)), "unknown", 0)
        self._history.writes.append(write)
        register["data"] = {"count": str(write.value.count), "token": write.value.token}
        try:
            await self.client.update(CONFIG_MAPS, register)
        except Conflict:
            write.outcome = "lost"
        else:
            write.outcome = "won"
            write.ended = clock.monotonic()

    async def _list(self) -> None:
        began = clock.monotonic()
        registers = (await list_watched(self.client, CONFIG_MAPS)).items
        self._history.reads += [Read(Value.of(each), began, clock.monotonic()) for each in registers]

    async def _use_quota(self) -> None:
        await self._make_or_delete(SECRETS, manifest("v1", "Secret", f"secret-{self._chance.randrange(8)}"))

    async def _claim_addresses(self) -> None:
        """From so few that the Services fight over them."""
        pick = self._chance.randrange
        port = {"port": 80, "nodePort": self._chance.choice([0, 30000 + pick(3)])}
        spec = {
            "type": "NodePort",
            "clusterIP": self._chance.choice(["", f"10.96.0.{20 + pick(3)}"]),
            "ports": [port],
        }
        await self._make_or_delete(SERVICES, manifest("v1", "Service", f"service-{pick(8)}", spec=spec))

    async def _change_nodes(self) -> None:
        """These have no machine, and are there to be given pod ranges."""
        node = {"metadata": {"name": self._chance.choice(SPARE_NODES)}, "spec": {"unschedulable": True}}
        await self._make_or_delete(NODES, node)

    async def _make_or_delete(self, resource: Resource[Any], obj: Any) -> None:
        if self._chance.random() < 0.6:
            await self.client.create(resource, obj)
        else:
            await self.client.delete(resource, obj["metadata"].get("namespace", ""), obj["metadata"]["name"])


class LabActor(Actor):
    """Also changes the workloads, whose containers report to the folder `shared`."""

    def __init__(self, client: Client, history: History, seed: str, shared: Path) -> None:
        super().__init__(client, history, seed)
        self._shared = shared

    def habits(self) -> Habits:
        return [*super().habits(), (self._change_workloads, 4)]

    async def _change_workloads(self) -> None:
        client = self.client
        pick = self._chance.randrange
        match pick(6):
            case 0:
                await client.patch(DEPLOYMENTS, NAMESPACE, "web", {"spec": {"replicas": 1 + pick(6)}})
            case 1:
                rolled = {"spec": {"template": {"metadata": {"annotations": {"roll": random_suffix()}}}}}
                await client.patch(
                    *self._chance.choice([(DEPLOYMENTS, NAMESPACE, "web"), (STATEFUL_SETS, NAMESPACE, "db")]),
                    rolled,
                )
            case 2:
                await client.patch(STATEFUL_SETS, NAMESPACE, "db", {"spec": {"replicas": 1 + pick(3)}})
            case 3:
                await client.delete(PODS, NAMESPACE, f"db-{pick(2)}")
            case _:
                jobs = (await client.list(JOBS, NAMESPACE)).items
                if sum(not has_condition(job, "Complete") for job in jobs) < 2:
                    job: Any = workloads.job(f"job-{random_suffix()}", self._shared)
                    await client.create(JOBS, job)
