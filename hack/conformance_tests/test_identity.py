"""Service accounts, reviews and certificates."""

import base64
import json

import jwt
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from conformance_tests.manifests import manifest, mounted, pod
from conformance_tests.space import eventually, names_of
from kubekit.apimachinery.objects import has_condition

covers = pytest.mark.covers
ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount"
CSRS = "certificatesigningrequests"


def reviewed(ns, token, **spec):
    return ns.request("POST", ns.path("tokenreviews"), {"spec": {"token": token, **spec}})["status"]


def token_of(ns, **spec):
    return ns.request("POST", ns.path("serviceaccounts", "default", "token"), {"spec": spec})["status"][
        "token"
    ]


@covers("should create a serviceAccountToken and ensure a successful TokenReview")
def test_a_requested_token_passes_its_review(ns):
    user = reviewed(ns, token_of(ns))["user"]
    assert user["username"] == f"system:serviceaccount:{ns.namespace}:default"
    assert f"system:serviceaccounts:{ns.namespace}" in user["groups"]


@covers("should mount an API token into pods", "should mount projected service account token")
def test_a_pod_gets_tokens_that_are_bound_to_it(ns):
    volume = {"projected": {"sources": [{"serviceAccountToken": {"path": "token", "audience": "vault"}}]}}
    ns.start("p", **mounted(own=volume), securityContext={"runAsUser": 1000})
    assert ns.shell("p", f"cat {ACCOUNT}/namespace") == ns.namespace
    assert (
        ns.shell("p", f"cat {ACCOUNT}/ca.crt")
        == ns.get("configmaps", "kube-root-ca.crt")["data"]["ca.crt"].strip()
    )
    extra = reviewed(ns, ns.shell("p", f"cat {ACCOUNT}/token"))["user"]["extra"]
    assert extra["authentication.kubernetes.io/pod-name"] == ["p"]
    assert reviewed(ns, ns.shell("p", "cat /own/token"), audiences=["vault"])["authenticated"]
    assert ns.shell("p", "stat -Lc '%a %u' /own/token") == "600 1000"


@covers("should allow opting out of API token automount")
def test_the_pods_wish_for_a_token_outranks_the_accounts(ns):
    for account in True, False:
        name = str(account).lower()
        ns.create(manifest("ServiceAccount", name, automountServiceAccountToken=account))
        for own in True, False, None:
            asked = pod("p", serviceAccountName=name, automountServiceAccountToken=own)
            spec = eventually(lambda: ns.try_out(asked).json().get("spec"))
            assert ("volumes" in spec) == (account if own is None else own)


@covers("should guarantee kube-root-ca.crt exist in any namespace")
def test_the_root_certificate_comes_back(ns):
    name = "kube-root-ca.crt"
    data = ns.get("configmaps", name)["data"]
    ns.delete("configmaps", name)
    ns.wait("configmaps", name)
    ns.patch("configmaps", name, {"data": {"ca.crt": ""}})
    ns.wait("configmaps", name, lambda obj: obj["data"] == data)


@covers("should support OIDC discovery of service account issuer")
def test_a_token_can_be_verified_with_the_published_keys(ns):
    token = token_of(ns, audiences=["other"])
    discovery = ns.http.get("/.well-known/openid-configuration").json()
    assert discovery["jwks_uri"].endswith("/openid/v1/jwks")
    key = jwt.PyJWKSet.from_dict(ns.http.get("/openid/v1/jwks").json())[
        jwt.get_unverified_header(token)["kid"]
    ]
    algorithms = discovery["id_token_signing_alg_values_supported"]
    claims = jwt.decode(token, key.key, algorithms, audience="other", issuer=discovery["issuer"], leeway=60)
    assert claims["sub"] == f"system:serviceaccount:{ns.namespace}:default"


@covers("should support SubjectReview API operations")
def test_a_review_foretells_the_verdict(ns):
    user = f"system:serviceaccount:{ns.namespace}:default"
    asked = {
        "user": user,
        "resourceAttributes": {"namespace": ns.namespace, "verb": "list", "resource": "configmaps"},
    }

    def verdicts():
        reviews = [ns.path("subjectaccessreviews"), ns.path("localsubjectaccessreviews")]
        foretold = [ns.request("POST", path, {"spec": asked})["status"]["allowed"] for path in reviews]
        return {*foretold, ns.http.get(ns.path("configmaps"), headers={"Impersonate-User": user}).is_success}

    assert verdicts() == {False}
    rbac = "rbac.authorization.k8s.io/v1"
    ns.create(
        manifest(
            f"{rbac}/Role", "r", rules=[{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["list"]}]
        )
    )
    ns.create(
        manifest(
            f"{rbac}/RoleBinding",
            "r",
            roleRef={"kind": "Role", "name": "r"},
            subjects=[{"kind": "User", "name": user}],
        )
    )
    eventually(lambda: verdicts() == {True})


@covers("should support CSR API operations")
def test_a_signing_request_is_approved_and_answered(ns):
    builder = x509.CertificateSigningRequestBuilder().subject_name(x509.Name.from_rfc4514_string("CN=test"))
    pem = builder.sign(ec.generate_private_key(ec.SECP256R1()), hashes.SHA256()).public_bytes(
        serialization.Encoding.PEM
    )
    signer = f"example.com/{ns.namespace}"
    spec = {"request": base64.b64encode(pem).decode(), "signerName": signer, "usages": ["server auth"]}
    first, second = names = [f"{ns.namespace}-{number}" for number in (1, 2)]
    ours = f"spec.signerName={signer}"
    for name in names:
        assert ns.own(manifest("certificates.k8s.io/v1/CertificateSigningRequest", name, spec=spec))["spec"][
            "username"
        ]
    assert names_of(ns.list(CSRS, fields=ours)) == names
    approved = {"conditions": [{"type": "Approved", "status": "True", "reason": "Test"}]}
    assert has_condition(ns.patch(CSRS, first, {"status": approved}, subresource="approval"), "Approved")
    assert has_condition(
        ns.replace(CSRS, second, lambda obj: obj.update(status=approved), "approval"), "Approved"
    )
    certificate = base64.b64encode(
        ns.get("configmaps", "kube-root-ca.crt")["data"]["ca.crt"].encode()
    ).decode()
    ns.patch(CSRS, first, {"status": {"certificate": certificate}}, subresource="status")
    assert certificate in json.dumps(ns.wait(CSRS, first))
    ns.delete(CSRS, first)
    ns.http.delete(ns.path(CSRS), params={"fieldSelector": ours}).raise_for_status()
    assert ns.list(CSRS, fields=ours) == []
