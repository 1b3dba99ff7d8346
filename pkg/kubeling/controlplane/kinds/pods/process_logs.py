"""The log of a pod that stands for one of a lab's programs. It has no kubelet, so we read the file ourselves."""

import asyncio
import contextlib
import os
import re
from collections import deque
from collections.abc import AsyncIterator, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO

from kubekit.api.core_v1 import Pod
from kubekit.apimachinery import clock
from kubekit.apimachinery.errors import BadRequest, NotFound
from kubekit.apimachinery.objects import annotations_of
from kubekit.apimachinery.times import format_micro_time, parse_time
from kubekit.apiserver.request import Request
from kubekit.component_helpers.process_pods import LOG_FILE

_FILE_NAME = re.compile(r"[a-z0-9-]+\.log")
# Our programs begin a line as klog does, in local time. etcd and containerd have a full time in theirs.
_KLOG_TIME = re.compile(rb"[IWEF](\d{4} \d\d:\d\d:\d\d\.\d{6})")
_FULL_TIME = re.compile(rb"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:?\d\d)")
_FOLLOW_SECONDS = 0.2
_BYTES_PER_TURN = 64 * 1024
_MOST_TAIL_LINES = 1_000_000


def process_log(folder: Path | None, pod: Pod, request: Request) -> AsyncIterator[bytes]:
    """Checks the request now, and returns the lines."""
    name = annotations_of(pod).get(LOG_FILE, "")
    if folder is None or not _FILE_NAME.fullmatch(name) or not (folder / name).is_file():
        raise NotFound(
            f"pod {pod['metadata']['name']} stands for a process whose log this server does not have"
        )
    if request.switch("previous"):
        raise BadRequest("a process has one log for all its runs: leave out --previous")
    seconds = request.number("sinceSeconds")
    try:
        since = parse_time(request.query["sinceTime"]) if request.query.get("sinceTime") else 0
    except ValueError as error:
        raise BadRequest(f"sinceTime: {error}") from None
    reader = _Reader(clock.machine_now() - seconds if seconds else since, request.switch("timestamps"))
    lines = reader.read(folder / name, request.number("tailLines"), request.switch("follow"))
    limit = request.number("limitBytes")
    return _first_bytes(lines, limit) if limit and limit > 0 else lines


class _Reader:
    def __init__(self, since: float, with_times: bool) -> None:
        self._since = since
        self._with_times = with_times
        self._time = 0.0  # of the last line that had one

    async def read(self, path: Path, tail: int | None, follow: bool) -> AsyncIterator[bytes]:
        with path.open("rb") as file:
            if tail is not None and tail >= 0:
                await _skip_to_tail(file, min(tail, _MOST_TAIL_LINES))
            while True:
                while lines := _whole_lines(file):
                    yield b"".join(self._shown(lines))
                    await asyncio.sleep(0)
                if not follow:
                    return
                await asyncio.sleep(_FOLLOW_SECONDS)
                if os.fstat(file.fileno()).st_size < file.tell():  # it has been rotated
                    file.seek(0)

    def _shown(self, lines: list[bytes]) -> Iterator[bytes]:
        for line in lines:
            if self._since or self._with_times:
                self._time = _time_of(line) or self._time
            if self._time >= self._since:
                yield format_micro_time(self._time).encode() + b" " + line if self._with_times else line


def _whole_lines(file: BinaryIO) -> list[bytes]:
    lines = file.readlines(_BYTES_PER_TURN)
    if lines and not lines[-1].endswith(b"\n"):
        file.seek(-len(lines.pop()), os.SEEK_CUR)
    return lines


async def _skip_to_tail(file: BinaryIO, count: int) -> None:
    lengths: deque[int] = deque(maxlen=count)
    while lines := _whole_lines(file):
        lengths.extend(map(len, lines))
        await asyncio.sleep(0)
    file.seek(-sum(lengths), os.SEEK_CUR)


def _time_of(line: bytes) -> float:
    """0 if it has none."""
    with contextlib.suppress(ValueError):
        if klog := _KLOG_TIME.match(line):
            now = clock.machine_now()
            year = datetime.fromtimestamp(now, UTC).year
            for each in year + 1, year, year - 1:  # klog leaves the year out
                with contextlib.suppress(ValueError):
                    time = datetime.strptime(f"{each}{klog[1].decode()}", "%Y%m%d %H:%M:%S.%f").timestamp()
                    if time < now + 1:
                        return time
        if full := _FULL_TIME.search(line[:100]):
            return datetime.fromisoformat(full[0].decode()).timestamp()
    return 0


async def _first_bytes(pieces: AsyncIterator[bytes], count: int) -> AsyncIterator[bytes]:
    async for piece in pieces:
        yield piece[:count]
        count -= len(piece)
        if count <= 0:
            return
