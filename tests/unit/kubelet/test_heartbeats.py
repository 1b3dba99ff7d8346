import asyncio
from types import SimpleNamespace

import pytest

from kubekit.api.resources import LEASES
from kubekit.apimachinery.tasks import background
from kubeling.kubelet.node.lease import renew_lease_forever

pytestmark = pytest.mark.virtual_time


async def test_when_a_server_is_too_slow_for_all_heartbeats_they_come_later_and_none_is_given_up(api):
    client, link = api.linked()
    methods = []

    async def slowly(request, send):
        await asyncio.sleep(4)
        methods.append(request.method)
        return await send(request)

    link.intercept = slowly
    known = asyncio.Event()
    known.set()
    nodes = [SimpleNamespace(name=f"n{n}", known=known, node={"metadata": {"uid": "u"}}) for n in range(320)]
    async with background(*(renew_lease_forever(client, node, 40) for node in nodes)):
        await asyncio.sleep(65)
    assert len(api.all(LEASES, "kube-node-lease")) == 320
    assert methods.count("GET") == 320  # a failure would be followed by another
    assert methods.count("PUT") >= 320
