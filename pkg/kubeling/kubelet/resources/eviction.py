"""Evicting pods before the node runs out of memory, disk or process IDs, and those that outgrow their disk limits."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from kubekit.api.core_v1 import Pod
from kubekit.apimachinery import clock
from kubekit.apimachinery.klog import get_logger
from kubekit.apimachinery.objects import AnyObject, dig
from kubekit.apimachinery.quantity import Quantity
from kubekit.apimachinery.tasks import gather_all
from kubekit.component_helpers.pod_resources import pod_limits, pod_requests
from kubekit.component_helpers.pods import containers_of
from kubeling.kubelet.config import ResourceSettings
from kubeling.kubelet.context import KubeletContext
from kubeling.kubelet.pod.status import Verdict
from kubeling.kubelet.pod.worker import PodWorker
from kubeling.kubelet.resources.stats import Stats
from kubeling.kubelet.resources.thresholds import SIGNALS, parse_threshold
from kubeling.kubelet.sources.origin import is_critical

log = get_logger(__name__)

_STOP_PATIENCE = 30
_USAGE_PATHS = {
    "memory": ("memory", "workingSetBytes"),
    "ephemeral-storage": ("ephemeral-storage", "usedBytes"),
    "inodes": ("ephemeral-storage", "inodesUsed"),
    "pids": ("process_stats", "process_count"),
}


class Level(NamedTuple):
    available: int
    capacity: int


class Breach(NamedTuple):
    signal: str
    threshold: int
    available: int
    hard: bool


def levels_of(node: AnyObject) -> dict[str, Level]:
    """From the node's part of the stats summary."""
    memory = node["memory"]
    pids = node["rlimit"]
    available = min(memory["availableBytes"], node["systemContainers"][0]["memory"]["availableBytes"])
    levels = {
        "memory.available": Level(available, memory["availableBytes"] + memory["workingSetBytes"]),
        "pid.available": Level(pids["maxpid"] - pids["curproc"], pids["maxpid"]),
    }
    for name, disk in ("nodefs", node["fs"]), ("imagefs", node["runtime"]["imageFs"]):
        levels[f"{name}.available"] = Level(disk["availableBytes"], disk["capacityBytes"])
        levels[f"{name}.inodesFree"] = Level(disk["inodesFree"], disk["inodes"])
    return levels


@dataclass
class PressureGauge:
    """Turns levels into conditions and breaches, with the grace and transition periods."""

    settings: ResourceSettings
    _soft_since: dict[str, float] = field(default_factory=dict)
    _last_pressed: dict[str, float] = field(default_factory=dict)

    def read(self, levels: Mapping[str, Level], now: float) -> tuple[set[str], list[Breach]]:
        """The node's pressure conditions, and the breaches that call for an eviction, memory first."""
        hard = list(_breaches(self.settings.eviction_hard, levels, hard=True))
        soft = list(_breaches(self.settings.eviction_soft, levels, hard=False))
        self._soft_since = {breach.signal: self._soft_since.get(breach.signal, now) for breach in soft}
        self._last_pressed |= {SIGNALS[breach.signal][0]: now for breach in hard + soft}
        lingering = self.settings.eviction_pressure_transition_period
        conditions = {
            name for name, when in self._last_pressed.items() if when == now or now - when < lingering
        }
        due = [
            b
            for b in soft
            if now - self._soft_since[b.signal] >= self.settings.eviction_soft_grace_period[b.signal]
        ]
        return conditions, sorted(hard + due, key=lambda breach: list(SIGNALS).index(breach.signal))


def _breaches(thresholds: list[str], levels: Mapping[str, Level], hard: bool) -> Iterator[Breach]:
    for threshold in map(parse_threshold, thresholds):
        available, capacity = levels[threshold.signal]
        if capacity and available < threshold.of(capacity):
            yield Breach(threshold.signal, threshold.of(capacity), available, hard)


def eviction_rank(pod: Pod, stats: AnyObject, resource: str) -> tuple[bool, int, int]:
    """The lowest goes first: those above their request, then by priority, then by how far above."""
    excess = (
        dig(stats, *_USAGE_PATHS[resource], default=0)
        - pod_requests(pod["spec"]).get(resource, Quantity()).value
    )
    return (
        excess <= 0 and resource in ("memory", "ephemeral-storage"),
        pod["spec"].get("priority", 0),
        -excess,
    )


def _disk_limits(pod: Pod) -> Iterator[tuple[str, str, str]]:
    """What is limited ("volume", "container" or "pod"), its name, and the limit."""
    for volume in pod["spec"].get("volumes", ()):
        if limit := volume.get("emptyDir", {}).get("sizeLimit"):
            yield "volume", volume["name"], limit
    for container in containers_of(pod["spec"]):
        if limit := ((container.get("resources") or {}).get("limits") or {}).get("ephemeral-storage"):
            yield "container", container["name"], limit
    if total := pod_limits(pod["spec"]).get("ephemeral-storage"):
        yield "pod", "", str(total)


def exceeded_disk_limit(pod: Pod, stats: AnyObject) -> str | None:
    used = {("volume", volume["name"]): volume["usedBytes"] for volume in stats["volume"]}
    used |= {
        ("container", c["name"]): c["rootfs"]["usedBytes"] + c["logs"]["usedBytes"]
        for c in stats["containers"]
    }
    used["pod", ""] = stats["ephemeral-storage"]["usedBytes"]
    for what, name, limit in _disk_limits(pod):
        if 0 < Quantity.parse(limit).value < used.get((what, name), 0):
            return {
                "volume": f'Usage of EmptyDir volume "{name}" exceeds the limit "{limit}". ',
                "container": f'Container {name} exceeded its local ephemeral storage limit "{limit}". ',
                "pod": f"Pod ephemeral local storage usage exceeds the total limit of containers {limit}. ",
            }[what]
    return None


class EvictionManager:
    def __init__(
        self,
        kubelet: KubeletContext,
        stats: Stats,
        workers: Callable[[], Collection[PodWorker]],
        reclaim_disk: Callable[[], Awaitable[None]],
    ) -> None:
        self._kubelet = kubelet
        self._stats = stats
        self._workers = workers
        self._reclaim_disk = reclaim_disk
        self._gauge = PressureGauge(kubelet.config.resources)

    async def check(self) -> None:
        """Evicts one pod at a time, and measures again before the next."""
        await gather_all([self._enforce_disk_limits(), self._relieve_pressure()])

    async def _relieve_pressure(self) -> None:
        breaches = await self._read()
        if any(SIGNALS[breach.signal][0] == "DiskPressure" for breach in breaches):
            try:
                await self._reclaim_disk()
            except OSError as error:  # then a pod has to go
                log.error("Could not reclaim disk space", error)
            breaches = await self._read()
        if breaches:
            await self._evict_for(breaches[0])

    def _candidates(self) -> list[PodWorker]:
        return [worker for worker in self._workers() if not is_critical(worker.pod)]

    async def _read(self) -> list[Breach]:
        readiness = self._kubelet.readiness
        pressures, breaches = self._gauge.read(levels_of(await self._stats.node()), clock.monotonic())
        if pressures != readiness.pressures:
            readiness.pressures = pressures
            readiness.changed.set()
        return breaches

    async def _enforce_disk_limits(self) -> None:
        if limited := [worker for worker in self._candidates() if any(_disk_limits(worker.pod))]:
            measured = await self._stats.pods(limited, with_disk=True)
            for worker in limited:
                if worker.uid in measured and (
                    message := exceeded_disk_limit(worker.pod, measured[worker.uid])
                ):
                    worker.fail(Verdict("Evicted", message), 0)

    async def _evict_for(self, breach: Breach) -> None:
        kubelet = self._kubelet
        (condition, resource) = SIGNALS[breach.signal]
        workers = self._candidates()
        kubelet.events.warning(
            kubelet.node.reference, "EvictionThresholdMet", f"Attempting to reclaim {resource}"
        )
        if not workers:
            return
        measured = await self._stats.pods(workers, with_disk=condition == "DiskPressure")
        victim = min(
            workers, key=lambda worker: eviction_rank(worker.pod, measured.get(worker.uid, {}), resource)
        )
        threshold, available = (
            Quantity.of(amount, "binary") for amount in (breach.threshold, breach.available)
        )
        message = f"The node was low on resource: {resource}. Threshold quantity: {threshold}, available: {available}. "
        allowed = 0 if breach.hard else kubelet.config.resources.eviction_max_pod_grace_period
        own = victim.pod["spec"]["terminationGracePeriodSeconds"]
        victim.fail(Verdict("Evicted", message, disruption=True), own if allowed < 0 else min(own, allowed))
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_STOP_PATIENCE):
                await victim.stopped.wait()
