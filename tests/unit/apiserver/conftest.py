import httpx
import pytest


@pytest.fixture
async def http(api):
    """An administrator's plain HTTP client, for tests that are about the very bytes."""
    headers = {"Authorization": "Bearer admin"}
    async with httpx.AsyncClient(
        base_url="https://server", transport=api.cluster.transport, headers=headers
    ) as client:
        yield client
