import asyncio
import threading

import pytest

from kubekit.apimachinery.costly import HEAVY, compute, stop_if_abandoned
from kubekit.apimachinery.pruning import Pruner


async def test_only_heavy_work_leaves_the_loop():
    assert await compute(HEAVY - 1, threading.current_thread) is threading.current_thread()
    assert await compute(HEAVY, threading.current_thread) is not threading.current_thread()


async def test_work_that_nobody_waits_for_any_more_can_stop():
    begun, ended = threading.Event(), threading.Event()

    def endless():
        try:
            while True:
                begun.set()
                stop_if_abandoned()
        finally:
            ended.set()

    task = asyncio.create_task(compute(HEAVY, endless))
    await asyncio.to_thread(begun.wait)
    task.cancel()
    assert await asyncio.to_thread(ended.wait, 60)


def test_defaults_cannot_multiply_without_bound():
    schema = {"items": {"properties": {"a": {"default": "x" * 100_000}}}}
    assert len(Pruner([], True, None).prune(schema, [{}] * 30)) == 30
    with pytest.raises(ValueError, match="defaults add more than"):
        Pruner([], True, None).prune(schema, [{}] * 40)
