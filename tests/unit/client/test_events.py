import asyncio
import tracemalloc

import pytest

from kubekit.api.resources import EVENTS
from kubekit.apimachinery import clock
from kubekit.apimachinery.tasks import background
from kubekit.apimachinery.virtual_time import advance
from kubekit.client.events import EventRecorder

pytestmark = pytest.mark.virtual_time

NODE = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "one", "uid": "1"}}


async def test_repeats_become_a_count_also_after_the_event_has_expired(api):
    recorder = EventRecorder(api, "tester")
    async with background(recorder.run()):
        for count in 1, 2, 3:
            recorder.warning(NODE, "Odd", "it is odd")
            await advance(1)
            [event] = api.all(EVENTS)
            assert (event["count"], event["metadata"]["namespace"]) == (count, "default")
            if count == 2:
                await api.delete(EVENTS, "default", event["metadata"]["name"])


async def test_a_flood_of_one_reason_is_cut_off_but_other_reasons_get_through(api):
    recorder = EventRecorder(api, "tester")
    async with background(recorder.run()):
        for number in range(100):
            recorder.normal(NODE, "Flood", f"number {number}")
        recorder.normal(NODE, "Other", "still heard")
        for _ in range(26):  # enough for one write each
            await advance(1)
    assert [event["reason"] for event in api.all(EVENTS)] == ["Flood"] * 25 + ["Other"]


async def test_an_outage_loses_events_but_not_the_recorder(api):
    client, link = api.linked()
    recorder = EventRecorder(client, "tester")
    async with background(recorder.run()):
        for link.down in True, False:
            recorder.normal(NODE, "Tick", "tick")
            await advance(1)
    assert [event["count"] for event in api.all(EVENTS)] == [2]


async def test_a_spent_budget_allows_one_event_every_five_minutes(api):
    recorder = EventRecorder(api, "tester")
    async with background(recorder.run()):
        for number in range(26 + 10):
            recorder.normal(NODE, "Flood", f"number {number}")
            await advance(0 if number < 25 else 70)
    assert len(api.all(EVENTS)) == 25 + 2


async def test_a_series_lasts_until_it_has_been_silent_for_an_hour(api):
    recorder, began = EventRecorder(api, "tester"), clock.timestamp()
    async with background(recorder.run()):
        for silence in 3000, 3000, 3700, 1:
            recorder.normal(NODE, "Tick", "tick")
            await advance(silence)
    old, new = api.all(EVENTS)
    assert (old["count"], old["firstTimestamp"], new["count"]) == (3, began, 1)


async def test_little_is_kept_of_each_event():
    recorder = EventRecorder(None, "tester")
    tracemalloc.start()
    try:
        for number in range(1000):
            recorder.normal(NODE, "Made", f"{number} " * 100)
        kept, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert kept < 1000 * 300


async def test_a_backlog_is_written_several_at_once_and_a_few_events_in_turn(api):
    began = []

    async def slowly(request, send):
        began.append(clock.now())
        await asyncio.sleep(1)
        return await send(request)

    client, link = api.linked()
    link.intercept = slowly
    recorder = EventRecorder(client, "tester")
    async with background(recorder.run()):
        for number in range(1000):
            recorder.normal(NODE | {"metadata": {"name": f"n{number}"}}, "Seen", "seen")
        for _ in range(200):
            await advance(1)
    assert began.count(began[0]) == 32
    assert len(set(began[-10:])) == 10
    assert [event["count"] for event in api.all(EVENTS)] == [1] * 1000


async def test_events_give_way_to_a_burst_of_other_requests_and_then_catch_up(api):
    client, link = api.linked()
    paths = []

    async def slowly(request, send):
        await asyncio.sleep(1)
        paths.append(request.url.path)
        return await send(request)

    link.intercept = slowly
    recorder = EventRecorder(client, "tester")
    async with background(recorder.run()):
        burst = asyncio.gather(*(client.request("GET", "/version") for _ in range(300)))
        await advance()
        for number in range(600):
            recorder.normal(NODE | {"metadata": {"name": f"n{number}"}}, "Seen", "seen")
        await burst
        assert 0 < len(paths) - 300 <= 2 * 11
        await advance(100)
    assert len(api.all(EVENTS)) == 600


async def test_a_repeat_waits_for_the_write_before_it(api):
    client, link = api.linked()

    async def slowly(request, send):
        await asyncio.sleep(10 if b"Odd" in request.content else 0.1)
        return await send(request)

    link.intercept = slowly
    recorder = EventRecorder(client, "tester")
    async with background(recorder.run()):
        recorder.warning(NODE, "Odd", "it is odd")
        await advance(1)
        recorder.warning(NODE, "Odd", "it is odd")
        for number in range(100):  # a backlog, which is written several at once
            recorder.normal(NODE | {"metadata": {"name": f"n{number}"}}, "Seen", "seen")
        await advance(60)
    assert [event["count"] for event in api.all(EVENTS) if event["reason"] == "Odd"] == [2]
