"""Work on the node's own file system that must not be fooled by what a container left there."""

import contextlib
import os
import shutil
import stat
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath

from kubekit.component_helpers import linux

_HOST_PATH_TYPES: dict[str, tuple[Callable[[int], bool], str]] = {
    "Directory": (stat.S_ISDIR, "directory"),
    "File": (stat.S_ISREG, "file"),
    "Socket": (stat.S_ISSOCK, "socket file"),
    "CharDevice": (stat.S_ISCHR, "character device"),
    "BlockDevice": (stat.S_ISBLK, "block device"),
}


def check_host_path(path: Path, path_type: str) -> None:
    """Makes it first, for the types that end in OrCreate. Raises ValueError or OSError."""
    if path_type == "DirectoryOrCreate" and not path.exists():
        path.mkdir(0o755, parents=True, exist_ok=True)
    elif path_type == "FileOrCreate" and not path.exists():
        path.touch(0o644)
    if path_type:
        is_right, word = _HOST_PATH_TYPES[path_type.removesuffix("OrCreate")]
        if not path.exists() or not is_right(path.stat().st_mode):
            raise ValueError(f"hostPath type check failed: {path} is not a {word}")


def give_to_group(root: Path, group: int, *, unless_root_matches: bool = False) -> None:
    """A pod's fsGroup: the group may read and write everything, and new files get it too."""
    top = root.stat()
    if unless_root_matches and top.st_gid == group and top.st_mode & 0o2770 == 0o2770:
        return
    for _, _, files, directory in os.fwalk(root):
        os.fchown(directory, -1, group)
        os.fchmod(directory, stat.S_IMODE(os.fstat(directory).st_mode) | 0o2770)
        for name in files:
            with contextlib.suppress(FileNotFoundError), _handle(name, directory) as file:
                mode = os.fstat(file).st_mode
                if not stat.S_ISLNK(mode):
                    os.chown(f"/proc/self/fd/{file}", -1, group)
                    os.chmod(f"/proc/self/fd/{file}", stat.S_IMODE(mode) | 0o660)


def bind_sub_path(volume: Path, sub_path: str, target: Path) -> None:
    """Mounts a part of a volume on `target`, making it if need be. Raises ValueError or OSError.

    A running container can swap any folder for a link at any moment. So links are resolved once,
    the result is walked without following any, and what is mounted is the open descriptor.
    """
    if PurePosixPath(sub_path).is_absolute() or ".." in PurePosixPath(sub_path).parts:
        raise ValueError(f"subPath {sub_path!r} must be relative and must not contain '..'")
    root = volume.resolve()
    resolved = Path(os.path.realpath(root / sub_path))
    if not resolved.is_relative_to(root):
        raise ValueError(f"subPath {sub_path!r} leads out of its volume")
    with contextlib.ExitStack() as opened:
        current = opened.enter_context(_handle(str(root)))
        mode = stat.S_IMODE(os.fstat(current).st_mode)
        for name in resolved.relative_to(root).parts:
            made = False
            with contextlib.suppress(FileExistsError):
                os.mkdir(name, dir_fd=current)
                made = True
            current = opened.enter_context(_handle(name, current))
            if stat.S_ISLNK(os.fstat(current).st_mode):
                raise ValueError(f"subPath {sub_path!r} changed while it was being mounted")
            if made:
                os.chmod(f"/proc/self/fd/{current}", mode)
        remove_tree(target)  # of an earlier run of the container
        target.parent.mkdir(parents=True, exist_ok=True)
        target.mkdir() if stat.S_ISDIR(os.fstat(current).st_mode) else target.touch()
        linux.bind(f"/proc/self/fd/{current}", target)


def remove_tree(path: Path) -> None:
    """Unmounts whatever is at or below the path first, and never deletes through a mount."""
    if not os.path.lexists(path):
        return
    real = path.parent.resolve() / path.name
    while points := [mount.point for mount in linux.mounts() if mount.point.is_relative_to(real)]:
        # A lazy unmount of the outermost takes those inside it along, unless they are shared.
        linux.mount("", outermost := min(points), flags=linux.MS_SLAVE | linux.MS_REC)
        linux.unmount(outermost)
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink()


def disk_usage(path: Path) -> tuple[int, int]:
    """The bytes and inodes below a path, on its own file system."""
    used = inodes = 0
    with contextlib.suppress(OSError):
        device = path.stat().st_dev
        for _, folders, files, directory in os.fwalk(path):
            if os.fstat(directory).st_dev != device:
                folders.clear()
                continue
            for name in (".", *files):
                with contextlib.suppress(OSError):
                    used += os.stat(name, dir_fd=directory, follow_symlinks=False).st_blocks * 512
                    inodes += 1
    return used, inodes


@contextlib.contextmanager
def _handle(name: str, directory: int | None = None) -> Iterator[int]:
    descriptor = os.open(name, os.O_PATH | os.O_NOFOLLOW, dir_fd=directory)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
