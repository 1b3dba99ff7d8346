import pytest
from tests.unit.client.memory_api import MemoryApi

from kubekit.apimachinery.clock import FakeClock


@pytest.fixture
def clock():
    return FakeClock()


@pytest.fixture
def api(clock):
    return MemoryApi(clock)
