"""A lab's cgroup, in version 1 or 2, and in it each node's, which its cgroup namespace shows as the root."""

import contextlib
import errno
import os
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from kubekit.apimachinery import trees
from kubekit.component_helpers import linux
from kubeling.lab.errors import LabError

ROOT = Path("/sys/fs/cgroup")
# In version 2 only a leaf holds processes, so a node's own programs get one beside its pods.
_SYSTEM_LEAF = "system"


def is_version_2() -> bool:
    return (ROOT / "cgroup.controllers").exists()


def lab_cgroups(lab_id: str) -> list[Path]:
    """One in each hierarchy. In version 1 they lie under our own, so that our limits still apply."""
    if is_version_2():
        return [ROOT / f"kubeling-{lab_id}"]
    return [own / f"kubeling-{lab_id}" for _, own in _version_1_hierarchies()]


def make_room_in_container() -> None:
    """In version 2, a cgroup with processes cannot share out its resources. Only the machine's own root can."""
    is_containers_root = (ROOT / "cgroup.type").exists()
    if is_containers_root and (ROOT / "cgroup.procs").read_text():
        try:
            vacate_root()
        except OSError as error:
            raise LabError(
                f"cannot move this container's processes out of {ROOT}: {error.strerror}. A lab needs a privileged"
                " container, whose cgroup is writable and holds no process from outside it"
            ) from None


def create(cgroup: Path) -> None:
    if cgroup.exists():
        return
    create(cgroup.parent)
    if is_version_2():
        if (cgroup.parent / "cgroup.type").exists() and (cgroup.parent / "cgroup.procs").read_text():
            raise OSError(
                errno.EBUSY, "it holds processes, so it can have no cgroups below it", str(cgroup.parent)
            )
        _delegate_controllers(cgroup.parent)
    cgroup.mkdir()
    if not is_version_2() and (cgroup / "cpuset.cpus").exists():
        for name in "cpuset.cpus", "cpuset.mems":  # empty at first, and then no process may join
            (cgroup / name).write_text((cgroup.parent / name).read_text())


def limit(cgroup: Path, cpu_millis: int, memory_bytes: int) -> None:
    """Sets those of the two that are not 0 and that this hierarchy has. The kubelet takes them for its size."""
    quota = cpu_millis * 100  # microseconds in each period of 100 ms
    if quota:
        _write(cgroup, quota, "cpu.max", "cpu.cfs_quota_us")
    if memory_bytes:
        _write(cgroup, memory_bytes, "memory.max", "memory.limit_in_bytes")


def limit_lab(cgroup: Path, memory_bytes: int, processes: int) -> bool:
    """Returns whether this hierarchy has either limit. There is no swap: it would stall the whole machine."""
    has_memory = _write(
        cgroup, memory_bytes, "memory.max", "memory.limit_in_bytes", "memory.memsw.limit_in_bytes"
    )
    _write(cgroup, 0, "memory.swap.max")
    has_processes = _write(cgroup, processes, "pids.max")
    return has_memory or has_processes


def own_limits(*names: str) -> Iterator[int]:
    """What these files say in this process's cgroups, and in those above."""
    if is_version_2():
        own = [ROOT / Path("/proc/self/cgroup").read_text().strip().rpartition("0::")[2].lstrip("/")]
    else:
        own = [cgroup for _, cgroup in _version_1_hierarchies()]
    for file in (folder / name for cgroup in own for folder in (cgroup, *cgroup.parents) for name in names):
        with contextlib.suppress(OSError, ValueError):  # it is absent, or says "max"
            yield int(file.read_text())


def join(cgroups: Sequence[Path]) -> None:
    for cgroup in cgroups:
        leaf = cgroup / _SYSTEM_LEAF
        ((leaf if leaf.is_dir() else cgroup) / "cgroup.procs").write_text("0")


def mount_own_view(hierarchies: list[str]) -> None:
    """In a new cgroup namespace, on a new /sys. `hierarchies` is from `version_1_names`."""
    if not hierarchies:
        linux.mount("cgroup2", ROOT, "cgroup2")
        vacate_root()
        return
    linux.mount("tmpfs", ROOT, "tmpfs", options="mode=755")
    for controllers in hierarchies:
        directory = ROOT / controllers.removeprefix("name=")
        directory.mkdir()
        linux.mount("cgroup", directory, "cgroup", options=controllers)
        for alias in controllers.split(",") if "," in controllers else ():
            (ROOT / alias).symlink_to(directory.name)


def vacate_root() -> None:
    """Moves every process of this cgroup namespace into a leaf, after which pods can get cgroups beside it."""
    (ROOT / _SYSTEM_LEAF).mkdir(exist_ok=True)
    for _ in range(3):  # one of them may start another meanwhile
        for pid in (ROOT / "cgroup.procs").read_text().split():
            with contextlib.suppress(ProcessLookupError):
                (ROOT / _SYSTEM_LEAF / "cgroup.procs").write_text(pid)
    _delegate_controllers(ROOT)


def version_1_names() -> list[str]:
    return [] if is_version_2() else [controllers for controllers, _ in _version_1_hierarchies()]


def remove(cgroups: list[Path], patience: float = 20) -> None:
    """Their processes may still be on their way out."""
    deadline = time.monotonic() + patience
    for cgroup in cgroups:
        while cgroup.exists():
            for entry in trees.walk(cgroup):
                if entry.step is trees.Step.LEAVE:
                    with contextlib.suppress(OSError):
                        os.rmdir(entry.name, dir_fd=entry.parent)
            if cgroup.exists():
                if time.monotonic() > deadline:
                    raise LabError(f"the cgroup {cgroup} still holds processes; run `kubeling down` again")
                time.sleep(0.02)


def _write(cgroup: Path, value: int, *names: str) -> bool:
    """To those of the files that this version and hierarchy have. Returns whether there was one."""
    files = [cgroup / name for name in names if (cgroup / name).exists()]
    for file in files:
        file.write_text(str(value))
    return bool(files)


def _version_1_hierarchies() -> Iterator[tuple[str, Path]]:
    """Each mounted hierarchy's controllers, and our own cgroup in it."""
    mounted = [mount for mount in linux.mounts() if mount.type == "cgroup"]
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, own = line.split(":", 2)
        if mount := next((m for m in mounted if m.options >= set(controllers.split(","))), None):
            yield controllers, mount.point / own.removeprefix(mount.root).lstrip("/")


def _delegate_controllers(cgroup: Path) -> None:
    enabled = (cgroup / "cgroup.subtree_control").read_text().split()
    for controller in (cgroup / "cgroup.controllers").read_text().split():
        if controller in ("cpu", "cpuset", "io", "memory", "pids") and controller not in enabled:
            (cgroup / "cgroup.subtree_control").write_text(f"+{controller}")
