"""Collecting cycles in a program that runs for months.

Python looks for old cycles after a number of allocations, which a quiet program takes days to reach.
Until then each closed connection keeps its buffers.
"""

import asyncio
import gc
import time

from kubekit.apimachinery.klog import get_logger

log = get_logger(__name__)

_LEAST_SECONDS = 30
_SHARE_OF_TIME = 0.001
# A program is quiet in a second of which it works for less than this share.
_QUIET_SHARE = 0.05
_PATIENCE_SECONDS = 600


async def keep_collecting_garbage() -> None:
    """The larger the heap, the rarer the pause."""
    took = 0.0
    while True:
        await asyncio.sleep(max(_LEAST_SECONDS, took / _SHARE_OF_TIME))
        await _wait_for_a_quiet_second()
        began = time.thread_time()
        gc.collect()
        took = time.thread_time() - began
        log.v(2).info("Collected cycles", seconds=round(took, 3))


async def _wait_for_a_quiet_second() -> None:
    """A full collection stops every thread, so it is best done when nobody is waiting for an answer."""
    for _ in range(_PATIENCE_SECONDS):
        before = time.process_time()
        await asyncio.sleep(1)
        if time.process_time() - before < _QUIET_SHARE:
            return
