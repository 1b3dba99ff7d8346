"""What the API server leaves behind: the audit log, and the values in etcd."""

import base64
import json

import httpx
from tests.integration.apiserver.servers import free_port
from tests.integration.apiserver.wire import named, ok, refused
from tests.integration.trust.test_authentication import TOKENS

from kubekit.pki.tls import client_context

PLAIN = "hunter2-hunter2"
ENCODED = base64.b64encode(PLAIN.encode()).decode()


def test_the_audit_log_says_who_did_what_and_keeps_no_secret(servers, tmp_path):
    log, policy, port = tmp_path / "audit.log", tmp_path / "policy.json", free_port()
    rules = [{"level": "None", "nonResourceURLs": ["/readyz"]}, {"level": "RequestResponse"}]
    policy.write_text(
        json.dumps(
            {
                "apiVersion": "audit.k8s.io/v1",
                "kind": "Policy",
                "omitStages": ["RequestReceived"],
                "rules": rules,
            }
        )
    )
    api = servers.start(
        f"--audit-log-path={log}",
        f"--audit-policy-file={policy}",
        f"--secure-port={port}",
        f"--token-auth-file={TOKENS}",
        "--authorization-mode=RBAC",
        "--v=9",
    )
    created = api.post("configmaps", named("open", data={"a": "b"}))
    ok(api.post("secrets", named("closed", data={"a": ENCODED})))
    ok(api.http.post("/apis/authentication.k8s.io/v1/tokenreviews", json={"spec": {"token": PLAIN}}))
    refused(api.post("configmaps", named("a\nforged\u2028line")), 422)
    refused(api.get("pods", {"Impersonate-User": "jane"}), 403)
    with httpx.Client(
        base_url=f"https://127.0.0.1:{port}", verify=client_context(verify=False), trust_env=False
    ) as http:
        for token in "sample-token-not-a-secret-3", PLAIN:
            http.delete("/api/v1/nodes/x", headers={"Authorization": f"Bearer {token}"})

    events = [json.loads(line) for line in log.read_text().splitlines()]
    assert [
        (e["user"].get("username"), e["verb"], e["objectRef"].get("name"), e["responseStatus"]["code"])
        for e in events
    ] == [
        ("system:unsecured", "create", "open", 201),
        ("system:unsecured", "create", "closed", 201),
        ("system:unsecured", "create", None, 201),
        ("system:unsecured", "create", "a\nforged\u2028line", 422),
        ("system:unsecured", "list", None, 403),
        ("viewer", "delete", "x", 403),
        (None, "delete", "x", 401),
    ]
    assert (events[0]["auditID"], events[0]["responseObject"]) == (
        created.headers["audit-id"],
        created.json(),
    )
    assert events[4]["impersonatedUser"]["username"] == "jane"
    assert events[5]["annotations"]["authorization.k8s.io/decision"] == "forbid"
    everything = log.read_text() + (tmp_path / "log").read_text()
    assert not any(secret in everything for secret in (PLAIN, ENCODED, "sample-token"))


def test_secrets_are_encrypted_in_etcd_and_their_key_can_be_rotated(servers, tmp_path):
    old, new = (
        {kind: {"keys": [{"name": name, "secret": base64.b64encode(name.encode() * 8).decode()}]}}
        for kind, name in (("aescbc", "2030"), ("aesgcm", "2031"))
    )

    def start(*providers):
        sections = [{"resources": ["secrets"], "providers": providers}]
        file = tmp_path / "encryption.json"
        file.write_text(
            json.dumps(
                {
                    "apiVersion": "apiserver.config.k8s.io/v1",
                    "kind": "EncryptionConfiguration",
                    "resources": sections,
                }
            )
        )
        return servers.start(f"--encryption-provider-config={file}")

    def stored():
        key = base64.b64encode(b"/registry/core/secrets/default/x").decode()
        answer = httpx.post(f"{servers.etcd_url}/v3/kv/range", json={"key": key}, trust_env=False)
        return base64.b64decode(answer.json()["kvs"][0]["value"])

    before = start(old, {"identity": {}})
    ok(before.post("secrets", named(data={"a": ENCODED})))
    assert b"\nk8s:enc:aescbc:v1:2030:" in stored() and ENCODED.encode() not in stored()

    after = start(new)
    for response in (
        after.get("secrets/x"),
        after.get("secrets"),
        after.delete("secrets/x"),
        after.post("secrets", named()),
    ):
        assert "the aescbc key '2030'" in refused(response, 500)["message"]

    during = start(new, old)
    rewritten = ok(during.put("secrets/x", ok(during.get("secrets/x"))))
    assert b"\nk8s:enc:aesgcm:v1:2031:" in stored()
    assert ok(during.put("secrets/x", rewritten)) == rewritten
    assert ok(after.get("secrets"))["items"][0]["data"] == {"a": ENCODED}
