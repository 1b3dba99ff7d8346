import asyncio
from collections import defaultdict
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


async def test_a_flood_of_other_requests_gives_way_to_heartbeats_that_are_late(api):
    client, link = api.linked()
    server = asyncio.Lock()
    loop = asyncio.get_running_loop()
    renewals = defaultdict(list)
    others = []

    async def fifty_a_second(request, send):
        async with server:
            await asyncio.sleep(0.02)
        if request.method == "PUT":
            renewals[request.url.path].append(loop.time())
        elif "leases" not in request.url.path:
            others.append(loop.time())
        return await send(request)

    async def flood():
        while True:
            await client.request("GET", "/version")

    link.intercept = fifty_a_second
    known = asyncio.Event()
    known.set()
    nodes = [SimpleNamespace(name=f"n{n}", known=known, node={"metadata": {"uid": "u"}}) for n in range(1100)]
    heartbeats = (renew_lease_forever(client, node, 40) for node in nodes)
    async with background(*heartbeats, *(flood() for _ in range(32))):
        await asyncio.sleep(125)
    # Even at the flood's usual share of the server, they would be 28 s apart.
    assert max(times[-1] - times[-2] for times in renewals.values()) < 27
    assert others[-1] > loop.time() - 5
