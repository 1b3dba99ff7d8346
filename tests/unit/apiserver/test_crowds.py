import asyncio

import pytest

from kubekit.api.resources import CONFIG_MAPS
from kubekit.apimachinery.tasks import background

pytestmark = pytest.mark.virtual_time


@pytest.mark.parametrize(("watchers", "most_sends", "longest_delay"), [(3, 100, 0), (100, 4, 0.05)])
async def test_a_crowd_of_watchers_gets_every_event_in_fewer_sends(api, watchers, most_sends, longest_delay):
    loop = asyncio.get_running_loop()
    version = (await api.list(CONFIG_MAPS, "default")).resource_version
    heard = [{} for _ in range(watchers)]
    written = {}

    async def listen(times):
        async for _, obj in api.watch(CONFIG_MAPS, "default", resource_version=version):
            times[obj["metadata"]["name"]] = loop.time()

    async with background(*map(listen, heard)):
        await asyncio.sleep(1)
        for number in range(100):
            await api.create(CONFIG_MAPS, {"metadata": {"namespace": "default", "name": f"c{number}"}})
            written[f"c{number}"] = loop.time()
            await asyncio.sleep(0.001)
        await asyncio.sleep(1)
    for times in heard:
        assert list(times) == list(written)
        assert times["c0"] == written["c0"]
        assert len(set(times.values())) <= most_sends
        assert max(times[name] - written[name] for name in written) <= longest_delay + 1e-6
