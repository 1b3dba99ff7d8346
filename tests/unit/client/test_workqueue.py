import asyncio

import pytest

from kubekit.apimachinery import clock
from kubekit.apimachinery.backoff import Backoff
from kubekit.apimachinery.tasks import background
from kubekit.apimachinery.virtual_time import advance
from kubekit.client.workqueue import WorkQueue

pytestmark = pytest.mark.virtual_time


async def test_a_key_added_during_its_sync_comes_round_once_more_and_never_twice_at_a_time():
    queue, started, finish = WorkQueue("test"), [], asyncio.Event()

    async def sync(key):
        started.append(key)
        await finish.wait()

    async with background(queue.run(sync, workers=3)):
        for _ in range(3):
            queue.add("a")
            await advance(0)
        assert started == ["a"]
        finish.set()
        await advance(0)
    assert started == ["a", "a"]


async def test_a_failing_key_backs_off_and_holds_up_no_other():
    queue, attempts, start = WorkQueue("test", Backoff(1, 4)), [], clock.now()

    async def sync(key):
        attempts.append((key, clock.now() - start))
        if key == "bad":
            raise ValueError("always")

    async with background(queue.run(sync)):
        queue.add("bad")
        queue.add("good")
        await advance(12)
    assert attempts == [("bad", 0), ("good", 0), ("bad", 1), ("bad", 3), ("bad", 7), ("bad", 11)]


async def test_of_several_delays_the_shortest_counts():
    queue, times, start = WorkQueue("test"), [], clock.now()

    async def sync(_):
        times.append(clock.now() - start)

    async with background(queue.run(sync)):
        for delay in 5, 2, 9:
            queue.add_after("a", delay)
        await advance(20)
    assert times == [2]


async def test_a_held_key_waits_out_its_time_and_holds_up_no_other():
    queue, syncs, start = WorkQueue("test"), [], clock.now()

    async def sync(key):
        syncs.append((key, clock.now() - start))
        if key == "large":
            queue.hold(key, 3)

    async with background(queue.run(sync)):
        for _ in range(2):
            queue.add("large")
            queue.add("small")
            await advance(1)
        await advance(10)
    assert syncs == [("large", 0), ("small", 0), ("small", 1), ("large", 3)]
