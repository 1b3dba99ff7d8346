import asyncio

import pytest
from tests.unit.in_memory import running_api

from kubekit.apimachinery import virtual_time


def pytest_asyncio_loop_factories(config, item):
    if item.get_closest_marker("virtual_time"):
        return {"virtual": virtual_time.VirtualLoop}
    return {"real": asyncio.new_event_loop}


@pytest.fixture(autouse=True)
def simulated_clock_and_chance(request):
    if request.node.get_closest_marker("virtual_time") and asyncio.iscoroutinefunction(request.function):
        with virtual_time.simulating():
            yield
    else:
        yield


@pytest.fixture
async def api():
    """The real API server, in memory, and no other program. For tests that are marked `virtual_time`."""
    async with running_api() as started:
        yield started
