import asyncio

import pytest
from tests.unit.in_memory import Api

from kubekit.api.resources import CONFIG_MAPS, PODS
from kubeling.testing.in_process import InProcessCluster

SPEC = {
    "nodeName": "a",
    "automountServiceAccountToken": False,
    "containers": [{"name": "main", "image": "web", "volumeMounts": [{"name": "v", "mountPath": "/v"}]}],
    "volumes": [{"name": "v", "configMap": {"name": "c"}}],
}


@pytest.mark.no_cover
@pytest.mark.virtual_time
async def test_a_pod_goes_at_whichever_step_of_its_start_it_is_deleted():
    async with InProcessCluster(["hollow-nodes"]).running() as cluster:
        await cluster.add_node("a")
        await cluster.client.create(CONFIG_MAPS, {"metadata": {"namespace": "default", "name": "c"}})
        await asyncio.sleep(5)
        for turns in range(60):
            await cluster.client.create(
                PODS, {"metadata": {"namespace": "default", "name": "p"}, "spec": SPEC}
            )
            for _ in range(turns):
                await asyncio.sleep(0)
            await cluster.client.delete(PODS, "default", "p")
            await asyncio.sleep(40)
            assert Api(cluster).all(PODS) == [], f"deleted after {turns} turns of the loop"
