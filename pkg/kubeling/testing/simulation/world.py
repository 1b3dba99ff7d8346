"""A simulated cluster, put together: each program is built as `cmd/` builds it, and runs as a `Process`."""

import asyncio
import contextlib
import gc
import itertools
import logging
import os
import shutil
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Mapping, Sequence
from functools import partial
from pathlib import Path
from random import Random
from typing import Any, Self, TypeVar, cast

from kubekit.api.core_v1 import Node
from kubekit.api.resources import NODES
from kubekit.apimachinery import chance, clock, virtual_time
from kubekit.apimachinery.backoff import Backoff
from kubekit.apimachinery.errors import AlreadyExists, ApiError, StatusError
from kubekit.apimachinery.objects import Object
from kubekit.apimachinery.tasks import unwrapped_group
from kubekit.apiserver.registry.api import Api
from kubekit.client.leader_election import LeaderElection
from kubekit.client.rest import Client
from kubekit.component_base.in_process import InProcessTransport
from kubekit.component_helpers.hollow import SIMULATED
from kubeling.controller.manager import build_controller_manager
from kubeling.controlplane.options import ControlPlaneOptions
from kubeling.controlplane.server import build_api_server
from kubeling.kubelet.hollow.directions import Directions
from kubeling.kubelet.hollow.kubelet import DEFAULT_CAPACITY, run_hollow_kubelet
from kubeling.scheduler.server import build_scheduler
from kubeling.testing.in_process import PROGRAMS, Blueprint, connect
from kubeling.testing.simulation.ledger import Ledger
from kubeling.testing.simulation.logs import Listener, taking_logs
from kubeling.testing.simulation.machines import Machine
from kubeling.testing.simulation.network import Link, Network, Server
from kubeling.testing.simulation.processes import Process, ProcessLoop, Program
from kubeling.testing.simulation.storage import StoreLink

T = TypeVar("T")

API_SERVER = "kube-apiserver"
MANAGER = "kube-controller-manager"
SCHEDULER = "kube-scheduler"
KUBELET = "kubelet"
_IN_MEMORY = "/dev/shm"
_WRITES_BETWEEN_COLLECTIONS = 5000


class World:
    def __init__(
        self,
        seed: int,
        control_planes: int = 1,
        flags: Mapping[str, Sequence[str]] | None = None,
        programs: Sequence[str] = PROGRAMS,
    ) -> None:
        """With several control planes, the controller managers and the schedulers elect a leader."""
        self.ledger = Ledger()
        self.network = Network(seed)
        self.admin = self.client("admin")
        # It is never run, so only a pod's own annotations say how it ends.
        self.directions = Directions(self.admin, lambda _: None)
        self.programs: dict[str, Program] = {}
        self.machines: dict[str, Machine] = {}
        self.first_api: Api | None = None
        # What happened, for people to read: (time, text).
        self.notes: list[tuple[float, str]] = []
        # Called with the text of each failure that a program did not expect.
        self.on_crash: Callable[[str], object] = lambda _: None
        # Called with a program's name and each line that it logs.
        self.log_listeners: list[Listener] = []
        self.on_pod_start: Callable[[Machine, str, str], object] = lambda *_: None
        self._seed = seed
        self._control_planes = control_planes
        self._flags = flags or {}
        self._wanted = programs
        self._supervisors: list[asyncio.Task[None]] = []
        self._identities: dict[Process, tuple[str, str]] = {}
        self._nodes: dict[str, Node] = {}

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[Self]:
        """Raises ConfigError. `admin` is a client that meets no fault but those of the API servers."""
        # Kubelets keep their pods' records in files, which a disk would make slow.
        place = _IN_MEMORY if os.access(_IN_MEMORY, os.W_OK) else None
        with tempfile.TemporaryDirectory(prefix="kubeling-", dir=place) as folder, taking_logs(self._hear):
            self._blueprint = Blueprint(Path(folder), self._flags)
            try:
                async with unwrapped_group() as self._group:
                    await self._start_control_planes()
                    self._supervisors.append(self._group.create_task(self._collect_garbage()))
                    yield self
                    for supervisor in self._supervisors:
                        supervisor.cancel()
            finally:
                await asyncio.sleep(1)  # for the killed processes to unwind

    def note(self, text: str) -> None:
        self.notes.append((clock.monotonic(), text))

    def client(self, name: str) -> Client:
        """An administrator on a host of its own, which faults of the network can strike."""
        program = Program(name, lambda _: asyncio.Future(), 0)
        return connect("admin", Link(self.network, Process(program, 0)))

    def leader_of(self, kind: str) -> Program | None:
        """The controller manager or the scheduler that holds the lease."""
        if self._control_planes == 1:
            return self.programs.get(f"{kind}-1")
        return self.programs.get(self._lease_holder(kind).partition("_")[0])

    def is_deposed(self, process: Process) -> bool:
        """Whether another process may have taken its place."""
        if process not in self._identities:
            return not process.alive
        kind, identity = self._identities[process]
        return self._lease_holder(kind) != identity

    async def add_node(self, name: str, capacity: Mapping[str, str], labels: Mapping[str, str]) -> None:
        """Makes the Node, and starts its kubelet if this world has kubelets."""
        labels = {SIMULATED: "true", "kubernetes.io/hostname": name, "kubernetes.io/os": "linux", **labels}
        node: Node = {"metadata": {"name": name, "labels": labels}, "status": {"capacity": dict(capacity)}}
        if "hollow-nodes" not in self._wanted:
            node["status"]["capacity"] = node["status"]["allocatable"] = {**DEFAULT_CAPACITY, **capacity}
            node["status"]["conditions"] = [{"type": "Ready", "status": "True"}]
        self._nodes[name] = node
        await self._register(node)
        if "hollow-nodes" in self._wanted:
            self.machines[name] = Machine(name, self.directions, self._pod_started)
            self._start(f"{KUBELET}-{name}", partial(self._run_kubelet, name))

    def cut_power(self, name: str, seconds: float) -> None:
        kubelet = self.programs[f"{KUBELET}-{name}"]
        kubelet.down_until = max(kubelet.down_until, clock.monotonic() + seconds)
        if kubelet.process:
            kubelet.process.kill()
        self.machines[name].cut_power()

    async def replace_node(self, name: str, seconds: float) -> None:
        """The machine is lost for good. Its Node is deleted, and a new machine comes under the same name."""
        kubelet = self.programs[f"{KUBELET}-{name}"]
        self.cut_power(name, seconds)
        self.machines[name] = Machine(name, self.directions, self._pod_started)
        shutil.rmtree(self._blueprint.kubelet.root_dir / name, ignore_errors=True)
        if old := self.ledger.objects[NODES.plural].get(name):
            while old["metadata"]["uid"] in self.ledger.by_uid:
                kubelet.down_until = max(kubelet.down_until, clock.monotonic() + 60)
                with contextlib.suppress(ApiError):
                    await self.admin.delete(NODES, "", name, uid=old["metadata"]["uid"])
                await asyncio.sleep(0.5)
        kubelet.down_until = clock.monotonic() + seconds
        await asyncio.sleep(seconds)
        await self._register(self._nodes[name])

    async def _start_control_planes(self) -> None:
        blueprint = self._blueprint
        numbers = range(1, self._control_planes + 1)
        for number in numbers:
            options = blueprint.api_server(f"192.0.2.{number}")
            # Built once here, so that a bad flag is raised to the caller.
            if number == 1:
                await build_api_server(options, Ledger().store)
            program = self._start(f"{API_SERVER}-{number}", partial(self._run_api_server, options))
            self.network.servers.append(Server(program))
            while not self.network.servers[-1].listening:
                await asyncio.sleep(0.01)
        for resource, binding in blueprint.roles(self._wanted):
            await self.admin.create(resource, binding)
        builders: dict[str, Callable[[Client], Any]] = {}
        if MANAGER in self._wanted:
            builders[MANAGER] = partial(build_controller_manager, blueprint.controller_manager())
        if SCHEDULER in self._wanted:
            builders[SCHEDULER] = partial(build_scheduler, blueprint.scheduler())
        for kind, build in builders.items():
            build(self.admin)  # raises for a bad file of the user's
            for number in numbers:
                self._start(f"{kind}-{number}", partial(self._run_elected, kind, build))

    def _start(self, name: str, main: Callable[[Process], Awaitable[object]]) -> Program:
        program = self.programs[name] = Program(name, main, Random(f"{self._seed}/{name}").getrandbits(64))
        self._supervisors.append(self._group.create_task(program.supervise()))
        return program

    async def _run_api_server(self, options: ControlPlaneOptions, process: Process) -> None:
        server = next(each for each in self.network.servers if each.program is process.program)
        port = InProcessTransport()
        async with contextlib.AsyncExitStack() as stack:
            try:
                app = await build_api_server(
                    options, StoreLink(self.ledger.store, self.network, server, process)
                )
                await stack.enter_async_context(app.running())
            except StatusError as error:
                self.note(f"{process.program.name} exits, for want of the store: {error}")
                return
            await stack.enter_async_context(port.serving(app))
            server.listening = process, port
            self.first_api = self.first_api or app.plane.api
            await asyncio.Future()

    async def _run_elected(self, kind: str, build: Callable[[Client], Any], process: Process) -> None:
        client = connect(kind, Link(self.network, process))
        await client.wait_until_serving()
        lead = build(client).run
        if self._control_planes == 1:
            await lead()
            return
        identity = f"{process.program.name}_{chance.uid()}"
        self._identities[process] = kind, identity
        await LeaderElection(client.on_own_connections(), "kube-system", kind, identity=identity).run(lead)

    async def _run_kubelet(self, name: str, process: Process) -> None:
        client = connect("hollow-nodes", Link(self.network, process))
        await run_hollow_kubelet(self._blueprint.kubelet, self._nodes[name], self.machines[name], client)

    async def _register(self, node: Node) -> None:
        backoff = Backoff(0.1, 2)
        while node["metadata"]["name"] not in self.ledger.objects[NODES.plural]:
            try:
                await self.admin.create(NODES, node)
            except ApiError as error:
                if (
                    isinstance(error, StatusError)
                    and error.code < 429
                    and not isinstance(error, AlreadyExists)
                ):
                    raise
                await asyncio.sleep(backoff.next_delay())

    def _pod_started(self, machine: Machine, key: str, uid: str) -> None:
        self.on_pod_start(machine, key, uid)

    def _lease_holder(self, kind: str) -> str:
        lease: Object = self.ledger.objects["leases"].get(f"kube-system/{kind}", {"spec": {}})
        return cast(str, lease["spec"].get("holderIdentity", ""))

    async def _collect_garbage(self) -> None:
        """Python would do it at moments that no seed decides, and a collection can close a generator."""
        for number in itertools.count(1):
            collected_at = self.ledger.writes
            while self.ledger.writes < collected_at + _WRITES_BETWEEN_COLLECTIONS:
                await asyncio.sleep(60)
            gc.collect(generation=1 if number % 20 else 2)

    def _hear(self, program: str, record: logging.LogRecord) -> None:
        if record.exc_info:  # a traceback is logged only for a bug
            trace = logging.Formatter().formatException(record.exc_info)
            self.on_crash(f"{program}: {record.msg}\n{trace}")
        elif record.msg in ("Became the leader", "Leadership lost"):
            self.note(f"{program}: {record.msg}")
        for listener in self.log_listeners:
            listener(program, record)


def run(main: Coroutine[Any, Any, T], seed: int) -> T:
    """`asyncio.run`, for a coroutine that makes a `World`."""
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        return virtual_time.run(main, seed, ProcessLoop)
    finally:
        if was_collecting:
            gc.enable()
