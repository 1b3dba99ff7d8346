"""A lab's logs: keeping them short, and reading them whether or not it runs."""

import asyncio
import contextlib
import os
import shutil
import time
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from kubeling.lab.errors import LabError
from kubeling.lab.folder.layout import LabFolder

_FOLLOW_SECONDS = 0.1
_ROTATION_SECONDS = 10
LOG_BYTES = 32 * 2**20


def rotate(log: Path, limit: int = LOG_BYTES) -> None:
    """Moves a long log's text to NAME.log.1. Its writer keeps the file open, so that is copied and emptied."""
    with contextlib.suppress(OSError), log.open("r+b") as file:
        if os.fstat(file.fileno()).st_size > limit:
            # On a full disk the text is lost, which makes room.
            with contextlib.suppress(OSError), open(f"{log}.1", "wb") as older:
                shutil.copyfileobj(file, older)
            file.truncate(0)


async def keep_rotating(folder: LabFolder) -> None:
    while True:
        await asyncio.sleep(_ROTATION_SECONDS)
        for log in folder.logs.glob("*.log"):
            await asyncio.to_thread(rotate, log)


def logs_of(folder: LabFolder, component: str) -> list[Path]:
    """`kubelet` means every node's, `node1/kubelet` only one, `node1` all of that node's, and "" all."""
    folder.load()
    logs = sorted(folder.logs.glob("*.log"))
    wanted = component.replace("/", "-")

    def names_of(log: Path) -> list[str]:
        host, _, program = log.stem.partition("-")
        return ["", log.stem, *([host, program] if host[-1].isdigit() else [])]

    if chosen := [log for log in logs if wanted in names_of(log)]:
        return chosen
    raise LabError(
        f"the lab has no log of {component}; it has {', '.join(log.stem for log in logs) or 'none'}"
    )


def read_logs(folder: LabFolder, component: str, tail: int | None, follow: bool) -> Iterator[tuple[str, str]]:
    """Yields each line with its log's name. Following ends when the lab is removed."""
    offsets: dict[Path, int] = {}
    for log in logs_of(folder, component):
        yield from ((log.stem, line) for line in deque(_new_lines(log, offsets), maxlen=tail))
    while follow and folder.exists():
        time.sleep(_FOLLOW_SECONDS)
        try:
            for log in logs_of(folder, component):
                yield from ((log.stem, line) for line in _new_lines(log, offsets))
        except (LabError, FileNotFoundError):
            return


def _new_lines(log: Path, offsets: dict[Path, int]) -> Iterator[str]:
    with log.open("rb") as file:
        if offsets.get(log, 0) <= log.stat().st_size:  # or else it has been emptied
            file.seek(offsets.get(log, 0))
        offsets[log] = file.tell()
        for line in file:
            if line.endswith(b"\n"):
                offsets[log] += len(line)
                yield line[:-1].decode(errors="replace")
