import pytest
from tests.manifests import pod

from kubekit.api.resources import NAMESPACES, PODS

pytestmark = pytest.mark.virtual_time


async def test_a_list_of_one_nodes_pods_follows_bindings_and_deletions_and_keeps_the_order_of_keys(api):
    async def on(node, namespace="", **selectors):
        listed = await api.list(PODS, namespace, fields=f"spec.nodeName={node}", **selectors)
        return [f"{each['metadata']['namespace']}/{each['metadata']['name']}" for each in listed.items]

    await api.create(NAMESPACES, {"metadata": {"name": "ns-2"}})
    for namespace, name, node in (
        ("ns", "b", "one"),
        ("ns", "a", ""),
        ("ns-2", "c", "one"),
        ("ns", "d", "two"),
    ):
        manifest = pod(name)
        manifest["metadata"] |= {"namespace": namespace, "labels": {"name": name}}
        manifest["spec"]["nodeName"] = node
        await api.create(PODS, manifest)
    assert await on("one") == ["ns-2/c", "ns/b"]
    assert await on("") == ["ns/a"]

    binding = {"metadata": {"name": "a"}, "target": {"name": "one"}}
    await api.request("POST", PODS.path("ns", "a", "binding"), binding)
    await api.delete(PODS, "ns", "d", grace_seconds=0)
    assert await on("one", "ns") == ["ns/a", "ns/b"]
    assert await on("one", labels="name=b") == ["ns/b"]
    assert await on("two") == []
