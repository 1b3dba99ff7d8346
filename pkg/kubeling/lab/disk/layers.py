"""Copy-on-write folders: a node reads the machine's files, and what it changes goes into a layer of its own.

That is the kernel's overlay file system. The layers lie in `hosts/NODE/layers`, one for each folder.

An overlay cannot keep its layer on another overlay, and that is what a container's root is. There the
layers are in memory, and are written back to `layers.archive` like a disk's cache.
"""

import asyncio
import contextlib
import hashlib
import os
from collections.abc import Sequence
from pathlib import Path

from kubekit.apimachinery import trees
from kubekit.component_helpers import linux
from kubeling.lab.disk import archive

WRITE_BACK_SECONDS = 5


def is_on_overlay(path: Path) -> bool:
    holding = [mount for mount in linux.mounts() if path.is_relative_to(mount.point)]
    return max(reversed(holding), key=lambda mount: len(mount.point.parts)).type == "overlay"


class Layers:
    def __init__(self, home: Path) -> None:
        self._folder = home / "layers"
        self._archive = home / "layers.archive"
        self._memory: int | None = None
        self._saved_change = 0
        self._saving = asyncio.Lock()

    async def open(self) -> None:
        self._folder.mkdir(exist_ok=True)
        if is_on_overlay(self._folder):
            memory = linux.detached_tmpfs()
            if self._archive.exists():
                await asyncio.to_thread(archive.restore, self._archive, _path_of(memory))
            self._memory = memory

    def attach(self) -> None:
        """In the node's first process, before any `overlay`."""
        if self._memory is not None:
            linux.attach(self._memory, self._folder)

    def overlay(self, name: Path, sources: Sequence[Path]) -> int:
        """A detached mount that shows the sources, the first on top, and keeps changes under that name."""
        layer = self._folder / f"{name.name[:100]}-{hashlib.sha256(os.fsencode(name)).hexdigest()[:8]}"
        upper, work, merged = (layer / part for part in ("upper", "work", "merged"))
        if not upper.exists():
            upper.mkdir(parents=True)
            top = sources[0].stat()  # the overlay's own folder takes after this one
            os.chown(upper, top.st_uid, top.st_gid)
            upper.chmod(top.st_mode)
        work.mkdir(exist_ok=True)
        merged.mkdir(exist_ok=True)
        options = [
            "lowerdir=" + ":".join(map(_as_option, sources)),
            f"upperdir={_as_option(upper)}",
            f"workdir={_as_option(work)}",
            # These two would tie the layer to the very files below it, which an upgrade replaces.
            "index=off,metacopy=off",
        ]
        try:
            linux.mount("overlay", merged, "overlay", options=",".join(options))
        except OSError as error:
            raise OSError(
                error.errno, f"cannot keep a copy-on-write {name} in {layer}: {error.strerror}"
            ) from None
        tree = linux.detached_copy(merged)
        linux.unmount(merged)
        return tree

    async def write_back(self) -> None:
        async with self._saving:
            if self._memory is None:
                return
            top = _path_of(self._memory)
            change = await asyncio.to_thread(_latest_change, top)
            if change != self._saved_change:
                unfinished = self._archive.with_suffix(".new")
                await asyncio.to_thread(archive.save, top, unfinished)
                unfinished.replace(self._archive)
                self._saved_change = change

    async def close(self) -> None:
        """Once the node's processes have ended."""
        try:
            await self.write_back()
        finally:
            if self._memory is not None:
                os.close(self._memory)
                self._memory = None


def _path_of(descriptor: int) -> Path:
    return Path(f"/proc/{os.getpid()}/fd/{descriptor}")


def _as_option(folder: Path) -> str:
    """By a descriptor, because a comma or a colon in its name would mean something among the options."""
    return f"/proc/self/fd/{os.open(folder, os.O_PATH)}"


def _latest_change(top: Path) -> int:
    latest = 0
    for layer in top.iterdir():
        for entry in trees.walk(layer / "upper"):
            with contextlib.suppress(FileNotFoundError):
                latest = max(latest, os.lstat(entry.name, dir_fd=entry.parent).st_ctime_ns)
    return latest
