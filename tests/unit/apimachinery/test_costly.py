import asyncio
import threading

import pytest

from kubekit.apimachinery.costly import HEAVIEST, HEAVY, attempt, checkpoint, compute, leave_the_loop
from kubekit.apimachinery.pruning import Pruner
from kubekit.apiserver.endpoints.bodies import load_yaml
from kubekit.apiserver.request import Request


async def test_only_heavy_work_leaves_the_loop():
    assert await compute(HEAVY - 1, threading.current_thread) is threading.current_thread()
    assert await compute(HEAVY, threading.current_thread) is not threading.current_thread()


async def test_work_that_nobody_waits_for_any_more_can_stop():
    begun, ended = threading.Event(), threading.Event()

    def endless():
        try:
            while True:
                begun.set()
                checkpoint()
        finally:
            ended.set()

    task = asyncio.create_task(compute(HEAVY, endless))
    await asyncio.to_thread(begun.wait)
    task.cancel()
    assert await asyncio.to_thread(ended.wait, 60)


async def test_an_attempt_stays_on_the_loop_unless_it_proves_slow():
    loop_thread = threading.current_thread()

    def endless_on_the_loop():
        while threading.current_thread() is loop_thread:
            checkpoint()
        return "finished in a thread"

    def slow_step():
        leave_the_loop()
        return threading.current_thread()

    assert await attempt(0, threading.current_thread) is loop_thread
    assert await attempt(0, endless_on_the_loop) == "finished in a thread"
    assert await attempt(0, slow_step) is not loop_thread
    assert slow_step() is loop_thread  # outside an attempt there is nothing to start over


def test_defaults_cannot_multiply_without_bound():
    schema = {"items": {"properties": {"a": {"default": "x" * 100_000}}}}
    assert len(Pruner([], True, None).prune(schema, [{}] * 30)) == 30
    with pytest.raises(ValueError, match="defaults add more than"):
        Pruner([], True, None).prune(schema, [{}] * 40)


async def test_heavy_work_does_not_wait_for_the_heaviest():
    release = threading.Event()
    slow = [asyncio.create_task(compute(HEAVIEST, release.wait, 60)) for _ in range(100)]
    await asyncio.sleep(0)
    await compute(HEAVY, release.set)
    assert all(await asyncio.gather(*slow))


def a_request():
    return Request({"headers": [], "query_string": b"", "path": "/"}, None)


def test_a_byte_order_mark_does_not_lift_the_limit_on_parts():
    with pytest.raises(ValueError, match="more than 200000 objects"):
        load_yaml(a_request(), b"\xef\xbb\xbf[" + b"{}," * 200_000 + b"{}]")


def test_a_row_of_digits_too_long_for_a_number_is_text():
    assert load_yaml(a_request(), b"a: " + b"1" * 5000) == {"a": "1" * 5000}
