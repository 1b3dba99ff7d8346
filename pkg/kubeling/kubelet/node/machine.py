"""Facts about the machine. Inside a container or a lab node, its cgroup's limits are the machine's size."""

import os
import platform
import socket
import sys
from dataclasses import dataclass
from pathlib import Path

from kubekit.component_base.version import architecture
from kubeling.kubelet.resources import cgroup_files


@dataclass(frozen=True)
class Machine:
    cpus: frozenset[int]
    cpu_millis: int
    memory_bytes: int
    disk_bytes: int
    max_pids: int
    # As the Node's nodeInfo has it.
    description: dict[str, str]


def inspect_machine(root_dir: Path) -> Machine:
    cpus = frozenset(os.sched_getaffinity(0))
    disk = os.statvfs(root_dir)
    cpu_limit, memory_limit = cgroup_files.limits_of("/")
    try:
        os_image = platform.freedesktop_os_release().get("PRETTY_NAME", "Linux")
    except OSError:
        os_image = "Linux"
    return Machine(
        cpus=cpus,
        cpu_millis=min(filter(None, [len(cpus) * 1000, cpu_limit])),
        memory_bytes=min(filter(None, [meminfo()["MemTotal"], memory_limit])),
        disk_bytes=disk.f_blocks * disk.f_frsize,
        max_pids=min(int(_text(f"/proc/sys/kernel/{name}") or 32768) for name in ("pid_max", "threads-max")),
        description={
            "machineID": _text("/etc/machine-id"),
            "systemUUID": _text("/sys/class/dmi/id/product_uuid") or _text("/etc/machine-id"),
            "bootID": _text("/proc/sys/kernel/random/boot_id"),
            "kernelVersion": platform.release(),
            "osImage": os_image,
            "operatingSystem": "linux",
            "architecture": architecture(),
        },
    )


def meminfo() -> dict[str, int]:
    rows = (line.split() for line in _text("/proc/meminfo").splitlines())
    return {row[0].rstrip(":"): int(row[1]) * 1024 for row in rows}


def task_count() -> int:
    return int(_text("/proc/loadavg").split()[3].partition("/")[2])


def default_address() -> str:
    """The source address of the default route. Connecting a UDP socket sends nothing."""
    for row in (line.split() for line in _text("/proc/net/route").splitlines()[1:]):
        if row[1] == row[7] == "00000000" and (gateway := int(row[2], 16)):
            with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
                if probe.connect_ex((socket.inet_ntoa(gateway.to_bytes(4, sys.byteorder)), 9)) == 0:
                    return str(probe.getsockname()[0])
    return "127.0.0.1"


def _text(path: str) -> str:
    try:
        return Path(path).read_text().strip()
    except OSError:
        return ""
