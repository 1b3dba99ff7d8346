from types import SimpleNamespace

import pytest
from tests.unit.controller.world import pod

from kubekit.api.resources import PODS, SERVICE_ACCOUNTS
from kubekit.apimachinery.virtual_time import advance
from kubeling.kubelet.api_objects import ApiObjects

pytestmark = pytest.mark.virtual_time


async def test_a_pods_token_is_renewed_before_it_expires_and_kept_while_that_fails(api):
    await api.create(SERVICE_ACCOUNTS, {"metadata": {"namespace": "ns", "name": "default"}})
    holder = pod("x")
    holder["spec"]["serviceAccountName"] = "default"
    holder = await api.create(PODS, holder)
    client, link = api.linked()
    objects = ApiObjects(client, SimpleNamespace(create_task=lambda job: job.close()), print)

    async def token_after(seconds):
        await advance(seconds)
        return await objects.token(holder, {"expirationSeconds": 600})

    first = await token_after(0)
    assert await token_after(479) == first
    second = await token_after(1)
    assert second != first
    link.down = True
    assert await token_after(500) == second
