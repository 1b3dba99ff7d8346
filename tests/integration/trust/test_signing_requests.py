import time

import pytest
from tests.integration.apiserver.wire import Wire, ok, refused
from tests.integration.trust.callers import binding, bootstrap_secret, role, rule, signing_request

from kubekit.apimachinery.objects import condition_of
from kubekit.apimachinery.times import format_time
from kubekit.pki.requests import CLIENT_SIGNER, KUBELET_CLIENT_SIGNER, KUBELET_SERVING_SIGNER

REQUESTS = "certificatesigningrequests"
NODE_CLIENT = "system:certificates.k8s.io:certificatesigningrequests:nodeclient"
SERVING = {"usages": ["digital signature", "server auth"]}


def test_a_joining_node_is_approved_once_it_holds_the_role_and_only_as_a_node(ns, callers, outside):
    token, user, secret = bootstrap_secret()
    name, joiner = ns.namespace, Wire(callers.with_token(token), "")
    outside(secret)
    outside(binding(name, "system:node-bootstrapper", user, "ClusterRoleBinding"))
    for suffix, groups in ("-master", ["system:nodes", "system:masters"]), ("", ["system:nodes"]):
        csr = signing_request(name + suffix, "system:node:new", groups, KUBELET_CLIENT_SIGNER)
        csr["spec"]["username"] = "kubernetes-admin"
        assert ok(joiner.post(REQUESTS, csr))["spec"]["username"] == user
        callers.callback(ns.delete, REQUESTS, name + suffix)
    outside(binding(f"{name}-approval", NODE_CLIENT, user, "ClusterRoleBinding"))
    issued = ns.wait(REQUESTS, name, lambda found: found["status"]["certificate"])
    assert condition_of(issued, "Approved")["reason"] == "AutoApproved"
    assert not ns.get(REQUESTS, f"{name}-master").get("status")


@pytest.mark.parametrize(
    ("user", "groups", "signer", "more", "complaint"),
    [
        ("admin", ["system:nodes"], KUBELET_CLIENT_SIGNER, {}, "common name"),
        ("system:node:a", ["system:masters"], KUBELET_CLIENT_SIGNER, {}, "organization"),
        ("system:node:a", ["system:nodes"], KUBELET_CLIENT_SIGNER, {"hosts": ["a"]}, "not allowed"),
        ("system:node:a", ["system:nodes"], KUBELET_SERVING_SIGNER, SERVING, "are required"),
        ("system:node:a", ["system:nodes"], KUBELET_SERVING_SIGNER, {"hosts": ["a"]}, "usages"),
        ("jane", [], CLIENT_SIGNER, {"usages": ["client auth", "cert sign"]}, "usages"),
    ],
)
def test_the_signer_refuses_an_approved_request_that_does_not_fit_it(
    ns, outside, user, groups, signer, more, complaint
):
    outside(signing_request(ns.namespace, user, groups, signer, **more))
    ns.kubectl("certificate", "approve", ns.namespace)
    failed = ns.wait(REQUESTS, ns.namespace, "Failed")
    assert complaint in condition_of(failed, "Failed")["message"]
    assert "certificate" not in failed["status"]


def test_a_request_is_deleted_an_hour_after_its_denial(ns, api):
    for name, minutes in ("recent", 50), ("old", 70):
        csr = ns.create(signing_request(f"{ns.namespace}-{name}", "jane", [], CLIENT_SIGNER))
        when = format_time(time.time() - minutes * 60)
        denied = {"status": {"conditions": [{"type": "Denied", "status": "True", "lastUpdateTime": when}]}}
        ok(api.put(f"{REQUESTS}/{ns.namespace}-{name}/approval", csr | denied))
    ns.wait_gone(REQUESTS, f"{ns.namespace}-old")
    assert condition_of(ns.get(REQUESTS, f"{ns.namespace}-recent"), "Denied")
    ns.delete(REQUESTS, f"{ns.namespace}-recent")


def test_nobody_can_ask_to_be_a_master(api):
    refused(api.post(REQUESTS, signing_request("x", "jane", ["system:masters"], CLIENT_SIGNER)), 403)


def test_approving_takes_a_right_for_the_signer(ns, callers, outside):
    name = ns.namespace
    csr = outside(signing_request(name, "jane", [], CLIENT_SIGNER))
    outside(role(name, rule("update", f"{REQUESTS}/approval", "certificates.k8s.io"), kind="ClusterRole"))
    outside(binding(name, name, name, "ClusterRoleBinding"))
    approved = csr | {"status": {"conditions": [{"type": "Approved", "status": "True"}]}}
    status = refused(Wire(callers.named(name), "").put(f"{REQUESTS}/{name}/approval", approved), 403)
    assert "not permitted to approve" in status["message"]
