import pytest
from tests.unit.controlplane.custom.widgets import Server


@pytest.fixture
def server(api):
    return Server(api)
