"""How much each of the pods' folders takes on disk.

That means visiting every file, and a pod may have millions. So each folder is counted by a task of its
own, and a question waits only a moment for it. If the count is not done by then, the answer is the last
whole count, or what has been counted so far if that is more. A pod can delay only its own figures.
"""

import asyncio
import contextlib
from collections.abc import Collection, Iterator
from pathlib import Path

from kubekit.apimachinery import trees
from kubekit.apimachinery.trees import Usage

_PATIENCE_SECONDS = 1


class DiskUsage:
    def __init__(self, tasks: asyncio.TaskGroup) -> None:
        self._tasks = tasks
        self._counts: dict[Path, asyncio.Task[None]] = {}
        self._known: dict[Path, Usage] = {}

    async def of(self, folders: Collection[Path], patience: float = _PATIENCE_SECONDS) -> dict[Path, Usage]:
        self._known = {folder: usage for folder, usage in self._known.items() if folder.exists()}
        for folder in folders:
            if folder not in self._counts:
                self._counts[folder] = self._tasks.create_task(self._count(folder))
        if folders:
            await asyncio.wait([self._counts[folder] for folder in folders], timeout=patience)
        return {folder: self._known.get(folder, Usage()) for folder in folders}

    async def _count(self, folder: Path) -> None:
        so_far = Usage()

        def steps() -> Iterator[None]:
            nonlocal so_far
            for so_far in trees.counting(folder):  # noqa: B007
                yield

        def note_progress() -> None:
            self._known[folder] = max(self._known.get(folder, Usage()), so_far)

        try:
            with contextlib.suppress(OSError):  # such as a lack of descriptors: the last count stands
                await trees.in_thread(steps(), note_progress)
                self._known[folder] = so_far
        finally:
            del self._counts[folder]
