"""The tree of cgroups above the containers': one for all pods, one for a QoS class, one for each pod."""

import math
import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import PurePosixPath

from kubekit.api.core_v1 import Pod
from kubekit.apimachinery.commands import run_command
from kubekit.apimachinery.quantity import Quantity
from kubekit.component_helpers.pod_resources import pod_requests, qos_class
from kubeling.kubelet.config import ResourceSettings
from kubeling.kubelet.node.identity import NodeIdentity
from kubeling.kubelet.resources import cgroup_files
from kubeling.kubelet.resources.cgroup_files import CPU_PERIOD, Limits
from kubeling.kubelet.resources.limits import cpu_shares

# Below the cgroup of all pods. Guaranteed pods lie directly in it.
_CLASS_PARTS = {"Guaranteed": (), "Burstable": ("burstable",), "BestEffort": ("besteffort",)}
_POD_CGROUP = re.compile(r"(?:^|-)pod([0-9a-f_-]{32,36})(?:\.slice)?$")
Parts = Sequence[str]


class Cgroups:
    """Does nothing without --cgroups-per-qos. Methods raise OSError."""

    def __init__(self, settings: ResourceSettings, driver: str) -> None:
        self._settings = settings
        self._systemd = driver == "systemd"
        root = PurePosixPath(settings.cgroup_root).parts[1:]
        self._top = (
            *(root[-1].removesuffix(".slice").split("-") if root and root[-1].endswith(".slice") else root),
            "kubepods",
        )
        self._applied: dict[str, Limits] = {}

    async def set_up(self, node: NodeIdentity) -> None:
        available = {
            name: amount - node.reserved.get(name, Quantity()) for name, amount in node.capacity.items()
        }
        enforced = "pods" in self._settings.enforce_node_allocatable
        pids = (
            node.machine.max_pids - node.reserved["pid"].value
            if enforced and "pid" in node.reserved
            else None
        )
        await self._apply(
            self._top,
            Limits(cpu_shares(available["cpu"]), None, available["memory"].value if enforced else None, pids),
        )
        await self._apply((*self._top, "besteffort"), Limits(cpu_shares(Quantity())))
        await self.weigh_burstable([])

    def name_of(self, pod: Pod) -> str:
        return self._name(self._parts_of(pod)) if self._settings.cgroups_per_qos else ""

    @property
    def name_of_all_pods(self) -> str:
        return self._name(self._top)

    async def limit_pod(self, pod: Pod, limits: Limits, *, only_raise: bool = False) -> None:
        """In a resize the pod's limits rise before its containers', and fall after them."""
        old = self._applied.get(self.name_of(pod))
        if only_raise and old:
            quota, memory = (
                a and b and max(a, b)
                for a, b in ((old.cpu_quota, limits.cpu_quota), (old.memory, limits.memory))
            )
            limits = Limits(limits.cpu_shares, quota, memory, limits.pids)
        await self._apply(self._parts_of(pod), limits)

    async def weigh_burstable(self, pods: Iterable[Pod]) -> None:
        """The class competes for CPU with the weight of all its pods' requests."""
        if not self._settings.cgroups_per_qos:
            return
        requests = (
            pod_requests(pod["spec"]).get("cpu", Quantity())
            for pod in pods
            if qos_class(pod["spec"]) == "Burstable"
        )
        await self._apply((*self._top, "burstable"), Limits(cpu_shares(sum(requests, Quantity()))))

    async def remove_pod(self, pod: Pod) -> None:
        if self._settings.cgroups_per_qos:
            await self._remove(self.name_of(pod))

    async def remove_unknown(self, known_uids: Collection[str]) -> None:
        for parts in _CLASS_PARTS.values() if self._settings.cgroups_per_qos else ():
            parent = self._name((*self._top, *parts))
            for child in cgroup_files.children_of(parent):
                if (match := _POD_CGROUP.search(child)) and match[1].replace("_", "-") not in known_uids:
                    await self._remove(f"{parent}/{child}")

    def _parts_of(self, pod: Pod) -> Parts:
        return (*self._top, *_CLASS_PARTS[qos_class(pod["spec"])], f"pod{pod['metadata']['uid']}")

    def _name(self, parts: Parts) -> str:
        if self._systemd:  # a slice's name spells out its ancestors, with dashes between
            words = [part.replace("-", "_") for part in parts]
            parts = ["-".join(words[: depth + 1]) + ".slice" for depth in range(len(words))]
        return "/" + "/".join(parts)

    async def _apply(self, parts: Parts, limits: Limits) -> None:
        name = self._name(parts)
        if not self._settings.cgroups_per_qos or self._applied.get(name) == limits:
            return
        if self._systemd:
            unit = PurePosixPath(name).name
            await run_command("systemctl", "set-property", "--runtime", unit, *_systemd_properties(limits))
            await run_command("systemctl", "start", unit)
        else:
            cgroup_files.create(name)
            cgroup_files.set_limits(name, limits)
        self._applied[name] = limits

    async def _remove(self, name: str) -> None:
        self._applied.pop(name, None)
        if self._systemd:
            for verb in "stop", "revert":
                await run_command(
                    "systemctl",
                    verb,
                    *(["--no-reload"] if verb == "revert" else []),
                    PurePosixPath(name).name,
                )
        cgroup_files.remove(name)


def _systemd_properties(limits: Limits) -> list[str]:
    # systemd stores whole percents. Rounded down, a pod would have less than its container, which version 1 refuses.
    quota = f"{math.ceil(limits.cpu_quota * 100 / CPU_PERIOD)}%" if limits.cpu_quota else ""
    weight = (
        [f"CPUWeight={cgroup_files.cpu_weight(limits.cpu_shares)}"]
        if cgroup_files.is_version_2()
        else ["CPUWeight=", f"CPUShares={limits.cpu_shares}"]  # a weight would outrank the shares
    )
    return [
        *weight,
        f"CPUQuota={quota}",
        f"MemoryMax={limits.memory or 'infinity'}",
        f"TasksMax={limits.pids or 'infinity'}",
    ]
