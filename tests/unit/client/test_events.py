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
        await clock.advance(1)
    assert [event["reason"] for event in api.all(EVENTS)] == ["Flood"] * 25 + ["Other"]


async def test_an_outage_loses_events_but_not_the_recorder(api, clock):
    recorder = EventRecorder(api, "tester", clock=clock)
    async with background(recorder.run()):
        for api.down in True, False:
            recorder.normal(NODE, "Tick", "tick")
            await clock.advance(1)
    assert [event["count"] for event in api.all(EVENTS)] == [2]
