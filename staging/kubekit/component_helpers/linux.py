"""The system calls for mounts and namespaces, which Python 3.11 lacks. Each raises OSError."""

import ctypes
import os
import re
from pathlib import Path
from typing import NamedTuple

NAMESPACE_FLAGS = {
    "mnt": 0x00020000,
    "cgroup": 0x02000000,
    "uts": 0x04000000,
    "ipc": 0x08000000,
    "pid": 0x20000000,
    "net": 0x40000000,
}
MS_RDONLY, MS_REMOUNT, MS_BIND, MS_REC, MS_SLAVE, MS_SHARED = 1, 32, 4096, 16384, 1 << 19, 1 << 20
_MNT_DETACH, _UMOUNT_NOFOLLOW = 2, 8
_PR_SET_PDEATHSIG = 1

_libc = ctypes.CDLL(None, use_errno=True)
AnyPath = str | os.PathLike[str]


class Mount(NamedTuple):
    root: str  # the folder of the file system that shows at the mount point
    point: Path
    type: str
    options: frozenset[str]  # the file system's own


def mounts() -> list[Mount]:
    def unescaped(field: str) -> str:
        return re.sub(r"\\([0-7]{3})", lambda escape: chr(int(escape[1], 8)), field)

    table = []
    for line in os.fsdecode(Path("/proc/self/mountinfo").read_bytes()).split("\n")[:-1]:
        own, file_system = (half.split(" ") for half in line.split(" - ", 1))
        options = frozenset(file_system[2].split(","))
        table.append(Mount(unescaped(own[3]), Path(unescaped(own[4])), file_system[0], options))
    return table


def mount(source: AnyPath, target: AnyPath, file_system: str = "", flags: int = 0, options: str = "") -> None:
    arguments = (
        os.fsencode(source),
        os.fsencode(target),
        file_system.encode(),
        ctypes.c_ulong(flags),
        options.encode(),
    )
    _check(_libc.mount(*arguments), f"mount on {target}")


def bind(source: AnyPath, target: AnyPath) -> None:
    mount(source, target, flags=MS_BIND | MS_REC)


def unmount(target: AnyPath) -> None:
    _check(_libc.umount2(os.fsencode(target), _MNT_DETACH | _UMOUNT_NOFOLLOW), f"unmount {target}")


def unshare(*namespaces: str) -> None:
    _check(
        _libc.unshare(sum(NAMESPACE_FLAGS[name] for name in namespaces)), f"unshare {', '.join(namespaces)}"
    )


def set_namespace(descriptor: int) -> None:
    _check(_libc.setns(descriptor, 0), "setns")


def signal_on_parent_death(number: int) -> None:
    _check(_libc.prctl(_PR_SET_PDEATHSIG, number, 0, 0, 0), "prctl")


def _check(result: int, action: str) -> None:
    if result != 0:
        code = ctypes.get_errno()
        raise OSError(code, f"{action}: {os.strerror(code)}")
