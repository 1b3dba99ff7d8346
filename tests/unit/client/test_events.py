import tracemalloc

from kubekit.api.resources import EVENTS
from kubekit.apimachinery.tasks import background
from kubekit.client.events import EventRecorder

NODE = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "one", "uid": "1"}}


async def test_repeats_become_a_count_also_after_the_event_has_expired(api, clock):
    recorder = EventRecorder(api, "tester", clock=clock)
    async with background(recorder.run()):
        for count in 1, 2, 3:
            recorder.warning(NODE, "Odd", "it is odd")
            await clock.advance(1)
            [event] = api.all(EVENTS)
            assert (event["count"], event["metadata"]["namespace"]) == (count, "default")
            if count == 2:
                await api.delete(EVENTS, "default", event["metadata"]["name"])


async def test_a_flood_of_one_reason_is_cut_off_but_other_reasons_get_through(api, clock):
    recorder = EventRecorder(api, "tester", clock=clock)
    async with background(recorder.run()):
        for number in range(100):
            recorder.normal(NODE, "Flood", f"number {number}")
        recorder.normal(NODE, "Other", "still heard")
        for _ in range(26):  # enough for one write each
            await clock.advance(1)
    assert [event["reason"] for event in api.all(EVENTS)] == ["Flood"] * 25 + ["Other"]


async def test_an_outage_loses_events_but_not_the_recorder(api, clock):
    recorder = EventRecorder(api, "tester", clock=clock)
    async with background(recorder.run()):
        for api.down in True, False:
            recorder.normal(NODE, "Tick", "tick")
            await clock.advance(1)
    assert [event["count"] for event in api.all(EVENTS)] == [2]


async def test_a_spent_budget_allows_one_event_every_five_minutes(api, clock):
    recorder = EventRecorder(api, "tester", clock=clock)
    async with background(recorder.run()):
        for number in range(26 + 10):
            recorder.normal(NODE, "Flood", f"number {number}")
            await clock.advance(0 if number < 25 else 70)
    assert len(api.all(EVENTS)) == 25 + 2


async def test_a_series_lasts_until_it_has_been_silent_for_an_hour(api, clock):
    recorder, began = EventRecorder(api, "tester", clock=clock), clock.timestamp()
    async with background(recorder.run()):
        for silence in 3000, 3000, 3700, 1:
            recorder.normal(NODE, "Tick", "tick")
            await clock.advance(silence)
    old, new = api.all(EVENTS)
    assert (old["count"], old["firstTimestamp"], new["count"]) == (3, began, 1)


def test_little_is_kept_of_each_event(clock):
    recorder = EventRecorder(None, "tester", clock=clock)
    tracemalloc.start()
    try:
        for number in range(1000):
            recorder.normal(NODE, "Made", f"{number} " * 100)
        kept, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert kept < 1000 * 300


async def test_a_backlog_is_written_several_at_once_and_a_few_events_in_turn(api, clock):
    began, create = [], api.create

    async def slow_create(*arguments):
        began.append(clock.now())
        await clock.sleep(1)
        return await create(*arguments)

    api.create = slow_create
    recorder = EventRecorder(api, "tester", clock=clock)
    async with background(recorder.run()):
        for number in range(1000):
            recorder.normal(NODE | {"metadata": {"name": f"n{number}"}}, "Seen", "seen")
        for _ in range(200):
            await clock.advance(1)
    assert began.count(began[0]) == 32
    assert len(set(began[-10:])) == 10
    assert [event["count"] for event in api.all(EVENTS)] == [1] * 1000
