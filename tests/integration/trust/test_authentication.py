import base64
import json
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import httpx
import jwt
import pytest
from tests.integration.apiserver.servers import free_port
from tests.integration.apiserver.wire import idle_pod, ok
from tests.integration.trust.callers import account_token, bootstrap_secret, who_am_i
from tests.manifests import core

from kubekit.client.config import load_kubeconfig
from kubekit.client.credentials import ExecPlugin
from kubekit.client.rest import Client
from kubekit.pki.certificates import KeyPair, issue, new_authority
from kubekit.pki.tls import client_context

TOKENS = Path(__file__).parents[2] / "samples/token.csv"


def test_a_certificate_of_another_authority_is_refused(callers):
    forged = issue(new_authority("elsewhere"), "mallory", ["system:masters"], client=True)
    with pytest.raises(httpx.TransportError, match="UNKNOWN_CA"):
        callers.with_certificate(forged).get("/version")
    namesake = issue(new_authority("kubeling-ca"), "mallory", ["system:masters"], client=True)
    with pytest.raises(httpx.TransportError, match="ALERT"):
        callers.with_certificate(namesake).get("/version")


def test_the_client_and_the_log_are_told_that_a_certificate_has_expired(cluster, callers):
    expired = issue(callers.authority, "jane", client=True, lifetime=timedelta(seconds=-5))
    with pytest.raises(httpx.TransportError, match="CERTIFICATE_EXPIRED"):
        callers.with_certificate(expired).get("/version")
    assert "certificate has expired" in (cluster.directory / "logs/kube-apiserver.log").read_text()


async def test_an_exec_plugin_s_certificate_is_presented_and_replaced(cluster, callers, tmp_path):
    answer, version = tmp_path / "answer", "client.authentication.k8s.io/v1"
    source = ExecPlugin(["cat", str(answer)], version, {})
    async with Client(
        replace(load_kubeconfig(cluster.kubeconfig).anonymous(), source=source), "test"
    ) as client:
        for name in "jane", "joe":
            pair = issue(callers.authority, name, client=True)
            status = {
                "clientCertificateData": pair.certificate_pem.decode(),
                "clientKeyData": pair.key_pem.decode(),
                "expirationTimestamp": "2001-01-01T00:00:00Z",
            }
            answer.write_text(json.dumps({"apiVersion": version, "status": status}))
            review = await client.request("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", {})
            assert review["status"]["userInfo"]["username"] == name


def test_no_program_of_the_lab_is_a_master(cluster, callers):
    kubeconfigs = [load_kubeconfig(path) for path in (cluster.directory / "pki").glob("*.conf")]
    pairs = [KeyPair(config.certificate_pem, config.key_pem) for config in kubeconfigs if config.key_pem]
    pairs.append(KeyPair.read(cluster.directory / "pki", "apiserver-kubelet-client"))
    users = [who_am_i(callers.with_certificate(pair)) for pair in pairs]
    assert len({user["username"] for user in users}) == len(users) >= 4
    assert not any("system:masters" in user["groups"] for user in users)


def test_a_token_ends_with_its_account_and_a_namesake_does_not_revive_it(ns, callers):
    ns.create(core("ServiceAccount", "robot"))
    robot = callers.with_token(account_token(ns, "robot"))
    assert who_am_i(robot)["username"] == f"system:serviceaccount:{ns.namespace}:robot"
    ns.delete("serviceaccounts", "robot")
    ns.create(core("ServiceAccount", "robot"))
    assert who_am_i(robot) == 401


def test_a_token_ends_with_its_pod(ns, callers):
    ns.create(idle_pod())
    bound = callers.with_token(account_token(ns, boundObjectRef={"kind": "Pod", "name": "x"}))
    assert who_am_i(bound)["extra"]["authentication.kubernetes.io/pod-name"] == ["x"]
    ns.delete("pods", "x")
    assert who_am_i(bound) == 401


def test_a_token_must_be_ours_for_us_and_unexpired(cluster, ns, callers):
    claims = jwt.decode(account_token(ns), options={"verify_signature": False})
    key = (cluster.directory / "pki/sa.key").read_bytes()
    assert who_am_i(callers.with_token(jwt.encode(claims, key, "ES256"))) != 401
    for change in (
        {"exp": claims["iat"] - 1},
        {"aud": ["vault"]},
        {"iss": "elsewhere"},
        {"nbf": claims["exp"]},
    ):
        assert who_am_i(callers.with_token(jwt.encode(claims | change, key, "ES256"))) == 401
    assert who_am_i(callers.with_token(jwt.encode(claims, None, "none"))) == 401


def test_the_published_keys_verify_a_token(ns, callers):
    token = account_token(ns, audiences=["vault"])
    robot = callers.with_token(account_token(ns))
    issuer = ok(robot.get("/.well-known/openid-configuration"))["issuer"]
    key = jwt.PyJWKSet.from_dict(ok(robot.get("/openid/v1/jwks")))[jwt.get_unverified_header(token)["kid"]]
    assert jwt.decode(token, key, audience="vault", issuer=issuer)["sub"].endswith(":default")


def test_a_secret_for_an_account_is_filled_with_a_token_and_goes_with_the_account(ns, callers):
    ns.create(core("ServiceAccount", "robot"))
    secret = core("Secret", "robot", type="kubernetes.io/service-account-token")
    secret["metadata"]["annotations"] = {"kubernetes.io/service-account.name": "robot"}
    ns.create(secret)
    data = ns.wait("secrets", "robot", lambda found: found["data"]["token"])["data"]
    assert base64.b64decode(data["ca.crt"]) == callers.authority.certificate_pem
    assert who_am_i(callers.with_token(base64.b64decode(data["token"]).decode()))["username"].endswith(
        ":robot"
    )
    ns.delete("serviceaccounts", "robot")
    ns.wait_gone("secrets", "robot")


def test_the_root_authority_is_published_and_restored(ns, callers):
    expected = {"ca.crt": callers.authority.certificate_pem.decode()}
    assert ns.wait("configmaps", "kube-root-ca.crt")["data"] == expected
    ns.patch("configmaps", "kube-root-ca.crt", {"data": {"ca.crt": "forged"}})
    ns.wait("configmaps", "kube-root-ca.crt", lambda found: found["data"] == expected)


@pytest.mark.parametrize(
    "flaw",
    [
        {"auth-extra-groups": "system:masters"},
        {"usage-bootstrap-authentication": "false"},
        {"token-secret": "0" * 16},
    ],
)
def test_a_flawed_bootstrap_token_is_refused(callers, outside, flaw):
    token, _, secret = bootstrap_secret(**flaw)
    outside(secret)
    assert who_am_i(callers.with_token(token)) == 401


def test_a_bootstrap_token_signs_cluster_info_until_it_expires(cluster, callers, outside):
    token, user, secret = bootstrap_secret(**{"usage-bootstrap-signing": "true"})
    name, signature = outside(secret)["metadata"]["name"], f"jws-kubeconfig-{token[:6]}"
    info = core("ConfigMap", "cluster-info", data={"kubeconfig": "text"})
    info["metadata"]["namespace"] = "kube-public"
    outside(info)
    public = cluster.within("kube-public")
    header, _, mac = public.wait("configmaps", "cluster-info", lambda found: found["data"][signature])[
        "data"
    ][signature].split(".")
    with pytest.warns(jwt.InsecureKeyLengthWarning):
        assert jwt.PyJWS().decode(f"{header}.dGV4dA.{mac}", token[7:], ["HS256"]) == b"text"
    assert who_am_i(callers.with_token(token))["username"] == user

    cluster.within("kube-system").patch(
        "secrets", name, {"stringData": {"expiration": "2001-01-01T00:00:00Z"}}
    )
    assert who_am_i(callers.with_token(token)) == 401
    cluster.within("kube-system").wait_gone("secrets", name)
    public.wait("configmaps", "cluster-info", lambda found: signature not in found["data"])


def test_a_token_file_names_users_and_anonymous_access_can_be_closed(servers):
    port = free_port()
    servers.start(
        f"--secure-port={port}",
        f"--token-auth-file={TOKENS}",
        "--anonymous-auth=false",
        "--authorization-mode=RBAC",
    )
    with httpx.Client(
        base_url=f"https://127.0.0.1:{port}", verify=client_context(verify=False), trust_env=False
    ) as http:
        assert http.get("/version").status_code == 401
        user = who_am_i(http, headers={"Authorization": "Bearer sample-token-not-a-secret-2"})
    assert user == {"username": "developer", "uid": "10002", "groups": ["dev", "qa", "system:authenticated"]}
