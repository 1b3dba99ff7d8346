"""Objects that were stored under milder rules, or before a field had a default."""

import pytest
from tests.unit.in_memory import running_api

from kubekit.api.resources import CSI_DRIVERS, INGRESSES, PERSISTENT_VOLUME_CLAIMS, PODS
from kubekit.apimachinery.errors import Invalid, NotFound
from kubekit.apimachinery.objects import clone
from kubekit.apiserver.storage.entry import encode_body

pytestmark = pytest.mark.virtual_time

METADATA = {"name": "old", "uid": "1", "finalizers": ["example.com/keep"]}
MAIN = {"name": "main", "image": "web"}


async def store_unchecked(api, resource, spec, without=None):
    """`without` takes from the spec what today's defaults have added."""
    server = api.cluster.server.plane.api
    kind = server.kind_of(resource)
    namespace = "ns" if resource.namespaced else ""
    metadata = clone(METADATA) | {"namespace": namespace, "creationTimestamp": "2020-01-01T00:00:00Z"}
    obj = kind.normalized({"metadata": metadata, "spec": spec})
    if without:
        without(obj["spec"])
    entry = await server.cache.store.put(kind.key(namespace, "old"), encode_body(obj), None, "test")
    await server.cache.await_own_write(entry.version)
    return namespace


@pytest.mark.parametrize(
    ("resource", "spec", "without"),
    [
        pytest.param(INGRESSES, {}, None, id="an ingress without rules"),
        pytest.param(CSI_DRIVERS, {}, dict.clear, id="a driver without defaults"),
        pytest.param(
            PODS,
            {"containers": [MAIN], "volumes": [{"name": "a", "ephemeral": {}}, {"name": "b", "image": {}}]},
            None,
            id="a pod with an invalid volume and one that is switched off",
        ),
        pytest.param(
            PERSISTENT_VOLUME_CLAIMS,
            {
                "accessModes": ["ReadWriteOnce"],
                "resources": {"requests": {"storage": "1Gi"}},
                "dataSource": {"kind": "PersistentVolumeClaim", "name": "a"},
            },
            lambda spec: spec["dataSource"].pop("apiGroup"),
            id="a claim with only the older of its sources",
        ),
    ],
)
async def test_an_old_object_can_lose_its_finalizer_and_go(resource, spec, without):
    async with running_api() as api:
        namespace = await store_unchecked(api, resource, spec, without)
        await api.delete(resource, namespace, "old")
        await api.patch(resource, namespace, "old", {"metadata": {"finalizers": None}})
        with pytest.raises(NotFound):
            await api.get(resource, namespace, "old")


async def test_an_old_fault_does_not_excuse_a_new_one():
    async with running_api() as api:
        await store_unchecked(api, INGRESSES, {})
        address = {"loadBalancer": {"ingress": [{"ip": "192.0.2.7"}]}}
        updated = await api.patch(INGRESSES, "ns", "old", {"status": address}, subresource="status")
        assert updated["status"] == address
        with pytest.raises(Invalid, match=r"spec\.ingressClassName"):
            await api.patch(INGRESSES, "ns", "old", {"spec": {"ingressClassName": "Not Valid"}})
