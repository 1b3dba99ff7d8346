import pytest

from kubekit.apimachinery import alarms, clock
from kubekit.apimachinery.errors import Conflict
from kubekit.apimachinery.tasks import background
from kubekit.apimachinery.virtual_time import advance
from kubekit.client.workqueue import WorkQueue

pytestmark = pytest.mark.virtual_time


@pytest.fixture(autouse=True)
def skips(monkeypatch):
    monkeypatch.setattr(alarms, "_skipping", alarms._Skipping(enabled=True))
    monkeypatch.setattr(clock, "skipped", 0.0)


async def test_a_skip_rings_alarms_and_leaves_other_timers_alone():
    rung = []
    alarms.call_later(60, lambda: rung.append("alarm"))
    clock.call_later(60, lambda: rung.append("timer"))
    alarms.skip_to(100)
    alarms.ring_due()
    await advance()
    assert (rung, clock.now() - clock.machine_now()) == (["alarm"], 100)


async def test_a_skip_stops_for_a_routine_retry_but_not_for_endless_ones():
    async def fail(key):
        raise Conflict("changed")

    queue = WorkQueue("test")
    queue.add("key")
    async with background(queue.run(fail)):
        await advance()
        assert alarms.seconds_to_next(punctual=True) < 1
        await advance(3600)
        assert alarms.seconds_to_next(punctual=True) == float("inf")
