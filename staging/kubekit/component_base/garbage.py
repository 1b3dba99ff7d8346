"""Keeping the memory of a program that runs for months from creeping up.

Python collects old cycles by a count of allocations, which a quiet program takes days to reach, and glibc
keeps every freed page that is not at the end of its heap.
"""

import asyncio
import ctypes
import gc
import ssl
import time
from typing import Any

_LEAST_SECONDS = 30
_SHARE_OF_TIME = 0.001
_LONGEST_TLS_RECORD = 16 * 1024


class _RecordReader(ssl.SSLObject):
    def read(self, len: int = 1024, buffer: Any = None) -> bytes:
        return super().read(min(len, _LONGEST_TLS_RECORD), buffer)


def read_tls_in_small_blocks() -> None:
    """A read gives one record at most, but uvloop allocates 256 KiB for it. What it read then stays at the
    start of that block, which is too short for the next read, and so the heap keeps growing.
    """
    ssl.SSLContext.sslobject_class = _RecordReader


def release_free_pages() -> None:
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):  # only glibc has it, or needs it
        trim(ctypes.c_size_t(0))


async def keep_collecting_garbage() -> None:
    """The larger the heap, the rarer the pause."""
    took = 0.0
    while True:
        await asyncio.sleep(max(_LEAST_SECONDS, took / _SHARE_OF_TIME))
        began = time.thread_time()
        gc.collect()
        release_free_pages()
        took = time.thread_time() - began
