import httpx
import pytest
from tests.extension_server import api_service, extension_server
from tests.integration.apiserver.wire import Wire, administrator, named, ok, refused

from kubekit.apimachinery.objects import condition_of
from kubekit.client.config import load_kubeconfig
from kubekit.pki.certificates import KeyPair, issue
from kubekit.pki.tls import client_context

AGGREGATED = {"Accept": "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"}


@pytest.fixture
def aggregate(api, ns, install, cleanup):
    """Hands a group to a server that trusts what the cluster publishes for such servers."""
    trust = ok(Wire(api.http, "kube-system").get("configmaps/extension-apiserver-authentication"))["data"]
    port, bundle = cleanup.enter_context(
        extension_server(ns.namespace, trust["requestheader-client-ca-file"])
    )
    ok(api.post("services", named("extension", spec={"type": "ExternalName", "externalName": "localhost"})))

    def register(group, version="v1"):
        install("apiservices", api_service(ns.namespace, group, port, version, caBundle=bundle))
        ns.wait("apiservices", f"{version}.{group}", "Available")

    return register


def test_requests_are_proxied_with_the_callers_identity(cluster, http, ns, aggregate):
    group = f"{ns.namespace}.example.com"
    aggregate(group)
    seen = ok(
        http.post(f"/apis/{group}/v1/echoes?a=%20", json={"a": 1}, headers={"X-Remote-Group": "forged"})
    )
    assert (seen["path"], seen["body"]) == (f"/apis/{group}/v1/echoes?a=%20", {"a": 1})
    assert seen["peer"] == {"commonName": "front-proxy-client"}
    assert seen["headers"]["x-remote-user"] == ["kubernetes-admin"]
    assert seen["headers"]["x-remote-group"] == ["system:masters", "system:authenticated"]
    assert ns.kubectl("api-resources", f"--api-group={group}", "-o=name").stdout == f"echoes.{group}\n"
    with administrator(cluster.user(groups=()).kubeconfig) as nobody:
        refused(nobody.get(f"/apis/{group}/v1/echoes/x"), 403)


def test_its_openapi_document_is_listed_and_proxied(http, ns, aggregate):
    aggregate(f"{ns.namespace}.example.com")
    url = ok(http.get("/openapi/v3"))["paths"][f"apis/{ns.namespace}.example.com/v1"]["serverRelativeURL"]
    assert ok(http.get(url))["path"] == url


def test_an_upgraded_connection_is_passed_on_with_the_callers_identity(http, ns, aggregate):
    aggregate(f"{ns.namespace}.example.com")
    upgrade = {"Connection": "Upgrade", "Upgrade": "SPDY/3.1"}
    with http.stream(
        "GET", f"/apis/{ns.namespace}.example.com/v1/echoes/x/console", headers=upgrade
    ) as answer:
        assert answer.status_code == 101
        stream = answer.extensions["network_stream"]
        stream.write(b"hello\n")
        assert stream.read(100, timeout=30) == b"kubernetes-admin said hello\n"


def test_an_api_service_takes_the_metrics_group_over(http, aggregate, cleanup):
    url = "/apis/metrics.k8s.io/v1beta1/nodes"
    aggregate("metrics.k8s.io", "v1beta1")
    assert ok(http.get(url))["path"] == url
    cleanup.close()
    assert ok(http.get(url))["kind"] == "NodeMetricsList"


def test_a_server_that_is_down_leaves_the_rest_of_discovery_alone(http, ns, install):
    group = f"{ns.namespace}.example.com"
    install("apiservices", api_service(ns.namespace, group, insecureSkipTLSVerify=True))
    judged = ns.wait("apiservices", f"v1.{group}", lambda service: condition_of(service, "Available"))
    assert condition_of(judged, "Available")["reason"] == "ServiceNotFound"
    assert http.get(f"/apis/{group}/v1").status_code == 503
    groups = {
        each["metadata"]["name"]: each["versions"][0]
        for each in ok(http.get("/apis", headers=AGGREGATED))["items"]
    }
    assert (groups[group]["freshness"], groups["apps"]["freshness"]) == ("Stale", "Current")
    assert "default" in ns.kubectl("get", "serviceaccounts").stdout


def test_the_servers_own_groups_are_listed_as_local(cluster):
    assert condition_of(cluster.wait("apiservices", "v1.apps", "Available"), "Available")["reason"] == "Local"


@pytest.mark.parametrize(
    ("authority", "name", "headers", "user"),
    [
        ("front-proxy-ca", "front-proxy-client", {"X-Remote-User": "ada"}, "ada"),
        ("front-proxy-ca", "front-proxy-client", {}, None),
        ("front-proxy-ca", "another-proxy", {"X-Remote-User": "ada"}, None),
        ("ca", "front-proxy-client", {"X-Remote-User": "ada"}, "front-proxy-client"),
    ],
)
def test_only_the_front_proxy_may_name_a_user(cluster, authority, name, headers, user):
    config, pair = (
        load_kubeconfig(cluster.kubeconfig),
        issue(KeyPair.read(cluster.directory / "pki", authority), name, client=True),
    )
    tls = client_context(config.ca_pem, pair.certificate_pem, pair.key_pem)
    with httpx.Client(base_url=config.server, verify=tls, headers=headers, trust_env=False) as http:
        response = Wire(http, "").post("selfsubjectreviews", {})
    assert (ok(response)["status"]["userInfo"]["username"] if user else response.status_code) == (user or 401)
