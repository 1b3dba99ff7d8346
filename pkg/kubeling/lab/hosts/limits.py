"""How much of the machine a whole lab may take, so that a runaway pod ends inside the lab and not the machine.

All of a lab's programs and pods lie under one cgroup, which has these limits. The supervisor stays outside
it, so that `kubeling down` works whatever happens in there.
"""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

from kubekit.apimachinery.klog import get_logger
from kubekit.apimachinery.quantity import Quantity
from kubeling.lab.folder.layout import LabFolder
from kubeling.lab.folder.spec import LabSpec, Settings
from kubeling.lab.hosts import cgroups

log = get_logger(__name__)

_SHARE = 0.75
_MOST_PROCESSES = 32_768
_FOR_THE_CONTROL_PLANE = 2**30


@dataclass(frozen=True)
class LabLimits:
    memory_bytes: int
    processes: int  # threads count too

    @staticmethod
    def of(settings: Settings) -> "LabLimits":
        memory = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
        processes = [int(_MOST_PROCESSES / _SHARE) + 1]
        if sys.platform == "linux":
            # In a container, the machine is as large as its own cgroup.
            memory += cgroups.own_limits("memory.max", "memory.limit_in_bytes")
            processes += cgroups.own_limits("pids.max")
            processes += [
                int(Path("/proc/sys/kernel", name).read_text()) for name in ("pid_max", "threads-max")
            ]
        return LabLimits(
            Quantity.parse(settings.max_memory or "0").value or int(min(memory) * _SHARE),
            settings.max_processes or int(min(processes) * _SHARE),
        )

    @property
    def memory_of_a_node(self) -> int:
        """A little less, so that its kubelet sees the pressure and evicts before the kernel kills etcd."""
        return self.memory_bytes - min(_FOR_THE_CONTROL_PLANE, self.memory_bytes // 4)

    @property
    def processes_of_a_pod(self) -> int:
        """So that one fork bomb leaves the lab's own programs room to start a thread."""
        return self.processes // 4


def confine(folder: LabFolder, spec: LabSpec, limits: LabLimits) -> list[Path]:
    """Makes the lab's cgroup. Returns the cgroups in it for the programs that are on no node.

    A lab without nodes does without, where it lacks the right.
    """
    if sys.platform != "linux" or os.geteuid() != 0:
        return []
    lab_cgroups = cgroups.lab_cgroups(spec.id)
    folder.cgroup_list.write_text("".join(f"{cgroup}\n" for cgroup in lab_cgroups))
    for_programs = []
    try:
        if spec.namespaced:
            cgroups.make_room_in_container()
        for cgroup in lab_cgroups:
            cgroups.create(cgroup)
            if cgroups.limit_lab(cgroup, limits.memory_bytes, limits.processes):
                cgroups.create(cgroup / "programs")
                for_programs.append(cgroup / "programs")
    except OSError as error:
        if spec.namespaced:
            raise
        log.warning("Without a cgroup, each program's memory is limited by itself", err=str(error))
        return []
    return for_programs
