"""What webhooks and policies get to see and to change. Kubernetes 1.34.3 shows them the same kinds."""

import base64
import json

import httpx
import pytest
from starlette.responses import JSONResponse

from kubekit.api import resources
from kubekit.apimachinery.errors import Invalid, StatusError
from kubeling.controlplane import proxy
from kubeling.controlplane.kinds.pods import streams

pytestmark = pytest.mark.virtual_time

ACCESS = {"user": "jane", "resourceAttributes": {"namespace": "absent", "verb": "get", "resource": "pods"}}
REVIEWS = {
    resources.TOKEN_REVIEWS: {"spec": {"token": "x"}},
    resources.SELF_SUBJECT_REVIEWS: {},
    resources.SELF_SUBJECT_RULES_REVIEWS: {"spec": {"namespace": "ns"}},
    resources.SELF_SUBJECT_ACCESS_REVIEWS: {"spec": {"resourceAttributes": {"verb": "get"}}},
    resources.SUBJECT_ACCESS_REVIEWS: {"spec": ACCESS},
    resources.LOCAL_SUBJECT_ACCESS_REVIEWS: {"metadata": {"namespace": "absent"}, "spec": ACCESS},
}
EVERYTHING = {"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["*"], "resources": ["*/*"]}


async def register(api, monkeypatch, resource, answer):
    """A webhook for every request. Returns the list of those that it gets."""
    seen = []

    async def review(_config, _version, _kind, request, _seconds):
        seen.append(request)
        return answer

    monkeypatch.setattr(api.cluster.server.plane.webhook_clients, "review", review)
    hook = {
        "name": "hook.example.com",
        "clientConfig": {"url": "https://127.0.0.1:1"},
        "rules": [EVERYTHING],
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
    }
    await api.create(resource, {"metadata": {"name": "x"}, "webhooks": [hook]})
    return seen


async def patch_everything(api, monkeypatch, values):
    patch = json.dumps([{"op": "add", "path": path, "value": value} for path, value in values.items()])
    answer = {"allowed": True, "patchType": "JSONPatch", "patch": base64.b64encode(patch.encode()).decode()}
    await register(api, monkeypatch, resources.MUTATING_WEBHOOK_CONFIGURATIONS, answer)


async def test_a_webhook_can_refuse_every_review_but_hears_of_no_invalid_one(api, monkeypatch):
    seen = await register(api, monkeypatch, resources.VALIDATING_WEBHOOK_CONFIGURATIONS, {"allowed": False})
    for resource, review in REVIEWS.items():
        with pytest.raises(StatusError, match="denied the request"):
            await api.create(resource, review)
    with pytest.raises(Invalid):
        await api.create(resources.SUBJECT_ACCESS_REVIEWS, {"spec": {}})
    assert [request["kind"]["kind"] for request in seen] == [resource.kind for resource in REVIEWS]


async def test_a_review_is_answered_as_a_webhook_has_changed_it(api, monkeypatch):
    await patch_everything(api, monkeypatch, {"/spec/groups": ["system:masters"]})
    assert (await api.create(resources.SUBJECT_ACCESS_REVIEWS, {"spec": ACCESS}))["status"]["allowed"]


async def test_a_policy_sees_webhook_configurations_but_no_reviews_and_no_policies(api):
    spec = {"matchConstraints": {"resourceRules": [EVERYTHING]}, "validations": [{"expression": "false"}]}
    await api.create(resources.VALIDATING_ADMISSION_POLICIES, {"metadata": {"name": "x"}, "spec": spec})
    binding = {"metadata": {"name": "x"}, "spec": {"policyName": "x", "validationActions": ["Deny"]}}
    await api.create(resources.VALIDATING_ADMISSION_POLICY_BINDINGS, binding)
    for resource, review in REVIEWS.items():
        assert "status" in await api.create(resource, review)
    with pytest.raises(Invalid, match="denied request"):
        await api.create(resources.MUTATING_WEBHOOK_CONFIGURATIONS, {"metadata": {"name": "x"}})
    assert await api.delete(resources.VALIDATING_ADMISSION_POLICY_BINDINGS, "", "x")


@pytest.mark.parametrize(
    ("asked", "changes", "reached"),
    [
        (
            "namespaces/ns/pods/p/exec?container=a&command=sh&stdout=true&stdin=true",
            {"/command": ["echo", "no"], "/container": "b", "/stdin": False},
            "/exec/ns/p/b?output=1&command=echo&command=no",
        ),
        (
            "namespaces/ns/pods/p/attach?container=a&stdout=true",
            {"/stderr": True},
            "/attach/ns/p/a?output=1&error=1",
        ),
        ("nodes/n/proxy/secret?a=b", {"/path": "/open door?"}, "/open%20door%3F?a=b"),
    ],
)
async def test_a_connection_is_made_as_a_webhook_has_changed_it(api, monkeypatch, asked, changes, reached):
    status = {"addresses": [{"type": "InternalIP", "address": "192.0.2.9"}]}
    await api.create(resources.NODES, {"metadata": {"name": "n"}, "status": status})
    spec = {"nodeName": "n", "containers": [{"name": name, "image": "app"} for name in "ab"]}
    await api.create(resources.PODS, {"metadata": {"namespace": "ns", "name": "p"}, "spec": spec})
    await patch_everything(api, monkeypatch, changes)

    def tell_the_path(backend):
        return JSONResponse(backend.url.raw_path.decode())

    monkeypatch.setattr(streams, "RemoteCommand", lambda backend, _: tell_the_path(backend))
    monkeypatch.setattr(streams, "require_upgrade", lambda _: None)
    monkeypatch.setattr(proxy, "Relay", lambda _, backend, _prefix: tell_the_path(backend))
    request = httpx.Request("POST", f"https://api/api/v1/{asked}", headers={"authorization": "Bearer admin"})
    response = await api.cluster.transport.handle_async_request(request)
    assert json.loads(await response.aread()) == reached
