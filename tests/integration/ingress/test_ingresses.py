import asyncio
import itertools
import socket

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from kubekit.pki.certificates import issue, new_authority

_seconds = itertools.count(1000)
WEBSOCKET = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Key": "dGhlIHNhbXBsZSBub25jZQ=="}


def to(service):
    return {"service": {"name": service, "port": {"number": 80}}}


def ingress(name, *rules, **spec):
    """Each rule is a host, a path with `=` before it if it is exact, and a Service. A later one is newer."""
    for host, path, service in rules:
        entry = {
            "path": path.lstrip("="),
            "pathType": "Exact" if path[0] == "=" else "Prefix",
            "backend": to(service),
        }
        spec.setdefault("rules", []).append({"host": host, "http": {"paths": [entry]}})
    return {
        "metadata": {"namespace": "ns", "name": name, "creationTimestamp": str(next(_seconds))},
        "spec": spec,
    }


async def test_paths_match_by_whole_elements_and_the_longest_wins(proxy):
    rules = ("h", "/aaa", "a"), ("h", "/aaa/bbb/", "b"), ("h", "=/aaa", "c"), ("h", "=/foo/", "d")
    await proxy.serve_ingresses(ingress("one", *rules))
    expected = {
        "/aaa": "c",
        "/aaa?x=1": "c",
        "/aaa/": "a",
        "/aaa/bbbx": "a",
        "/aaa/bbb": "b",
        "/aaa/bbb/ccc": "b",
        "/aaax": 404,
        "/AAA": 404,
        "/foo/": "d",
        "/foo": 404,
        "/": 404,
    }
    assert {path: await proxy.who("h", path) for path in expected} == expected


async def test_a_host_comes_before_a_wildcard_of_one_label_and_that_before_the_default(proxy):
    await proxy.serve_ingresses(
        ingress("wild", ("*.foo.com", "/", "a")),
        ingress("own", ("x.foo.com", "/", "b"), ("bar.com", "/only", "b"), defaultBackend=to("c")),
        ingress("rest", defaultBackend=to("d")),
    )
    expected = {"x.foo.com": "b", "X.Foo.com.:8080": "b", "y.foo.com": "a", "bar.com": "c"}
    expected |= {"z.y.foo.com": "d", "foo.com": "d", ".foo.com": "d", "yfoo.com": "d"}
    assert {host: await proxy.who(host) for host in expected} == expected


async def test_a_client_cannot_forge_the_forwarded_headers(proxy):
    await proxy.serve_ingresses(ingress("one", ("", "/", "a")))
    forged = {"X-Forwarded-For": "1.1.1.1", "X-Forwarded-Proto": "https", "Forwarded": "for=1.1.1.1"}
    assert (await proxy.get("h:81", headers=forged))["headers"] == {
        "host": "h:81",
        "x-forwarded-for": "127.0.0.1",
        "x-real-ip": "127.0.0.1",
        "x-forwarded-host": "h:81",
        "x-forwarded-port": "80",
        "x-forwarded-proto": "http",
    }


async def test_each_host_gets_its_certificate_and_a_bad_one_harms_no_other(proxy):
    authority = new_authority("test")
    pairs = {host: issue(authority, "server", hosts=[host]) for host in ("one.test", "*.two.test")}
    weak = rsa.generate_private_key(65537, 1024).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    one, two = pairs.values()
    proxy.add_secret(
        "one", b"\xef\xbb\xbf" + one.certificate_pem.replace(b"\n", b"\r\n"), one.key_pem.strip()
    )
    proxy.add_secret("two", two.certificate_pem + authority.certificate_pem, two.key_pem)
    proxy.add_secret("mixed", one.certificate_pem, two.key_pem)
    proxy.add_secret("weak", one.certificate_pem, weak)
    proxy.add_secret("junk", b"junk", b"junk")
    bad = ["mixed", "weak", "junk", "absent"]
    problems = await proxy.serve_ingresses(
        *(ingress(name, tls=[{"hosts": ["one.test"], "secretName": name}]) for name in bad),
        ingress("one", ("one.test", "/", "a"), tls=[{"secretName": "one"}]),
        ingress("two", ("*.two.test", "/", "b"), tls=[{"hosts": ["*.two.test"], "secretName": "two"}]),
    )
    assert problems == {f"ns/{name}": ["InvalidCertificate"] for name in bad}
    for host, pod in ("one.test", "a"), ("x.two.test", "b"):
        seen = await (await proxy.connect(443, host, authority.certificate_pem)).get(host)
        assert (seen["pod"], seen["headers"]["x-forwarded-proto"]) == (pod, "https")


async def test_a_broken_path_answers_503_and_the_older_ingress_keeps_a_contested_one(proxy):
    problems = await proxy.serve_ingresses(
        ingress("good", ("h", "/", "a")),
        ingress("broken", ("h", "/gone", "absent"), ("h", "/fine", "b"), ("h", "/a\nb", "b")),
        ingress("rival", ("h", "/", "c")),
    )
    assert problems == {"ns/broken": ["BackendNotFound", "InvalidPath"], "ns/rival": ["PathConflict"]}
    assert [await proxy.who("h", path) for path in ("/", "/gone", "/fine")] == ["a", 503, "b"]


async def test_paths_stay_text(proxy):
    sent_as = {
        f"/x{sign}y": f"/x{sign}y" for sign in [*"'\"\\$%{}[]()*+,;!&|^~=:@", "${PATH}", "%[src]", "\\x41"]
    }
    sent_as |= {
        "/a b": "/a%20b",
        "/ } #": "/%20%7D%20%23",
        "/grüße": "/gr%C3%BC%C3%9Fe",
        "/\u2028": "/%E2%80%A8",
    }
    sent_as["/" + "l" * 4000] = "/" + "l" * 4000
    assert not await proxy.serve_ingresses(ingress("odd", *(("h", path, "a") for path in sent_as)))
    assert {sent: await proxy.who("h", sent + "/more") for sent in sent_as.values()} == dict.fromkeys(
        sent_as.values(), "a"
    )
    assert [await proxy.who("h", path) for path in ("/xy", "/xAy", "/a")] == [404] * 3


async def test_changes_end_no_connection_and_reach_those_that_are_open(proxy):
    first = ingress("first", ("h", "/", "a"))
    await proxy.serve_ingresses(first)
    tunnel, idle = await proxy.connect(), await proxy.connect()
    assert (await tunnel.get("h", headers=WEBSOCKET))["status"] == 101
    assert (await idle.get("h"))["pod"] == "a"

    async def keep_asking():
        while True:
            assert (await proxy.get("h"))["status"] == 200

    asking = asyncio.create_task(keep_asking())
    for number in range(5):
        await proxy.serve_ingresses(first, ingress("second", (f"h{number}", "/", "b")))
        assert await proxy.who(f"h{number}") == "b"
    await proxy.add_service("a", "new")
    await proxy.serve_ingresses(first)
    assert asking.cancel(), asking.exception()
    assert (await idle.get("h"))["pod"] == "new"
    tunnel.writer.write(b"still here")
    assert await tunnel.reader.readexactly(10) == b"still here"


async def test_endpoints_come_and_go(proxy):
    only = ingress("only", ("h", "/", "a"))
    await proxy.add_service("a", "p", "q")
    both = proxy.slices["ns/a"]
    for slices, expected in (
        (both[:1], {"p"}),
        (both, {"p", "q"}),
        ([], {503}),
        (both[1:], {"q"}),
        (both, {"p", "q"}),
    ):
        proxy.slices["ns/a"] = slices
        await proxy.serve_ingresses(only)
        assert {await proxy.who("h") for _ in range(6)} == expected


async def test_a_port_that_is_taken_is_named_and_the_proxy_recovers(proxy):
    only = ingress("only", ("h", "/", "a"))
    with socket.create_server(("127.0.0.1", 0)) as taken:
        proxy.ports[80] = port = taken.getsockname()[1]
        with pytest.raises(OSError, match=f"Address already in use.*{port}"):
            await proxy.serve_ingresses(only)
    await proxy.serve_ingresses(only)
    assert await proxy.who("h") == "a"
    await proxy.serve_ingresses()
    await proxy.serve_ingresses(only)
    assert await proxy.who("h") == "a"


async def test_a_stored_ingress_that_the_api_would_refuse_today_harms_no_other(proxy):
    pair = issue(new_authority("test"), "server", hosts=["h"])
    proxy.add_secret("fine", pair.certificate_pem, pair.key_pem)
    odd_host = "[verify nonsense]\nhttps://a.test"
    problems = await proxy.serve_ingresses(
        ingress("empty"),
        ingress("host", (odd_host, "/", "b"), tls=[{"hosts": [odd_host], "secretName": "fine"}]),
        ingress("relative", ("h", "api", "b")),
        ingress("no-port", ("p", "/", "b"), defaultBackend={"service": {"name": "b"}}),
        ingress("no-backend", defaultBackend={"service": {}}),
        ingress("good", ("h", "/", "a")),
    )
    reasons = ["InvalidHost"], ["InvalidPath"], ["BackendNotFound"], ["UnsupportedBackend"]
    assert tuple(problems.values()) == reasons
    assert await proxy.who("h") == "a"
