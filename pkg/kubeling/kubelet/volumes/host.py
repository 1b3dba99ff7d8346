"""Work on the node's own file system that must not be fooled by what a container left there."""

import asyncio
import contextlib
import os
import stat
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath

from kubekit.apimachinery import trees
from kubekit.component_helpers import linux

_HOST_PATH_TYPES: dict[str, tuple[Callable[[int], bool], str]] = {
    "Directory": (stat.S_ISDIR, "directory"),
    "File": (stat.S_ISREG, "file"),
    "Socket": (stat.S_ISSOCK, "socket file"),
    "CharDevice": (stat.S_ISCHR, "character device"),
    "BlockDevice": (stat.S_ISBLK, "block device"),
}
_FOR_A_FOLDER = 0o2770
_FOR_A_FILE = 0o660
LONGEST_PATH = 4096


def check_host_path(path: Path, path_type: str) -> None:
    """Makes it first, for the types that end in OrCreate. Raises ValueError or OSError."""
    if path_type == "DirectoryOrCreate" and not path.exists():
        for folder in *reversed(path.parents), path:  # `parents=True` would recurse
            folder.mkdir(0o755, exist_ok=True)
    elif path_type == "FileOrCreate" and not path.exists():
        path.touch(0o644)
    if path_type:
        is_right, word = _HOST_PATH_TYPES[path_type.removesuffix("OrCreate")]
        if not path.exists() or not is_right(path.stat().st_mode):
            raise ValueError(f"hostPath type check failed: {path} is not a {word}")


def belongs_to_group(root: Path, group: int) -> bool:
    top = root.stat()
    return top.st_gid == group and top.st_mode & _FOR_A_FOLDER == _FOR_A_FOLDER


def giving_to_group(root: Path, group: int) -> Iterator[None]:
    """A pod's fsGroup, one entry at a time: the group may read and write everything, and new files get it too.

    A folder comes after what is in it, so a root that belongs to the group shows that the work was finished.
    """
    for entry in trees.walk(root.resolve(), top_may_be_mounted=True):
        if entry.step is not trees.Step.ENTER:
            with contextlib.suppress(FileNotFoundError), _handle(entry.name, entry.parent) as file:
                mode = os.fstat(file).st_mode
                if not stat.S_ISLNK(mode):
                    added = _FOR_A_FOLDER if stat.S_ISDIR(mode) else _FOR_A_FILE
                    os.chown(f"/proc/self/fd/{file}", -1, group)
                    os.chmod(f"/proc/self/fd/{file}", stat.S_IMODE(mode) | added)
        yield


def bind_sub_path(volume: Path, sub_path: str, target: Path) -> None:
    """Mounts a part of a volume on `target`, making it if need be. Raises ValueError or OSError.

    A running container can swap any folder for a link at any moment. So links are resolved once,
    the result is walked without following any, and what is mounted is the open descriptor.
    """
    if PurePosixPath(sub_path).is_absolute() or ".." in PurePosixPath(sub_path).parts:
        raise ValueError(f"subPath {sub_path!r} must be relative and must not contain '..'")
    if len(sub_path) > LONGEST_PATH:
        raise ValueError(f"subPath must be no longer than {LONGEST_PATH} characters")
    root = volume.resolve()
    try:
        resolved = Path(os.path.realpath(root / sub_path))
    except RecursionError:
        raise ValueError(f"subPath {sub_path!r} leads through too many links") from None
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
        _unmount_below(target)  # of an earlier run of the container
        trees.remove_tree(target)
        target.parent.mkdir(parents=True, exist_ok=True)
        target.mkdir() if stat.S_ISDIR(os.fstat(current).st_mode) else target.touch()
        linux.bind(f"/proc/self/fd/{current}", target)


async def unmount_and_remove(path: Path) -> None:
    """Never deletes through a mount. Raises OSError."""
    if os.path.lexists(path):
        await asyncio.to_thread(_unmount_below, path)
        await trees.in_thread(trees.removing(path))


def _unmount_below(path: Path) -> None:
    real = path.parent.resolve() / path.name
    while points := [mount.point for mount in linux.mounts() if mount.point.is_relative_to(real)]:
        # A lazy unmount of the outermost takes those inside it along, unless they are shared.
        linux.mount("", outermost := min(points), flags=linux.MS_SLAVE | linux.MS_REC)
        linux.unmount(outermost)


@contextlib.contextmanager
def _handle(name: str, directory: int | None = None) -> Iterator[int]:
    descriptor = os.open(name, os.O_PATH | os.O_NOFOLLOW, dir_fd=directory)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
