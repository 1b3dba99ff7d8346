"""Clients with other credentials than the administrator's."""

import base64
import contextlib
import dataclasses
import secrets

import httpx
from tests.manifests import core

from kubekit.client.config import load_kubeconfig
from kubekit.pki.certificates import KeyPair, issue
from kubekit.pki.requests import new_key_pem, request_pem

RBAC = "rbac.authorization.k8s.io"


class Callers(contextlib.ExitStack):
    def __init__(self, cluster):
        super().__init__()
        self._config = load_kubeconfig(cluster.kubeconfig).anonymous()
        self.authority = KeyPair.read(cluster.directory / "pki", "ca")

    def anonymous(self, server=None):
        return self._client(self._config, server=server)

    def with_token(self, token, server=None):
        return self._client(self._config, {"Authorization": f"Bearer {token}"}, server)

    def named(self, user, *groups, server=None):
        return self.with_certificate(issue(self.authority, user, groups, client=True), server)

    def with_certificate(self, pair, server=None):
        config = dataclasses.replace(self._config, certificate_pem=pair.certificate_pem, key_pem=pair.key_pem)
        return self._client(config, server=server)

    def _client(self, config, headers=None, server=None):
        return self.enter_context(
            httpx.Client(
                base_url=server or config.server,
                verify=config.tls_context(),
                headers=headers,
                timeout=30,
                trust_env=False,
            )
        )


def who_am_i(http, **options):
    response = http.post("/apis/authentication.k8s.io/v1/selfsubjectreviews", json={}, **options)
    return response.json()["status"]["userInfo"] if response.is_success else response.status_code


def account_token(ns, name="default", **spec):
    path = f"/api/v1/namespaces/{ns.namespace}/serviceaccounts/{name}/token"
    return ns.request("POST", path, {"spec": spec})["status"]["token"]


def rule(verbs, resources, group="", **more):
    return {"verbs": verbs.split(), "apiGroups": [group], "resources": resources.split(), **more}


def role(name, *rules, kind="Role"):
    return {"apiVersion": f"{RBAC}/v1", "kind": kind, "metadata": {"name": name}, "rules": list(rules)}


def binding(name, role_name, user, kind="RoleBinding", role_kind="ClusterRole"):
    return {
        "apiVersion": f"{RBAC}/v1",
        "kind": kind,
        "metadata": {"name": name},
        "roleRef": {"kind": role_kind, "name": role_name},
        "subjects": [{"kind": "User", "name": user}],
    }


def bootstrap_secret(**more):
    """The token, the user that it stands for, and its Secret."""
    token_id, secret = secrets.token_hex(3), secrets.token_hex(8)
    data = {"token-id": token_id, "token-secret": secret, "usage-bootstrap-authentication": "true", **more}
    manifest = core(
        "Secret", f"bootstrap-token-{token_id}", type="bootstrap.kubernetes.io/token", stringData=data
    )
    manifest["metadata"]["namespace"] = "kube-system"
    return f"{token_id}.{secret}", f"system:bootstrap:{token_id}", manifest


def signing_request(name, user, groups, signer, hosts=(), usages=("digital signature", "client auth")):
    pem = request_pem(new_key_pem(), user, groups, hosts)
    return {
        "apiVersion": "certificates.k8s.io/v1",
        "kind": "CertificateSigningRequest",
        "metadata": {"name": name},
        "spec": {"request": base64.b64encode(pem).decode(), "signerName": signer, "usages": list(usages)},
    }
