import pytest
from tests.unit.scheduler.world import World


@pytest.fixture
def world():
    return World()
