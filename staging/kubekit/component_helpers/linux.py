"""The system calls for mounts, namespaces and watching files, which Python 3.11 lacks. Each raises OSError."""

import ctypes
import os
import re
import struct
from pathlib import Path
from typing import NamedTuple

NAMESPACE_FLAGS = {
    "fs": 0x00000200,  # no namespace, but a thread needs its own root before it can enter one for mounts
    "mnt": 0x00020000,
    "cgroup": 0x02000000,
    "uts": 0x04000000,
    "ipc": 0x08000000,
    "pid": 0x20000000,
    "net": 0x40000000,
}
MS_RDONLY = 1
MS_REMOUNT = 32
MS_BIND = 4096
MS_REC = 16384
MS_SLAVE = 1 << 19
MS_SHARED = 1 << 20
_MNT_DETACH = 2
_UMOUNT_NOFOLLOW = 8
_PR_SET_PDEATHSIG = 1
# Calls that older C libraries do not wrap. They have the same numbers on every architecture.
_OPEN_TREE = 428
_MOVE_MOUNT = 429
_FSOPEN = 430
_FSCONFIG = 431
_FSMOUNT = 432
_MOUNT_SETATTR = 442
_AT_FDCWD = -100
_AT_EMPTY_PATH = 0x1000
_AT_RECURSIVE = 0x8000
_OPEN_TREE_CLONE = 1
_FROM_DESCRIPTOR = 0x4
_TO_LINK_TARGET = 0x10
_FSCONFIG_CREATE = 6
_CLOSE_ON_EXEC = 1
_MS_PRIVATE = 1 << 18
# IN_CLOSE_WRITE, IN_MOVED_FROM, IN_MOVED_TO and IN_DELETE
_FILE_CHANGES = 0x8 | 0x40 | 0x80 | 0x200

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


def detached_copy(source: AnyPath, *, read_only: bool = False) -> int:
    """A bind mount that is nowhere yet, as a descriptor. It can be attached in any mount namespace."""
    flags = _OPEN_TREE_CLONE | _AT_RECURSIVE | os.O_CLOEXEC
    tree = _system_call(f"open {source}", _OPEN_TREE, _AT_FDCWD, os.fsencode(source), flags)
    # Private, or what is mounted in the copy would show in the original too.
    attributes = struct.pack("4Q", MS_RDONLY if read_only else 0, 0, _MS_PRIVATE, 0)
    whole_tree = _AT_EMPTY_PATH | _AT_RECURSIVE
    action = f"mount {source}, which needs Linux 5.12"
    _system_call(action, _MOUNT_SETATTR, tree, b"", whole_tree, attributes, len(attributes))
    return tree


def detached_tmpfs() -> int:
    """A new file system in memory, which lasts while the descriptor is open or it is attached somewhere."""
    action = "make a tmpfs"
    context = _system_call(action, _FSOPEN, b"tmpfs", _CLOSE_ON_EXEC)
    try:
        _system_call(action, _FSCONFIG, context, _FSCONFIG_CREATE, 0, 0, 0)
        return _system_call(action, _FSMOUNT, context, _CLOSE_ON_EXEC, 0)
    finally:
        os.close(context)


def attach(tree: int, target: AnyPath) -> None:
    flags = _FROM_DESCRIPTOR | _TO_LINK_TARGET
    _system_call(f"mount on {target}", _MOVE_MOUNT, tree, b"", _AT_FDCWD, os.fsencode(target), flags)


def change_root(folder: AnyPath) -> None:
    """For the whole mount namespace, and unlike chroot with no way back: the old root is unmounted."""
    bind(folder, folder)  # it must be a mount point
    os.chdir(folder)
    _check(_libc.pivot_root(b".", b"."), f"pivot_root to {folder}")
    unmount(".")  # the old root, which now lies on top of the new one
    os.chdir("/")


def unshare(*namespaces: str) -> None:
    _check(
        _libc.unshare(sum(NAMESPACE_FLAGS[name] for name in namespaces)), f"unshare {', '.join(namespaces)}"
    )


def set_namespace(descriptor: int) -> None:
    _check(_libc.setns(descriptor, 0), "setns")


def signal_on_parent_death(number: int) -> None:
    _check(_libc.prctl(_PR_SET_PDEATHSIG, number, 0, 0, 0), "prctl")


def watch_folder(folder: AnyPath) -> int:
    """A descriptor that becomes readable when a file in the folder has been written, moved or removed."""
    descriptor: int = _libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
    _check(descriptor, "inotify_init1")
    try:
        _check(_libc.inotify_add_watch(descriptor, os.fsencode(folder), _FILE_CHANGES), f"watch {folder}")
    except OSError:
        os.close(descriptor)
        raise
    return descriptor


def _system_call(action: str, *arguments: int | bytes) -> int:
    result: int = _libc.syscall(*(ctypes.c_long(it) if isinstance(it, int) else it for it in arguments))
    _check(result, action)
    return result


def _check(result: int, action: str) -> None:
    if result < 0:
        code = ctypes.get_errno()
        raise OSError(code, f"{action}: {os.strerror(code)}")
