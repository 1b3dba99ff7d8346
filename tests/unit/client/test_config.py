import asyncio
import codecs
import json
import sys

import pytest
from cryptography import x509

from kubekit.api.resources import SELF_SUBJECT_REVIEWS
from kubekit.apimachinery import clock, yaml_codec
from kubekit.apimachinery.config_files import ConfigError
from kubekit.apimachinery.errors import Unreachable
from kubekit.apimachinery.virtual_time import advance
from kubekit.client.config import ClientConfig, in_cluster_config, load_kubeconfig, render_kubeconfig
from kubekit.client.credentials import Credential, CredentialCache
from kubekit.client.rest import Client
from kubekit.pki.certificates import issue, new_authority

AUTHORITY = new_authority("test")
PAIR = issue(AUTHORITY, "jane", client=True)
CONFIG = ClientConfig(
    "https://api:6443", AUTHORITY.certificate_pem, "", True, PAIR.certificate_pem, PAIR.key_pem
)
TEXT = """\
current-context: here
contexts:
- {name: here, context: {cluster: lab, user: jane}}
clusters:
- name: lab
  cluster:
    server: https://api:6443
    certificate-authority: pki/ca.crt
users:
- name: jane
  user:
    client-certificate: pki/jane.crt
    client-key: pki/jane.key
"""
VARIATIONS = [
    lambda text: text,
    lambda text: text.replace(b"\n", b"\r\n"),
    lambda text: codecs.BOM_UTF8 + text,
    lambda text: b"\n\n" + text.replace(b"\n", b"\n\n"),
]
EXEC_VERSION = "client.authentication.k8s.io/v1"


@pytest.fixture
def load(tmp_path):
    (tmp_path / "pki").mkdir()
    AUTHORITY.write(tmp_path / "pki", "ca")
    PAIR.write(tmp_path / "pki", "jane")

    def from_text(text):
        (tmp_path / "config").write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_kubeconfig(tmp_path / "config")

    return from_text


def with_user(**user):
    return json.dumps(yaml_codec.load(TEXT) | {"users": [{"name": "jane", "user": user}]})


@pytest.mark.parametrize("vary", VARIATIONS)
@pytest.mark.parametrize(
    "text",
    [TEXT, render_kubeconfig(CONFIG, "jane"), json.dumps(yaml_codec.load(TEXT), indent="\t")],
    ids=["relative", "embedded", "json"],
)
def test_every_spelling_gives_the_same_config(load, text, vary):
    assert load(vary(text.encode())) == CONFIG


@pytest.mark.parametrize(
    ("good", "bad", "complaint"),
    [
        ("    server", "\tserver", "line 7: "),
        ("server: https://", "server: ", "line 7: .*https:// URL"),
        ("user: jane}", "user: joe}", "line 3: there is no user named 'joe'"),
        ("pki/ca.crt", "pki/absent", "line 8: .*absent: No such file"),
        ("certificate-authority: pki/ca.crt", "proxy-url: socks5://x", "line 8: proxy-url must be an http"),
        ("client-key: pki/jane.key", "as-groups: [a]", "line 1.: .*need a user in `as`"),
        ("client-key: pki/jane.key", 'as: "a\\nb"', "line 13: .*line breaks"),
        ("client-key: pki/jane.key", "username: a\n    token: b", "line 1.: .*not both"),
        ("pki/ca.crt", "pki/ca.key", "line 8: .*not a PEM certificate"),
        ("pki/jane.key", "pki/ca.key", "line 12: .*do not belong together"),
        ("client-key: pki/jane.key", "token: [hunter2]", "line 13: .*token: .*string$"),
        (
            "client-key: pki/jane.key",
            "auth-provider: {name: oidc}",
            "line 13: auth-provider is not supported",
        ),
    ],
)
def test_a_fault_is_named_with_its_line(load, good, bad, complaint):
    with pytest.raises(ConfigError, match=f"config: {complaint}"):
        load(TEXT.replace(good, bad))


async def test_requests_go_through_the_proxy_with_the_password_and_whom_to_impersonate(load):
    heads = []

    async def proxy(reader, writer):
        heads.append((await reader.readuntil(b"\r\n\r\n")).decode().splitlines())
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\nConnection: close\r\n\r\n{}")
        writer.close()

    user = {"username": "a", "password": "b", "as": "zoë", "as-uid": "7", "as-groups": ["x", "y"]}
    user["as-user-extra"] = {"example.com/scope": ["view"]}
    async with await asyncio.start_server(proxy, "127.0.0.1", 0) as server:
        port = server.sockets[0].getsockname()[1]
        text = json.loads(with_user(**user))
        text["clusters"][0]["cluster"] = {
            "server": "http://127.0.0.1:1",
            "proxy-url": f"http://127.0.0.1:{port}",
        }
        async with Client(load(json.dumps(text)), "test") as client, client.anonymous() as anonymous:
            await client.request("GET", "/version")
            await anonymous.request("GET", "/version")
    assert [head[0] for head in heads] == ["GET http://127.0.0.1:1/version HTTP/1.1"] * 2
    own, of_nobody = (
        [line for line in head if line.startswith(("authorization", "imperson"))] for head in heads
    )
    assert of_nobody == []
    assert own == [
        "authorization: Basic YTpi",
        "impersonate-user: zoë",
        "impersonate-uid: 7",
        "impersonate-group: x",
        "impersonate-group: y",
        "impersonate-extra-example.com%2Fscope: view",
    ]


@pytest.mark.virtual_time
async def test_the_api_server_takes_us_for_whom_the_kubeconfig_names(load, api):
    config = load(with_user(token="admin", **{"as": "joe", "as-groups": ["x", "y"]}))
    review = await Client(config, "test", api.cluster.transport).create(SELF_SUBJECT_REVIEWS, {})
    assert review["status"]["userInfo"] == {"username": "joe", "groups": ["x", "y", "system:authenticated"]}


@pytest.mark.parametrize("vary", VARIATIONS)
async def test_a_token_file_is_read_anew(load, tmp_path, vary):
    (tmp_path / "token").write_text("first")
    source = load(with_user(tokenFile="token")).source
    (tmp_path / "token").write_bytes(vary(b"second\n"))
    assert (await source()).token == "second"


async def test_a_pod_uses_its_service_account(tmp_path, monkeypatch):
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    assert in_cluster_config(tmp_path) is None
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "10.96.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", "443")
    AUTHORITY.write(tmp_path, "ca")
    (tmp_path / "token").write_text("own")
    config = in_cluster_config(tmp_path)
    assert (config.server, config.ca_pem, (await config.source()).token) == (
        "https://10.96.0.1:443",
        AUTHORITY.certificate_pem,
        "own",
    )


def plugin(load, script):
    command = {"command": sys.executable, "args": ["-c", script], "env": [{"name": "WHO", "value": "jane"}]}
    return load(with_user(exec={"apiVersion": EXEC_VERSION, "provideClusterInfo": True, **command})).source


async def test_an_exec_plugin_gets_its_environment_and_gives_a_token(load):
    script = """
import json, os
info = json.loads(os.environ["KUBERNETES_EXEC_INFO"])
token = os.environ["WHO"] + "@" + info["spec"]["cluster"]["server"]
print(json.dumps(info | {"status": {"token": token, "expirationTimestamp": "1970-01-01T00:01:00Z"}}))
"""
    assert await plugin(load, script)() == Credential("jane@https://api:6443", renew_at=60)


@pytest.mark.parametrize("stated", [None, "2999-01-01T00:00:00Z"])
async def test_a_plugin_is_asked_again_when_its_certificate_ends(load, stated):
    status = {
        "clientCertificateData": PAIR.certificate_pem.decode(),
        "clientKeyData": PAIR.key_pem.decode(),
        "expirationTimestamp": stated,
    }
    credential = await plugin(
        load, f"print({json.dumps({'apiVersion': EXEC_VERSION, 'status': status})!r})"
    )()
    assert (
        credential.renew_at
        == x509.load_pem_x509_certificate(PAIR.certificate_pem).not_valid_after_utc.timestamp()
    )


@pytest.mark.parametrize(
    ("script", "cause"),
    [("exit(3)", "it exited with status 3"), ("print('hunter2')", "it did not print an ExecCredential")],
)
async def test_a_plugin_that_fails_is_reported_without_its_output(load, script, cause):
    with pytest.raises(Unreachable, match=f"failed: {cause}$"):
        await plugin(load, script)()


@pytest.mark.virtual_time
async def test_a_credential_is_kept_until_it_is_due_or_refused():
    tokens = iter("abc")

    async def source():
        return Credential(next(tokens), renew_at=clock.now() + 10)

    cache = CredentialCache(source)
    first = await cache.current()
    await advance(9)
    assert await cache.current() is first
    await advance(1)
    second = await cache.current()
    cache.forget(first)
    assert await cache.current() is second
    cache.forget(second)
    assert (await cache.current()).token == "c"
