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


async def keep_collecting_garbage() -> None:
    """The larger the heap, the rarer the pause."""
    took = 0.0
    while True:
        await asyncio.sleep(max(_LEAST_SECONDS, took / _SHARE_OF_TIME))
        began = time.thread_time()
        gc.collect()
        took = time.thread_time() - began
        log.v(2).info("Collected cycles", seconds=round(took, 3))
