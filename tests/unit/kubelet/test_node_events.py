import asyncio

import pytest
from tests.unit.in_memory import Api

from kubekit.api.resources import EVENTS, NODES
from kubeling.testing.in_process import InProcessCluster


@pytest.mark.virtual_time
async def test_a_cordon_and_its_end_are_events():
    async with InProcessCluster(["hollow-nodes"]).running() as cluster:
        await cluster.add_node("a")
        for unschedulable in True, True, False:
            await asyncio.sleep(5)
            await cluster.client.patch(NODES, "", "a", {"spec": {"unschedulable": unschedulable}})
        await asyncio.sleep(5)
        events = [event for event in Api(cluster).all(EVENTS) if event["reason"].endswith("Schedulable")]
        assert sorted((event["message"], event["count"]) for event in events) == [
            ("Node a status is now: NodeNotSchedulable", 1),
            ("Node a status is now: NodeSchedulable", 1),
        ]
