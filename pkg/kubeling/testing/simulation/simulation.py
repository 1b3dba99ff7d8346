"""`Simulation`: describe nodes, a workload and faults, and get back what happened."""

import asyncio
import dataclasses
import json
import math
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from kubekit.apimachinery import clock, yaml_codec
from kubekit.apimachinery.config_files import ConfigError, nearest, validate_config
from kubekit.apimachinery.errors import StatusError
from kubekit.apimachinery.objects import Object, clone
from kubekit.apimachinery.tasks import Job, background
from kubekit.component_helpers.hollow import EXIT_AFTER
from kubeling.scheduler.config import SchedulerConfig
from kubeling.scheduler.plugin_api import Plugin
from kubeling.testing.in_process import PROGRAMS
from kubeling.testing.simulation import world as worlds
from kubeling.testing.simulation.fault_mix import draw
from kubeling.testing.simulation.faults import KINDS, Saboteur, SimulatedFault, objection_to
from kubeling.testing.simulation.promises import Referee
from kubeling.testing.simulation.records import Recorder, SimulationResult, Strike
from kubeling.testing.simulation.workload import PodEnder, Shortcut, Step, Workload
from kubeling.testing.simulation.world import API_SERVER, KUBELET, MANAGER, SCHEDULER, World

_SECONDS_TO_SETTLE = 5
_EMPTY_CONFIG = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}


@dataclasses.dataclass(frozen=True)
class _Node:
    at: float
    capacity: dict[str, str]
    labels: dict[str, str]


class Simulation:
    """The real API server, controllers, scheduler and hollow kubelets, in this process and on virtual time.

    It needs no etcd, root or network. Times are seconds from the beginning. docs/simulation.md is the manual.
    """

    def __init__(
        self,
        seed: int = 0,
        *,
        scheduler_config: str | os.PathLike[str] | Mapping[str, Any] | None = None,
        plugins: Sequence[type[Plugin]] = (),
        controller_files: Sequence[str | os.PathLike[str]] = (),
        flags: Mapping[str, Sequence[str]] | None = None,
        control_planes: int = 1,
        scheduling_only: bool = False,
    ) -> None:
        """`scheduler_config` is a KubeSchedulerConfiguration or its file, and `plugins` join each of its profiles.

        With `scheduling_only`, no controllers and no kubelets run, which is far faster.
        """
        self._seed = seed
        self._scheduler_config = _scheduler_config(scheduler_config, plugins)
        self._flags = {name: list(each) for name, each in (flags or {}).items()}
        self._control_planes = control_planes
        self._scheduling_only = scheduling_only
        self._kinds = [API_SERVER, SCHEDULER] if scheduling_only else [API_SERVER, MANAGER, SCHEDULER]
        self._nodes: dict[str, _Node] = {}
        self._steps: list[Step] = []
        self._faults: list[SimulatedFault] = []
        self._priorities: set[int] = set()
        if control_planes < 1:
            raise ValueError("control_planes must be at least 1")
        if controller_files and scheduling_only:
            raise ValueError(
                "controller_files cannot be combined with scheduling_only, which runs no controllers"
            )
        if isinstance(controller_files, str) or any(isinstance(each, str) for each in (flags or {}).values()):
            raise ValueError("controller_files, and each program's flags, must be a list and not a string")
        for name in sorted(self._flags.keys() - self._kinds):
            raise ValueError(f"flags: {name!r} is not one of {', '.join(self._kinds)}")
        for path in controller_files:
            self._flags.setdefault(MANAGER, []).append(f"--controller-file={path}")
        if scheduling_only:  # no controller would lift that taint
            self._flags.setdefault(API_SERVER, []).append("--disable-admission-plugins=TaintNodesByCondition")

    def add_node(
        self,
        name: str,
        *,
        cpu: str | float = "16",
        memory: str | int = "64Gi",
        pods: int = 110,
        labels: Mapping[str, str] | None = None,
        at: float = 0,
    ) -> None:
        """Those that are there from time 0 are ready by then."""
        if name in self._nodes:
            raise ValueError(f"there is a node named {name} already")
        capacity = {"cpu": str(cpu), "memory": str(memory), "pods": str(pods)}
        self._nodes[name] = _Node(_seconds("at", at), capacity, dict(labels or {}))

    def add_pod(
        self,
        name: str,
        *,
        at: float = 0,
        runs_for: float | None = None,
        cpu: str | float = "0",
        memory: str | int = "0",
        priority: int = 0,
        labels: Mapping[str, str] | None = None,
        spec: Mapping[str, Any] | None = None,
    ) -> None:
        """A pod in the namespace `default`. `runs_for` counts from its start, and `spec` has further fields."""
        _seconds("at", at)
        requests = {"cpu": str(cpu), "memory": str(memory)}
        container = {"name": "main", "image": "simulated", "resources": {"requests": requests}}
        own: Object = {
            "containers": [container],
            "restartPolicy": "Never",
            "automountServiceAccountToken": False,
        }
        metadata: Object = {"namespace": "default", "name": name, "labels": dict(labels or {})}
        if runs_for is not None:
            metadata["annotations"] = {EXIT_AFTER: f"{_seconds('runs_for', runs_for):.3f}s"}
        if priority:
            own["priorityClassName"] = f"priority-{priority}"
        if priority and priority not in self._priorities:
            self._priorities.add(priority)
            header = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass"}
            self.apply({**header, "metadata": {"name": own["priorityClassName"]}, "value": priority})
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": own | clone(dict(spec or {}))}
        self._steps.append(Step(at, "create", pod))

    def apply(self, manifest: Mapping[str, Any], *, at: float = 0) -> None:
        """Makes or changes any object, by server-side apply."""
        self._steps.append(Step(_seconds("at", at), "apply", _checked(manifest)))

    def delete(self, manifest: Mapping[str, Any], *, at: float) -> None:
        self._steps.append(Step(_seconds("at", at), "delete", _checked(manifest)))

    def add_fault(self, kind: str, *, at: float, target: str = "", seconds: float = 5) -> None:
        """`target` is a node, a program such as `kube-scheduler`, or one copy such as `kube-apiserver-2`."""
        if kind not in KINDS:
            raise ValueError(f"unknown fault {kind!r}{nearest(kind, KINDS)}; there are: {', '.join(KINDS)}")
        self._faults.append(SimulatedFault(_seconds("at", at), kind, target, _seconds("seconds", seconds)))

    def add_random_faults(self, count: int, *, until: float) -> None:
        """Of every kind, as the seed decides."""
        if self._scheduling_only:
            raise ValueError(
                "random faults strike controllers and kubelets too, and scheduling_only has none"
            )
        self._faults += draw(self._seed + len(self._faults), count, _seconds("until", until))

    def run(self, seconds: float, *, sample_every: float = 60) -> SimulationResult:
        """Every call gives the same result. Raises ValueError for what the cluster cannot take."""
        _seconds("seconds", seconds)
        if not _seconds("sample_every", sample_every):
            raise ValueError("sample_every must be more than 0")
        faults = [self._aimed(fault) for fault in self._faults]
        with tempfile.TemporaryDirectory(prefix="kubeling-") as folder:
            flags = clone(self._flags)
            if self._scheduler_config:
                Path(folder, "scheduler.json").write_text(json.dumps(self._scheduler_config))
                flags.setdefault(SCHEDULER, []).append(f"--config={folder}/scheduler.json")
            try:
                return worlds.run(self._run(flags, faults, seconds, sample_every), self._seed)
            except ConfigError as error:
                raise ValueError(str(error).replace(f"{folder}/scheduler.json", "scheduler_config")) from None

    def _aimed(self, fault: SimulatedFault) -> SimulatedFault:
        """Names a node by its kubelet, and makes sure that the fault will find a victim."""
        if fault.target in self._nodes:
            fault = dataclasses.replace(fault, target=f"{KUBELET}-{fault.target}")
        programs = [f"{kind}-{number + 1}" for kind in self._kinds for number in range(self._control_planes)]
        if not self._scheduling_only:
            joined = [name for name, node in self._nodes.items() if not node.at or node.at < fault.at]
            programs += [f"{KUBELET}-{name}" for name in joined]
        if objection := objection_to(fault, programs):
            raise ValueError(f"the fault {fault.kind} at {fault.at:g} s {objection}")
        return fault

    async def _run(
        self, flags: Mapping[str, Sequence[str]], faults: list[SimulatedFault], seconds: float, period: float
    ) -> SimulationResult:
        world = World(
            self._seed, self._control_planes, flags, [SCHEDULER] if self._scheduling_only else PROGRAMS
        )
        world.network.is_calm = not faults
        recorder = Recorder(world.ledger)
        referee = Referee(world)
        saboteur = Saboteur(world, self._seed)
        async with world.running():
            for name, node in self._nodes.items():
                if not node.at:
                    await self._join(world, name)
            await asyncio.sleep(_SECONDS_TO_SETTLE)
            began = recorder.began = clock.monotonic()
            async with background(*self._jobs(world, recorder), *map(saboteur.inflict, faults)):
                for number in range(int(seconds / period) + 1):
                    await asyncio.sleep(began + number * period - clock.monotonic())
                    recorder.sample(number * period)
                await asyncio.sleep(began + seconds - clock.monotonic())
                recorder.end(seconds)
                world.ledger.listeners.clear()
                result = recorder.result
                result.faults = [
                    Strike(at - began, fault.kind, victim) for at, fault, victim in saboteur.struck
                ]
                result.broken = [dataclasses.replace(each, at=each.at - began) for each in referee.broken]
                result.objects = {name: dict(objects) for name, objects in world.ledger.objects.items()}
                result.digest = world.ledger.digest
        return result

    def _jobs(self, world: World, recorder: Recorder) -> Iterator[Job]:
        # Without faults, the first server lives to the end.
        shortcut = Shortcut(world.first_api) if world.first_api and world.network.is_calm else None
        yield Workload(world.client("user"), recorder, shortcut).play(self._steps)
        for name, node in self._nodes.items():
            if node.at:
                yield self._join(world, name)
        if self._scheduling_only:
            ender = PodEnder(shortcut or world.admin, world.directions)
            world.ledger.listeners.append(ender.notice)
            yield ender.run()

    async def _join(self, world: World, name: str) -> None:
        node = self._nodes[name]
        await asyncio.sleep(node.at)
        try:
            await world.add_node(name, node.capacity, node.labels)
        except StatusError as error:
            raise ValueError(f"cannot add the node {name}: {error}") from None


def _seconds(name: str, value: float) -> float:
    if not isinstance(value, int | float) or not 0 <= value < math.inf:
        raise ValueError(f"{name} must be a number of seconds, 0 or more, and is {value!r}")
    return value


def _checked(manifest: Mapping[str, Any]) -> Object:
    match manifest:
        case {"apiVersion": str(), "kind": str(), "metadata": {"name": str()}}:
            return clone(dict(manifest))
    raise ValueError("a manifest must be a dict with apiVersion, kind and metadata.name")


def _scheduler_config(
    given: str | os.PathLike[str] | Mapping[str, Any] | None, plugins: Sequence[type[Plugin]]
) -> Object | None:
    """One configuration that names all plugins, in a way that holds from any folder. Raises ValueError."""
    if given is None and not plugins:
        return None
    if given is None or isinstance(given, Mapping):
        source, folder, content = (
            "scheduler_config",
            Path.cwd(),
            {**_EMPTY_CONFIG, **clone(dict(given or {}))},
        )
    else:
        source, folder, content = str(given), Path(given).resolve().parent, yaml_codec.load_file(Path(given))
    try:
        validate_config(SchedulerConfig, content, source)
    except ConfigError as error:
        raise ValueError(str(error)) from None
    config: Object = content
    config["profiles"] = config.get("profiles") or [{}]
    for profile in config["profiles"]:
        points = profile["plugins"] = profile.get("plugins") or {}
        named = [each for point in points.values() for side in (point or {}).values() for each in side or ()]
        for entry in *named, *(profile.get("pluginConfig") or ()):
            if entry["name"].rpartition(":")[0].endswith(".py"):
                entry["name"] = str(folder / entry["name"])
        everywhere = points["multiPoint"] = points.get("multiPoint") or {}
        ours = [{"name": f"{plugin.__module__}:{plugin.__qualname__}"} for plugin in plugins]
        everywhere["enabled"] = [*(everywhere.get("enabled") or ()), *ours]
    return config
