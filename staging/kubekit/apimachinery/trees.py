"""Walking, measuring and removing a tree of files that somebody else has shaped, and may still be changing.

A pod can make folders deeper than any path can name, swap a folder for a link to `/` between two of
our steps, or have the machine's own files mounted somewhere inside. `os.walk` and `shutil.rmtree`
fail on the first and delete through the last. So this walk

- names everything relative to an open folder, and never by a whole path;
- keeps only the top and the current folder open, and climbs back through `..`;
- follows no link, and enters no other mount, not even a bind mount of the same disk.

`remove_tree` and `disk_usage` block. On an event loop, give `removing` or `counting` to `in_thread`.
"""

import asyncio
import contextlib
import enum
import errno
import itertools
import os
import stat
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

# Elsewhere there are no pods, and the trees are only our own.
_ONLY_A_HANDLE = os.O_PATH if sys.platform == "linux" else os.O_RDONLY
_FOLDER_HANDLE = _ONLY_A_HANDLE | os.O_DIRECTORY | os.O_NOFOLLOW
_STEPS_PER_TURN = 2000
_BYTES_PER_BLOCK = 512


class Step(enum.Enum):
    FILE = enum.auto()  # anything but a folder: links, pipes and devices too
    ENTER = enum.auto()  # a folder, before what is in it
    LEAVE = enum.auto()  # the same folder, afterwards


class Entry(NamedTuple):
    step: Step
    parent: int  # a descriptor of the folder that holds it, good until the walk goes on
    name: str
    depth: int  # 0 for the top


class Usage(NamedTuple):
    bytes: int = 0
    inodes: int = 0


def remove_tree(path: Path) -> None:
    """Removes a folder with all that is in it, or a file, or a link. A missing one is no error.

    What cannot go, such as a mount point, stays. The rest is removed, and then OSError is raised.
    """
    for _ in removing(path):
        pass


def disk_usage(path: Path) -> Usage:
    """What a folder takes on its own mount, itself included. What cannot be read counts as nothing."""
    return max(counting(path), default=Usage())


async def in_thread(steps: Iterator[object], between_batches: Callable[[], None] = lambda: None) -> None:
    """Runs a long walk in a thread, a little at a time, so that it can be cancelled and others get their turn."""

    def take_turn() -> int:
        return sum(1 for _ in itertools.islice(steps, _STEPS_PER_TURN))

    while await asyncio.to_thread(take_turn) == _STEPS_PER_TURN:
        between_batches()


def removing(path: Path) -> Iterator[None]:
    """`remove_tree`, one entry at a time."""
    first_error: OSError | None = None

    def note(error: OSError) -> None:
        nonlocal first_error
        if first_error is None and not isinstance(error, FileNotFoundError):
            first_error = error

    for entry in walk(path, note):
        try:
            if entry.step is Step.FILE:
                os.unlink(entry.name, dir_fd=entry.parent)
            elif entry.step is Step.LEAVE:
                os.rmdir(entry.name, dir_fd=entry.parent)
        except OSError as error:
            note(error)
        yield
    if first_error:
        cause = f"{first_error.strerror}: {first_error.filename!r}"
        raise OSError(first_error.errno, f"cannot remove all of {path}: {cause}")


def counting(path: Path) -> Iterator[Usage]:
    """`disk_usage`, as a running total."""
    total = Usage()
    counted_links: set[int] = set()
    for entry in walk(path, top_may_be_mounted=True):
        if entry.step is not Step.LEAVE:
            with contextlib.suppress(OSError):
                found = os.stat(entry.name, dir_fd=entry.parent, follow_symlinks=False)
                if found.st_ino not in counted_links:
                    total = Usage(total.bytes + found.st_blocks * _BYTES_PER_BLOCK, total.inodes + 1)
                if entry.step is Step.FILE and found.st_nlink > 1:
                    counted_links.add(found.st_ino)
        yield total


def walk(
    top: Path, on_error: Callable[[OSError], None] = lambda error: None, *, top_may_be_mounted: bool = False
) -> Iterator[Entry]:
    """Everything from `top` down. The folders above `top` are trusted, and may be reached through links.

    What cannot be entered, a mount point included, is told to `on_error` and left out.
    """
    if top.name in ("", ".."):
        raise ValueError(f"the path {top} does not end in a name")
    with contextlib.ExitStack() as opened:
        try:
            above = os.open(top.parent, _ONLY_A_HANDLE | os.O_DIRECTORY)
            opened.callback(os.close, above)
            is_folder = stat.S_ISDIR(os.stat(top.name, dir_fd=above, follow_symlinks=False).st_mode)
        except OSError as error:
            on_error(error)
            return
        if is_folder:
            cursor = _Cursor(above, None if top_may_be_mounted else mount_id(above))
            opened.callback(cursor.close)
            yield from _walk_folder(cursor, top.name, on_error)
        else:
            yield Entry(Step.FILE, above, top.name, 0)


def mount_id(descriptor: int) -> int:
    """Tells two mounts of one disk apart, which a device number cannot."""
    if sys.platform != "linux":
        return os.fstat(descriptor).st_dev
    with open(f"/proc/self/fdinfo/{descriptor}", "rb", buffering=0) as facts:
        return int(facts.read().partition(b"mnt_id:")[2].split()[0])


@dataclass
class _Level:
    """One folder on the way from the top to where the walk is."""

    name: str
    identity: tuple[int, int]
    unvisited: list[str] = field(default_factory=list)


class _Cursor:
    """The one open folder of a walk, and the way that led to it."""

    def __init__(self, above: int, mount: int | None) -> None:
        self._above = above
        self._mount = mount
        self.folder = os.dup(above)
        self.way = [_Level("", _identity(above))]

    @property
    def depth(self) -> int:
        return len(self.way) - 1

    def close(self) -> None:
        os.close(self.folder)

    def open_child(self, name: str) -> int:
        child = os.open(name, _FOLDER_HANDLE, dir_fd=self.folder)
        try:
            mount = mount_id(child)
            if self._mount not in (None, mount):
                raise OSError(errno.EBUSY, "Something is mounted there", name)
        except OSError:
            os.close(child)
            raise
        self._mount = mount
        return child

    def descend(self, child: int, name: str) -> None:
        self._move_to(child)
        self.way.append(_Level(name, _identity(child)))

    def ascend(self) -> bool:
        """Returns whether it is now in the folder that it came from."""
        self.way.pop()
        with contextlib.suppress(OSError):
            self._move_to(os.open("..", _FOLDER_HANDLE, dir_fd=self.folder))
            if _identity(self.folder) == self.way[-1].identity:
                return True
        return self._retrace()

    def _retrace(self) -> bool:
        """The folder was moved while we were in it, so `..` led elsewhere. Comes down again as far as possible."""
        self._move_to(os.dup(self._above))
        for depth, level in enumerate(self.way[1:], start=1):
            try:
                self._move_to(self.open_child(level.name))
            except OSError:
                del self.way[depth:]
                return False
            level.identity = _identity(self.folder)
        return True

    def _move_to(self, folder: int) -> None:
        os.close(self.folder)
        self.folder = folder


def _walk_folder(cursor: _Cursor, top: str, on_error: Callable[[OSError], None]) -> Iterator[Entry]:
    cursor.way[0].unvisited.append(top)
    while True:
        level = cursor.way[-1]
        if level.unvisited:
            try:
                yield from _enter(cursor, level.unvisited.pop())
            except OSError as error:
                on_error(error)
        elif len(cursor.way) == 1:
            return
        elif cursor.ascend():
            yield Entry(Step.LEAVE, cursor.folder, level.name, cursor.depth)


def _enter(cursor: _Cursor, name: str) -> Iterator[Entry]:
    """Goes into a folder, gives its files, and notes its folders for later."""
    with contextlib.ExitStack() as opened:
        child = cursor.open_child(name)
        opened.callback(os.close, child)
        yield Entry(Step.ENTER, cursor.folder, name, cursor.depth)
        cursor.descend(os.dup(child), name)
        readable = os.open(".", os.O_RDONLY, dir_fd=child)
        opened.callback(os.close, readable)
        for found in opened.enter_context(os.scandir(readable)):
            if found.is_dir(follow_symlinks=False):
                cursor.way[-1].unvisited.append(found.name)
            else:
                yield Entry(Step.FILE, child, found.name, cursor.depth)


def _identity(descriptor: int) -> tuple[int, int]:
    found = os.fstat(descriptor)
    return found.st_dev, found.st_ino
