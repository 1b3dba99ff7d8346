"""Every route of the control plane, tried by someone who has no business there."""

import re

import pytest
from tests.integration.apiserver.wire import ok
from tests.integration.trust.callers import account_token, binding

from kubeling.lab.folder.layout import LabFolder

METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")
PUBLIC = {("GET", path) for path in ("/healthz", "/livez", "/readyz", "/version")}
FOR_EVERY_USER = re.compile(
    r"GET /(api(/v1)?|apis(/[^/]+){0,2}|openapi/.*)|POST /apis/.*/selfsubject\w*reviews"
)


@pytest.fixture(scope="module")
def routes(http):
    paths = {*ok(http.get("/"))["paths"], "/", "/nowhere", "/openapi/v2", "/readyz/etcd", "/openid/v1/jwks"}
    paths |= {"/.well-known/openid-configuration", "/api/v1/proxy/nodes/x/pods", "/api/v1/watch/secrets"}
    for root in [path for path in paths if re.fullmatch(r"/api/v1|/apis/[^/]+/[^/]+", path)]:
        for row in ok(http.get(root))["resources"]:
            plural, slash, subresource = row["name"].partition("/")
            collection = f"{root}{'/namespaces/default' * row['namespaced']}/{plural}"
            paths |= {f"{collection}/x{slash}{subresource}"} | (set() if slash else {collection})
    assert len(paths) > 150
    return [(method, path) for path in sorted(paths) for method in METHODS]


def admitted(client, routes):
    return {route for route in routes if client.request(*route).status_code != 403}


def test_without_credentials_only_health_and_version_answer(callers, routes):
    assert admitted(callers.anonymous(), routes) == PUBLIC


def test_a_user_without_rights_gets_only_discovery_and_reviews_of_themselves(callers, routes):
    beyond_public = admitted(callers.named("nobody"), routes) - PUBLIC
    assert [
        route for route in beyond_public if not FOR_EVERY_USER.fullmatch(" ".join(route).removesuffix("/x"))
    ] == []


def test_a_bad_token_gets_nowhere(callers, routes):
    client = callers.with_token("nonsense")
    assert {client.get(path).status_code for method, path in routes if method == "GET"} == {401}


@pytest.mark.parametrize("program", ["kube-scheduler", "kube-controller-manager"])
def test_the_other_programs_have_the_api_server_review_their_callers(cluster, ns, callers, outside, program):
    server = f"https://127.0.0.1:{LabFolder(cluster.directory).load().ports[program]}"
    assert callers.anonymous(server).get("/healthz").status_code == 200
    for stranger in callers.anonymous(server), callers.named("nobody", server=server):
        assert stranger.get("/metrics").status_code == stranger.get("/explain/default/x").status_code == 403
    assert callers.with_token("nonsense", server).get("/metrics").status_code == 401
    user = f"system:serviceaccount:{ns.namespace}:default"
    outside(binding(ns.namespace, "system:monitoring", user, "ClusterRoleBinding"))
    assert callers.with_token(account_token(ns), server).get("/metrics").status_code == 200
