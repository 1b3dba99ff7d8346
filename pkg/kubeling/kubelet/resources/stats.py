"""What the node and its pods use, in the form of the Summary API."""

import asyncio
import contextlib
import os
from collections.abc import Callable, Collection, Mapping
from pathlib import Path

from cri_api.v1 import api_pb2 as cri

from kubekit.apimachinery import clock
from kubekit.apimachinery.klog import get_logger
from kubekit.apimachinery.objects import Object
from kubekit.apimachinery.quantity import Quantity
from kubekit.apimachinery.times import format_time
from kubekit.apimachinery.trees import Usage
from kubeling.kubelet.context import KubeletContext
from kubeling.kubelet.node.machine import task_count
from kubeling.kubelet.pod.worker import PodWorker
from kubeling.kubelet.resources import cgroup_files
from kubeling.kubelet.resources.disk_usage import DiskUsage
from kubeling.kubelet.runtime.state import Instance

log = get_logger(__name__)

# A CPU rate is taken over at least this long, and over the time since the last question if that is longer.
_SHORTEST_WINDOW = 2
_LONGEST_WINDOW = 120


def file_system_stats(path: str | Path, now: str) -> Object:
    disk = os.statvfs(path)
    return {
        "time": now,
        "capacityBytes": disk.f_blocks * disk.f_frsize,
        "availableBytes": disk.f_bavail * disk.f_frsize,
        "usedBytes": (disk.f_blocks - disk.f_bfree) * disk.f_frsize,
        "inodes": disk.f_files,
        "inodesFree": disk.f_ffree,
        "inodesUsed": disk.f_files - disk.f_ffree,
    }


class Stats:
    """Measures only when asked."""

    def __init__(
        self, kubelet: KubeletContext, workers: Callable[[], Collection[PodWorker]], disk_usage: DiskUsage
    ) -> None:
        self._kubelet = kubelet
        self._workers = workers
        self._disk_usage = disk_usage
        self._started = clock.now()
        # By cgroup or container: a time, the CPU nanoseconds used by then, and the rate up to then.
        self._samples: dict[str, tuple[float, int, int]] = {}

    async def summary(self, *, with_disk: bool = True) -> Object:
        if clock.now() - self._samples.get("/", (0, 0, 0))[0] > _LONGEST_WINDOW:
            self._samples.clear()
            await self._measure(with_disk=False)
            await asyncio.sleep(0.3)
        return await self._measure(with_disk)

    async def node(self, *, with_disk: bool = True) -> Object:
        kubelet = self._kubelet
        now = clock.timestamp()
        machine = kubelet.node.machine
        began = format_time(self._started)
        all_pods = self._cgroup(
            kubelet.cgroups.name_of_all_pods,
            kubelet.node.capacity["memory"].value - kubelet.node.reserved.get("memory", Quantity()).value,
        )
        node = {
            "nodeName": kubelet.node.name,
            "startTime": began,
            "systemContainers": [{"name": "pods", "startTime": began, **all_pods}],
            **self._cgroup("/", machine.memory_bytes),
            "rlimit": {"time": now, "maxpid": machine.max_pids, "curproc": task_count()},
        }
        if with_disk:
            images = await kubelet.runtime.image_file_system()
            image_disk = file_system_stats(images.fs_id.mountpoint, now) | {
                "usedBytes": images.used_bytes.value
            }
            node |= {
                "fs": file_system_stats(kubelet.config.root_dir, now),
                "runtime": {"imageFs": image_disk, "containerFs": image_disk},
            }
        return node

    async def pods(self, workers: Collection[PodWorker], *, with_disk: bool) -> dict[str, Object]:
        """By uid. A pod that cannot be measured is left out."""
        measured = {stats.attributes.id: stats for stats in await self._kubelet.runtime.container_stats()}
        folders = {worker.uid: _folders_of(worker) for worker in workers} if with_disk else {}
        usage = await self._disk_usage.of([folder for each in folders.values() for folder in each])
        pods = {}
        for worker in workers:
            try:
                running = [instance for instance in worker.seen.state.alive if instance.id in measured]
                pod = self._pod(worker, [self._container(each, measured[each.id]) for each in running])
                if with_disk:
                    own = {folder: usage[folder] for folder in folders[worker.uid]}
                    _add_disk_usage(
                        pod,
                        worker.paths.logs,
                        [measured[each.id] for each in running],
                        own,
                        clock.timestamp(),
                    )
                pods[worker.uid] = pod
            except Exception as error:
                log.error(
                    "Could not measure a pod", error, trace=not isinstance(error, OSError), uid=worker.uid
                )
        return pods

    async def _measure(self, with_disk: bool) -> Object:
        workers = [worker for worker in self._workers() if worker.seen.state.live_sandbox]
        summary = {
            "node": await self.node(with_disk=with_disk),
            "pods": list((await self.pods(workers, with_disk=with_disk)).values()),
        }
        horizon = clock.now() - _LONGEST_WINDOW
        self._samples = {key: sample for key, sample in self._samples.items() if sample[0] > horizon}
        return summary

    def _pod(self, worker: PodWorker, containers: list[Object]) -> Object:
        meta = worker.pod["metadata"]
        cgroup = self._kubelet.cgroups.name_of(worker.pod)
        pod: Object = {
            "podRef": {"name": meta["name"], "namespace": meta["namespace"], "uid": meta["uid"]},
            "startTime": worker.status.get("startTime", clock.timestamp()),
            "containers": containers,
        }
        if cgroup:
            pod |= self._cgroup(cgroup, None) | {
                "process_stats": {"process_count": cgroup_files.process_count(cgroup)}
            }
        return pod

    def _container(self, instance: Instance, stats: cri.ContainerStats) -> Object:
        memory = stats.memory
        now = clock.timestamp()
        self._samples.setdefault(instance.id, (max(instance.started_at, 1), 0, 0))
        return {
            "name": instance.name,
            "startTime": format_time(instance.started_at),
            "cpu": self._cpu(instance.id, stats.cpu.usage_core_nano_seconds.value),
            "memory": {
                "time": now,
                "usageBytes": memory.usage_bytes.value,
                "workingSetBytes": memory.working_set_bytes.value,
                "rssBytes": memory.rss_bytes.value,
            },
        }

    def _cgroup(self, name: str, memory_limit: int | None) -> Object:
        usage = cgroup_files.usage_of(name)
        memory = {
            "time": clock.timestamp(),
            "usageBytes": usage.memory,
            "workingSetBytes": usage.working_set,
            "rssBytes": usage.rss,
        }
        if memory_limit:
            memory["availableBytes"] = max(0, memory_limit - usage.working_set)
        return {"cpu": self._cpu(name, usage.cpu_nanoseconds), "memory": memory}

    def _cpu(self, key: str, used: int) -> Object:
        now = clock.now()
        since, used_before, rate = self._samples.setdefault(key, (now, used, 0))
        if now > since and (now - since >= _SHORTEST_WINDOW or not rate):
            rate = max(0, int((used - used_before) / (now - since)))
            self._samples[key] = now, used, rate
        return {"time": format_time(now), "usageNanoCores": rate, "usageCoreNanoSeconds": used}


def _folders_of(worker: PodWorker) -> list[Path]:
    logs = [worker.paths.logs / instance.name for instance in worker.seen.state.alive]
    with contextlib.suppress(OSError):  # the pod is being cleared away
        return logs + sorted(worker.paths.home.glob("volumes/*/*"))
    return logs


def _add_disk_usage(
    pod: Object, logs: Path, measured: list[cri.ContainerStats], folders: Mapping[Path, Usage], now: str
) -> None:
    def usage(used: int, inodes: int) -> Object:
        return {"time": now, "usedBytes": used, "inodesUsed": inodes}

    local = []
    for container, stats in zip(pod["containers"], measured, strict=True):
        layer = stats.writable_layer
        container["rootfs"] = usage(layer.used_bytes.value, layer.inodes_used.value)
        container["logs"] = usage(*folders.get(logs / container["name"], Usage()))
        local += [container["rootfs"], container["logs"]]
    pod["volume"] = []
    for folder in folders:
        if folder.parent != logs:
            volume = {"name": folder.name, **usage(*folders[folder])}
            pod["volume"].append(volume)
            if not folder.is_mount():  # that one is memory
                local.append(volume)
    pod["ephemeral-storage"] = usage(
        sum(part["usedBytes"] for part in local), sum(part["inodesUsed"] for part in local)
    )
