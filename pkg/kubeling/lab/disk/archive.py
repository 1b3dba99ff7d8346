"""Saving a folder into one file, and bringing it back exactly as it was.

`tar` would do, if pods had not shaped the folder. It names each file by its whole path, so the archive of
a deep folder grows with the square of the depth, and cannot be unpacked once a path is too long. Here a
record has only its own name and its depth, and follows the record of its folder.

A record is a line of JSON. That of a regular file is followed by its pieces of data, each after a line with
its offset and length, and then by an empty line. Holes take no room.
"""

import base64
import contextlib
import errno
import json
import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from kubekit.apimachinery import trees

_PIECE_BYTES = 2**20
# While unpacking, each file that has several names has one more in here.
_LINKS = ".links"

Record = dict[str, Any]


def save(top: Path, file: Path) -> None:
    """Saves what is in `top`, which may still be changing."""
    saved_inodes: set[int] = set()
    with file.open("wb") as archive:
        for child in top.iterdir():
            for entry in trees.walk(child):
                if entry.step is trees.Step.ENTER:
                    _write_line(archive, _describe_folder(entry))
                elif entry.step is trees.Step.FILE:
                    with contextlib.suppress(FileNotFoundError):
                        _save_file(archive, entry, saved_inodes)


def restore(file: Path, top: Path) -> None:
    """Fills `top`, which must be empty and touched by nobody else."""
    links = top / _LINKS
    links.mkdir()
    entered: list[Record] = []
    folder = os.open(top, os.O_DIRECTORY)
    try:
        with file.open("rb") as archive:
            for line in archive:
                record = json.loads(line)
                while len(entered) > record["depth"]:
                    folder = _leave(folder, entered.pop())
                if stat.S_ISDIR(record["mode"]):
                    os.mkdir(record["name"], dir_fd=folder)
                    folder = _step(folder, record["name"])
                    entered.append(record)
                else:
                    _restore_file(archive, folder, record, links)
        while entered:
            folder = _leave(folder, entered.pop())
    finally:
        os.close(folder)
    trees.remove_tree(links)


def _describe(entry: trees.Entry, handle: int) -> Record:
    found = os.fstat(handle)
    path = f"/proc/self/fd/{handle}"
    # An overlay notes in extended attributes which folders were replaced.
    attributes = {}
    if stat.S_ISDIR(found.st_mode) or stat.S_ISREG(found.st_mode):
        for key in os.listxattr(path):
            with contextlib.suppress(OSError):  # it has just been removed
                attributes[key] = base64.b64encode(os.getxattr(path, key)).decode()
    return {
        "name": entry.name,
        "depth": entry.depth,
        "mode": found.st_mode,
        "owner": [found.st_uid, found.st_gid],
        "changed": found.st_mtime_ns,
        "size": found.st_size,
        "device": found.st_rdev,
        "inode": found.st_ino if found.st_nlink > 1 else None,
        "attributes": attributes,
    }


@contextlib.contextmanager
def _handle_of(entry: trees.Entry, flags: int = 0) -> Iterator[int]:
    """Stays with one file, whatever takes its name later. It does not open a pipe or a device."""
    handle = os.open(entry.name, os.O_PATH | os.O_NOFOLLOW | flags, dir_fd=entry.parent)
    try:
        yield handle
    finally:
        os.close(handle)


def _describe_folder(entry: trees.Entry) -> Record:
    try:
        with _handle_of(entry, os.O_DIRECTORY) as handle:
            return _describe(entry, handle)
    except (FileNotFoundError, NotADirectoryError):
        # The walk goes into it all the same. Its removal is a change, which brings another save.
        return _describe(entry, entry.parent)


def _save_file(archive: BinaryIO, entry: trees.Entry, saved_inodes: set[int]) -> None:
    with _handle_of(entry) as handle:
        record = _describe(entry, handle)
        if stat.S_ISDIR(record["mode"]):  # it has become one since the walk looked
            return
        if stat.S_ISLNK(record["mode"]):
            record["target"] = os.readlink("", dir_fd=handle)
        record["is_saved"] = record["inode"] in saved_inodes
        if record["inode"]:
            saved_inodes.add(record["inode"])
        _write_line(archive, record)
        if stat.S_ISREG(record["mode"]) and not record["is_saved"]:
            with open(f"/proc/self/fd/{handle}", "rb", buffering=0) as source:
                for offset, data in _pieces(source.fileno(), record["size"]):
                    _write_line(archive, [offset, len(data)])
                    archive.write(data)
            archive.write(b"\n")


def _pieces(descriptor: int, size: int) -> Iterator[tuple[int, bytes]]:
    offset = 0
    while offset < size:
        try:
            offset = os.lseek(descriptor, offset, os.SEEK_DATA)
            hole = os.lseek(descriptor, offset, os.SEEK_HOLE)
        except OSError as error:
            if error.errno == errno.ENXIO:  # only a hole is left
                return
            raise
        data = os.pread(descriptor, min(hole - offset, _PIECE_BYTES), offset)
        if not data:
            return
        yield offset, data
        offset += len(data)


def _restore_file(archive: BinaryIO, folder: int, record: Record, links: Path) -> None:
    name = record["name"]
    other_name = links / str(record["inode"])
    if record["is_saved"]:
        os.link(other_name, name, dst_dir_fd=folder, follow_symlinks=False)
        return
    if stat.S_ISLNK(record["mode"]):
        os.symlink(record["target"], name, dir_fd=folder)
    else:
        os.mknod(name, record["mode"], record["device"], dir_fd=folder)
    if stat.S_ISREG(record["mode"]):
        with open(_path_in(folder, name), "wb") as target:
            target.truncate(record["size"])
            while line := archive.readline().strip():
                offset, length = json.loads(line)
                target.seek(offset)
                target.write(archive.read(length))
    _set_attributes(folder, record)
    if record["inode"]:
        os.link(name, other_name, src_dir_fd=folder, follow_symlinks=False)


def _set_attributes(folder: int, record: Record) -> None:
    path = _path_in(folder, record["name"])
    os.lchown(path, *record["owner"])  # first, since it clears the set-user-ID bit and capabilities
    if not stat.S_ISLNK(record["mode"]):
        os.chmod(path, stat.S_IMODE(record["mode"]))
    for key, value in record["attributes"].items():
        os.setxattr(path, key, base64.b64decode(value))
    os.utime(path, ns=(record["changed"], record["changed"]), follow_symlinks=False)


def _path_in(folder: int, name: str) -> str:
    return f"/proc/self/fd/{folder}/{name}"


def _step(folder: int, name: str) -> int:
    """Only one folder is open at a time, however deep we go."""
    following = os.open(name, os.O_DIRECTORY, dir_fd=folder)
    os.close(folder)
    return following


def _leave(folder: int, record: Record) -> int:
    """Its time is set last, since each new file in it has changed that."""
    above = _step(folder, "..")
    _set_attributes(above, record)
    return above


def _write_line(archive: BinaryIO, value: object) -> None:
    archive.write(json.dumps(value).encode() + b"\n")
