"""Why an APIService is not available. Each reason was seen on upstream."""

import asyncio

import pytest

from kubekit.api.resources import API_SERVICES, ENDPOINT_SLICES, SERVICES
from kubekit.apimachinery.objects import condition_of

pytestmark = pytest.mark.virtual_time


async def test_the_reason_names_what_is_missing(api):
    async def reason():
        await asyncio.sleep(2)
        return condition_of(await api.get(API_SERVICES, "", "v1.a.test"), "Available")["reason"]

    backend = {"namespace": "ns", "name": "backend"}
    spec = {"group": "a.test", "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1}
    await api.create(API_SERVICES, {"metadata": {"name": "v1.a.test"}, "spec": spec | {"service": backend}})
    assert await reason() == "ServiceNotFound"
    await api.create(SERVICES, {"metadata": backend, "spec": {"ports": [{"port": 80}]}})
    assert await reason() == "ServicePortError"
    await api.patch(SERVICES, "ns", "backend", {"spec": {"ports": [{"port": 443}]}})
    assert await reason() == "EndpointsNotFound"
    labels = {"kubernetes.io/service-name": "backend"}
    await api.create(ENDPOINT_SLICES, {"metadata": backend | {"labels": labels}, "addressType": "IPv4"})
    assert await reason() == "MissingEndpoints"
