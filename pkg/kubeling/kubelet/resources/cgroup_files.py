"""The cgroup file system, in version 1 or 2. A cgroup is named by its path, such as /kubepods/burstable."""

import contextlib
import math
import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from kubekit.apimachinery import trees

ROOT = Path("/sys/fs/cgroup")
CPU_PERIOD = 100_000
_LIMITED = ("cpu", "memory", "pids")


@dataclass(frozen=True)
class Limits:
    """None means unlimited."""

    cpu_shares: int
    cpu_quota: int | None = None
    memory: int | None = None
    pids: int | None = None


@dataclass(frozen=True)
class Usage:
    cpu_nanoseconds: int
    memory: int
    working_set: int
    rss: int
    cache: int


@dataclass(frozen=True)
class Throttling:
    """How a CPU limit has bitten: in how many of all periods it was reached, and how long processes then waited."""

    periods: int
    throttled_periods: int
    seconds: float


@cache
def is_version_2() -> bool:
    return (ROOT / "cgroup.controllers").exists()


def cpu_weight(shares: int) -> int:
    """Version 2's scale for the same thing, on which 2, 1024 and 262144 become 1, 100 and 10000."""
    bits = math.log2(shares)
    return max(1, min(10_000, math.ceil(10 ** ((bits * bits + 125 * bits) / 612 - 7 / 34) - 1e-9)))


def create(name: str) -> None:
    for controller in _LIMITED:
        _folder(controller, name).mkdir(parents=True, exist_ok=True)
    if is_version_2():
        for parent in reversed(Path(name).parents):
            control = _folder("", str(parent)) / "cgroup.subtree_control"
            for controller in set(_LIMITED) - set(control.read_text().split()):
                control.write_text(f"+{controller}")


def set_limits(name: str, limits: Limits) -> None:
    if is_version_2():
        files = {
            "cpu.weight": cpu_weight(limits.cpu_shares),
            "cpu.max": limits.cpu_quota or "max",
            "memory.max": limits.memory or "max",
        }
    else:
        files = {
            "cpu.shares": limits.cpu_shares,
            "cpu.cfs_quota_us": limits.cpu_quota or -1,
            "memory.limit_in_bytes": limits.memory or -1,
        }
    for file, value in (files | {"pids.max": limits.pids or "max"}).items():
        if _read(name, file) != str(value):
            (_folder(file.partition(".")[0], name) / file).write_text(str(value))


def remove(name: str) -> None:
    """With those below it, from every hierarchy. Raises OSError while one still holds a process."""
    for hierarchy in [ROOT] if is_version_2() else ROOT.iterdir():
        for entry in trees.walk(hierarchy / name.lstrip("/")):
            if entry.step is trees.Step.LEAVE:
                with contextlib.suppress(FileNotFoundError):
                    os.rmdir(entry.name, dir_fd=entry.parent)


def children_of(name: str) -> list[str]:
    return next((folders for _, folders, _ in os.walk(_folder("memory", name))), [])


def limits_of(name: str) -> tuple[int | None, int | None]:
    """Its CPU limit in thousandths and its memory limit in bytes, where it has them."""
    quota, period = [
        *_read(name, "cpu.max").split(),
        _read(name, "cpu.cfs_quota_us"),
        _read(name, "cpu.cfs_period_us"),
    ][:2]
    memory = _read(name, "memory.max") or _read(name, "memory.limit_in_bytes")
    return int(quota) * 1000 // int(period) if quota.isdigit() else None, int(
        memory
    ) if memory.isdigit() else None


def usage_of(name: str) -> Usage:
    stat = _table(name, "memory.stat")
    if is_version_2():
        cpu = _table(name, "cpu.stat").get("usage_usec", 0) * 1000
        rss = stat.get("anon", 0)
        cache = stat.get("file", 0)
        inactive = stat.get("inactive_file", 0)
        memory = int(_read(name, "memory.current") or rss + cache)  # the real root has no such file
    else:
        cpu = int(_read(name, "cpuacct.usage") or 0)
        rss = stat.get("total_rss", 0)
        cache = stat.get("total_cache", 0)
        inactive = stat.get("total_inactive_file", 0)
        memory = int(_read(name, "memory.usage_in_bytes") or 0)
    return Usage(cpu, memory, max(0, memory - inactive), rss, cache)


def throttling_of(name: str) -> Throttling:
    stat = _table(name, "cpu.stat")
    seconds = stat.get("throttled_usec", 0) / 1e6 if is_version_2() else stat.get("throttled_time", 0) / 1e9
    return Throttling(stat.get("nr_periods", 0), stat.get("nr_throttled", 0), seconds)


def oom_kills(name: str) -> int:
    return _table(name, "memory.events" if is_version_2() else "memory.oom_control").get("oom_kill", 0)


def first_process(name: str) -> str:
    """The id of one process in it, or ""."""
    try:
        return (_folder("memory", name) / "cgroup.procs").read_text().partition("\n")[0]
    except OSError:
        return ""


def process_count(name: str) -> int:
    return int(_read(name, "pids.current") or 0)


def _folder(controller: str, name: str) -> Path:
    return (ROOT if is_version_2() else ROOT / controller) / name.lstrip("/")


def _read(name: str, file: str) -> str:
    try:
        return (_folder(file.partition(".")[0], name) / file).read_text().strip()
    except OSError:
        return ""


def _table(name: str, file: str) -> dict[str, int]:
    return {key: int(value) for key, value in map(str.split, _read(name, file).splitlines())}
