"""Replacing all the files of a volume in one step.

Each name in the volume is a link through `..data`, itself a link to the folder with the current
content. An update fills a new folder and turns that one link.
"""

import contextlib
import os
import tempfile
import time
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from kubekit.apimachinery.trees import remove_tree
from kubeling.kubelet.volumes.host import LONGEST_PATH

_CURRENT = "..data"


class File(NamedTuple):
    content: bytes
    mode: int
    owner: int = -1


def has_content(volume: Path) -> bool:
    return (volume / _CURRENT).exists()


def write_files(volume: Path, files: Mapping[str, File], group: int | None = None) -> None:
    """Raises OSError, or ValueError for a path that would leave the volume."""
    paths = {PurePosixPath(name): file for name, file in files.items()}
    for path in paths:
        if len(str(path)) > LONGEST_PATH:
            raise ValueError(f"a path must be no longer than {LONGEST_PATH} characters")
        if not path.parts or path.is_absolute() or ".." in path.parts or path.parts[0].startswith(".."):
            raise ValueError(f"the path {str(path)!r} must be relative and must not contain '..'")
    fresh = Path(tempfile.mkdtemp(prefix=time.strftime("..%Y_%m_%d_%H_%M_%S."), dir=volume))
    try:
        _fill(fresh, paths, group)
        turning = volume / f"{_CURRENT}_tmp"
        turning.unlink(missing_ok=True)
        turning.symlink_to(fresh.name)
        turning.replace(volume / _CURRENT)
    except OSError:
        remove_tree(fresh)
        raise
    visible = {path.parts[0] for path in paths}
    for entry in volume.iterdir():
        if entry.name.startswith("..") and entry.name not in (_CURRENT, fresh.name):
            remove_tree(entry)
        elif entry.is_symlink() and entry.name not in (_CURRENT, *visible):
            entry.unlink()
    for name in visible:
        if not os.path.lexists(volume / name):  # it may also be a mount point, which hides the file
            (volume / name).symlink_to(f"{_CURRENT}/{name}")


def make_mount_points(volume: Path, paths: Iterable[str]) -> None:
    """Folders for other volumes to be mounted on. They stand beside the links, so updates leave them alone."""
    for path in paths:
        if path.startswith(".."):
            raise ValueError(f"nothing can be mounted at {path!r}: such names are the kubelet's own")
        folder = volume
        for name in PurePosixPath(path).parts:
            folder /= name
            with contextlib.suppress(FileExistsError):
                folder.mkdir(0o755)


def _fill(folder: Path, files: Mapping[PurePosixPath, File], group: int | None) -> None:
    gid = -1 if group is None else group
    _open_up(folder, group)
    for path, file in files.items():
        directory = folder
        for name in path.parts[:-1]:
            directory /= name
            directory.mkdir(exist_ok=True)
            _open_up(directory, group)
        (folder / path).write_bytes(file.content)
        os.chown(folder / path, file.owner, gid)
        (folder / path).chmod(file.mode if group is None else file.mode | 0o440)


def _open_up(directory: Path, group: int | None) -> None:
    os.chown(directory, -1, -1 if group is None else group)
    directory.chmod(0o755 if group is None else 0o2755)
