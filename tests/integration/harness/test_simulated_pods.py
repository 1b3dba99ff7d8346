"""The API server never dials a hollow pod's address, which belongs to nobody."""

import pytest

from tests import manifests
from tests.integration.apiserver.wire import Wire, administrator, named, ok, refused, service


@pytest.fixture
def api(cluster, ns):
    ns.create(manifests.pod("x", main={"ports": [{"containerPort": 80}]}, labels={"app": "x"}))
    ns.create(service(selector={"app": "x"}))
    ns.wait("endpoints", "x", lambda endpoints: endpoints["subsets"][0]["addresses"])
    ns.wait_all("endpointslices", lambda slices: slices and slices[0]["endpoints"][0]["conditions"]["ready"])
    with administrator(cluster.kubeconfig) as http:
        yield Wire(http, ns.namespace)


def test_the_proxy_says_that_the_pod_is_simulated(api):
    node = ok(api.get("pods/x"))["spec"]["nodeName"]
    for target in "pods/x/proxy/", "services/x/proxy/", f"nodes/{node}:80/proxy/":
        assert "is simulated" in refused(api.get(target), 503)["message"]


@pytest.mark.parametrize("by", ["service", "url"])
def test_a_webhook_fails_at_once(api, by):
    address = ok(api.get("pods/x"))["status"]["podIP"]
    places = {"service": {"namespace": api.namespace, "name": "x", "port": 80}, "url": f"https://{address}/"}
    webhook = {
        "name": "hook.example.com",
        "clientConfig": {by: places[by]},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": api.namespace}},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["*"], "resources": ["secrets"]}],
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
    }
    ok(api.post("validatingwebhookconfigurations", named(api.namespace, webhooks=[webhook])))
    try:
        assert "is simulated" in refused(api.post("secrets", named()), 500)["message"]
    finally:
        api.delete(f"validatingwebhookconfigurations/{api.namespace}")


def test_an_aggregated_api_says_why_it_is_unavailable(api, ns):
    name = f"v1.{api.namespace}.example.com"
    spec = {"group": name[3:], "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1}
    spec["service"] = {"namespace": api.namespace, "name": "x", "port": 80}
    ok(api.post("apiservices", named(name, spec=spec)))
    try:
        ns.wait("apiservices", name, lambda it: "is simulated" in it["status"]["conditions"][0]["message"])
        refused(api.http.get(f"/apis/{name[3:]}/v1"), 503)
    finally:
        api.delete(f"apiservices/{name}")
