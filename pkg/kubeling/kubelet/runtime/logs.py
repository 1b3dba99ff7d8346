"""Reading and rotating container logs, whose lines are `TIME STREAM F|P TEXT`; P marks a part of a line."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO

from kubekit.apimachinery.times import parse_time

_BLOCK = 64 * 1024
_FOLLOW_SECONDS = 0.05
# While following, whether the container still runs is asked once in this many idle looks.
_LOOKS_PER_CHECK = 5


@dataclass(frozen=True)
class LogRequest:
    follow: bool = False
    timestamps: bool = False
    tail_lines: int | None = None
    since: float | None = None
    limit_bytes: int | None = None


class _Decoder:
    def __init__(self, request: LogRequest) -> None:
        self._request = request
        self._unfinished = b""
        self._at_line_start = True

    def feed(self, block: bytes) -> bytes:
        *lines, self._unfinished = (self._unfinished + block).split(b"\n")
        return b"".join(map(self._line, lines))

    def _line(self, line: bytes) -> bytes:
        stamp, _, tag, text = [*line.split(b" ", 3), b"", b"", b""][:4]
        try:
            if self._request.since is not None and parse_time(stamp.decode()) < self._request.since:
                return b""
            prefix = _full_width(stamp) + b" " if self._request.timestamps and self._at_line_start else b""
        except ValueError:  # torn by a power cut
            return b""
        self._at_line_start = not tag.startswith(b"P")
        return prefix + text + (b"\n" if self._at_line_start else b"")


def _full_width(stamp: bytes) -> bytes:
    """In UTC with all nine digits, so that the stamps line up and sort as text."""
    whole, _, rest = stamp.decode().partition(".")
    zone = rest.lstrip("0123456789")
    moment = datetime.fromisoformat(whole + zone).astimezone(UTC)
    return f"{moment:%Y-%m-%dT%H:%M:%S}.{rest.removesuffix(zone):0<9}Z".encode()


async def read_log(
    path: Path, request: LogRequest, is_running: Callable[[], Awaitable[bool]]
) -> AsyncIterator[bytes]:
    decoder = _Decoder(request)
    allowance = request.limit_bytes
    async for block in _blocks(path, request, is_running):
        text = decoder.feed(block)[:allowance]
        yield text
        if allowance is not None and (allowance := allowance - len(text)) <= 0:
            return


def log_tail(path: Path, lines: int, limit: int) -> str:
    with path.open("rb") as file:
        file.seek(_start_of_last_lines(file, file.seek(0, os.SEEK_END), lines))
        return _Decoder(LogRequest()).feed(file.read())[-limit:].decode(errors="replace")


async def _blocks(
    path: Path, request: LogRequest, is_running: Callable[[], Awaitable[bool]]
) -> AsyncIterator[bytes]:
    with path.open("rb", buffering=0) as file:
        # The log as it is at this moment. A busy container writes on, and may be faster than we read.
        end = file.seek(0, os.SEEK_END)
        start = 0
        if request.tail_lines is not None:
            start = await asyncio.to_thread(_start_of_last_lines, file, end, request.tail_lines)
        file.seek(start)
        while block := file.read(min(_BLOCK, end - file.tell())):
            yield block
            await asyncio.sleep(0)
        if request.follow:
            async for block in _later_blocks(path, file, is_running):
                yield block


async def _later_blocks(
    path: Path, file: BinaryIO, is_running: Callable[[], Awaitable[bool]]
) -> AsyncIterator[bytes]:
    following = True
    rotated = False
    idle_looks = 0
    try:
        while True:
            if block := file.read(_BLOCK):
                yield block
                await asyncio.sleep(0)
            elif rotated:
                file.close()
                file = path.open("rb", buffering=0)
                rotated = False
            elif not following:
                return
            else:
                # Each of these is followed by one more read, for what was written meanwhile.
                rotated = path.exists() and not os.path.samestat(path.stat(), os.fstat(file.fileno()))
                following = idle_looks % _LOOKS_PER_CHECK != 0 or await is_running()
                idle_looks += 1
                await asyncio.sleep(_FOLLOW_SECONDS)
    finally:
        file.close()


def _start_of_last_lines(file: BinaryIO, end: int, count: int) -> int:
    while end > 0:
        start = file.seek(max(0, end - _BLOCK))
        block = file.read(end - start)
        position = len(block)
        while (position := block.rfind(b"\n", 0, position)) >= 0:
            if (count := count - 1) < 0:
                return start + position + 1
        end = start
    return 0


async def rotate_log(
    path: Path, max_bytes: int, max_files: int, reopen: Callable[[], Awaitable[None]]
) -> None:
    if path.exists():
        if path.stat().st_size < max_bytes:
            return
        older = sorted(path.parent.glob(f"{path.name}.*"))
        for surplus in older[: max(0, len(older) + 2 - max_files)]:
            surplus.unlink()
        rotated = path.rename(f"{path}.{time.strftime('%Y%m%d-%H%M%S')}")
        try:
            await reopen()
        except OSError:
            rotated.rename(path)
            raise
    else:
        await reopen()
