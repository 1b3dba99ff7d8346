"""`why` on kinds that come from definitions: the Gateway API's, and one that it has never heard of."""

import asyncio

import pytest

from kubekit.api.resources import CUSTOM_RESOURCE_DEFINITIONS, SECRETS
from kubeling.inside.reader import Reader
from kubeling.inside.why.answer import lines_of, why

pytestmark = pytest.mark.virtual_time
GATEWAYS = "gateway.networking.k8s.io"


async def store(api, group, kind, name, **body):
    """Defines the kind, with any fields and its status among them, and returns what `why` says of the object."""
    plural = f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    versions = [{"name": "v1", "served": True, "storage": True, "schema": schema}]
    spec = {
        "group": group,
        "scope": "Namespaced",
        "names": {"kind": kind, "plural": plural},
        "versions": versions,
    }
    metadata = {
        "name": f"{plural}.{group}",
        "annotations": {"api-approved.kubernetes.io": "unapproved, a test"},
    }
    await api.apply(CUSTOM_RESOURCE_DEFINITIONS, {"metadata": metadata, "spec": spec}, "test")
    await asyncio.sleep(1)
    reader = Reader(api)
    resource = await reader.resource(plural)
    await api.create(resource, {"metadata": {"namespace": "ns", "name": name}, **body})
    answer = await why(reader, resource, "ns", name)
    return answer["healthy"], "\n".join(lines_of(answer))


async def test_a_route_is_followed_to_its_listener_and_its_backends(api):
    await store(
        api, GATEWAYS, "Gateway", "gw", spec={"gatewayClassName": "lab", "listeners": [{"name": "http"}]}
    )
    spec = {
        "parentRefs": [{"name": "gw", "sectionName": "htp"}],
        "rules": [{"backendRefs": [{"name": "web", "port": 80}]}],
    }
    healthy, text = await store(api, GATEWAYS, "HTTPRoute", "bad", spec=spec)
    assert not healthy and "no listener htp. Did you mean http?" in text and "no Service named web" in text

    refusal = {"type": "Accepted", "status": "False", "reason": "NoMatchingListenerHostname"}
    status = {"parents": [{"conditions": [refusal]}]}
    healthy, text = await store(
        api, GATEWAYS, "HTTPRoute", "host", spec={"parentRefs": [{"name": "gw"}]}, status=status
    )
    assert not healthy and "Fix: Change spec.hostnames" in text


async def test_an_unknown_kinds_references_are_found_by_their_shape(api):
    await api.create(
        SECRETS, {"metadata": {"namespace": "ns", "name": "login"}, "stringData": {"password": "x"}}
    )
    spec = {
        "auth": {"secretKeyRef": {"name": "login", "key": "pasword"}},
        "targetRef": {"kind": "Deployment", "name": "web"},
    }
    healthy, text = await store(api, "example.com", "Widget", "bad", spec=spec)
    assert (
        not healthy and "spec.auth.secretKeyRef.key to password" in text and "no Deployment named web" in text
    )

    odd = {
        "secretRef": {"name": "login"},
        "aRef": {"name": "", "kind": "Pod"},
        "bRefs": [1, {"name": "a", "kind": 2}],
    }
    assert await store(api, "example.com", "Widget", "good", spec=odd) == (
        True,
        "widget/good reports no trouble.",
    )
    degraded = {"conditions": [{"type": "Degraded", "status": "True"}]}
    assert not (await store(api, "example.com", "Widget", "ill", status=degraded))[0]
