"""Collecting cycles in a program that runs for months.

Python looks for old cycles after a number of allocations, which a quiet program takes days to reach.
Until then each closed connection keeps its buffers.
"""

import asyncio
import gc
import sys
import time

from kubekit.apimachinery import clock
from kubekit.apimachinery.klog import get_logger

log = get_logger(__name__)

_LEAST_SECONDS = 30
# The heap may be large for the very reason that it is full of garbage.
_MOST_SECONDS = 3600
_SHARE_OF_TIME = 0.001
# About what a full collection takes for each block of memory that Python has allocated.
_SECONDS_PER_BLOCK = 2e-7
# A program is quiet in a second of which it works for less than this share.
_QUIET_SHARE = 0.05
_PATIENCE_SECONDS = 600


async def keep_collecting_garbage() -> None:
    """The larger the heap, the rarer the pause."""
    frozen_blocks = sys.getallocatedblocks()  # what the program has at its start is never looked at
    collected_at = clock.monotonic()
    while True:
        await asyncio.sleep(_LEAST_SECONDS)
        await _wait_for_a_quiet_second()
        # By the heap as it is now, which may have grown to gigabytes since the last pause.
        pause = (sys.getallocatedblocks() - frozen_blocks) * _SECONDS_PER_BLOCK
        if clock.monotonic() - collected_at >= min(pause / _SHARE_OF_TIME, _MOST_SECONDS):
            began = time.thread_time()
            gc.collect()
            log.v(2).info("Collected cycles", seconds=round(time.thread_time() - began, 3))
            collected_at = clock.monotonic()


async def _wait_for_a_quiet_second() -> None:
    """A full collection stops every thread, so it is best done when nobody is waiting for an answer."""
    for _ in range(_PATIENCE_SECONDS):
        before = time.process_time()
        await asyncio.sleep(1)
        if time.process_time() - before < _QUIET_SHARE:
            return
