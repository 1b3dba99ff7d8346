from collections import Counter

GROUP = "gateway.networking.k8s.io"
FINE = {"Accepted": "Accepted", "ResolvedRefs": "ResolvedRefs"}


def metadata(name):
    return {"namespace": "ns", "name": name, "creationTimestamp": ""}


def gateway(*listeners):
    listeners = [
        {"name": f"l{n}", "port": 80, "protocol": "HTTP", **it} for n, it in enumerate(listeners or [{}])
    ]
    return {
        "kind": "Gateway",
        "metadata": metadata("gw"),
        "spec": {"gatewayClassName": "lab", "listeners": listeners},
    }


def route(*rules, name="r", parent=(), **spec):
    spec = {"parentRefs": [{"name": "gw", **dict(parent)}], "rules": list(rules), **spec}
    return {"kind": "HTTPRoute", "metadata": metadata(name), "spec": spec}


def rule(service, *filters, path="/", **match):
    backends = [{"name": service, "port": 80}] if service else []
    return {
        "matches": [{"path": {"value": path}, **match}],
        "filters": list(filters),
        "backendRefs": backends,
    }


def filter_of(kind, **settings):
    return {"type": kind, "urlRewrite" if kind == "URLRewrite" else kind[0].lower() + kind[1:]: settings}


def pair(name, value):
    return [{"name": name, "value": value}]


async def test_the_most_exact_match_wins(proxy):
    rules = [rule("a"), rule("b", headers=pair("V", "1")), rule("c", method="PUT"), rule("d", path="/long")]
    rules.append(rule("d", queryParams=pair("q", "a b")))
    assert await proxy.serve_gateway(gateway(), route(*rules)) == {"ns/r": FINE}
    assert await proxy.who("h") == "a"
    assert await proxy.who("h", "/?q=a+b", {"v": "1"}) == "b"
    assert await proxy.who("h", "/", {"v": "1"}, method="PUT") == "c"
    assert await proxy.who("h", "/long/x", method="PUT") == "d"
    assert await proxy.who("h", "/?x=1&q=a%20b") == "d"


async def test_a_request_belongs_to_the_listener_with_the_narrowest_host(proxy):
    conditions = await proxy.serve_gateway(
        gateway({}, {"hostname": "*.x.test"}, {"hostname": "own.x.test"}),
        route(rule("a"), name="any", parent={"sectionName": "l0"}),
        route(rule("b"), name="wild", parent={"sectionName": "l1"}),
        route(rule("c"), name="foreign", parent={"sectionName": "l2"}, hostnames=["y.test"]),
        route(rule("c"), name="lost", parent={"sectionName": "l9"}),
    )
    assert [await proxy.who(host) for host in ("x.test", "p.q.x.test", "own.x.test")] == ["a", "b", 404]
    assert conditions["ns/foreign"]["Accepted"] == "NoMatchingListenerHostname"
    assert conditions["ns/lost"]["Accepted"] == "NoMatchingParent"


async def test_weights_share_the_requests_and_a_missing_backend_has_its_share_of_errors(proxy):
    weights = {"a": 6, "b": 3, "c": 0, "absent": 1}
    shared = {
        "backendRefs": [{"name": name, "port": 80, "weight": weight} for name, weight in weights.items()]
    }
    conditions = await proxy.serve_gateway(gateway(), route(shared))
    assert conditions["ns/r"]["ResolvedRefs"] == "BackendNotFound"
    seen = Counter([await proxy.who("h") for _ in range(600)])
    # Each bound is more than six standard deviations out.
    assert set(seen) == {"a", "b", 500} and 285 < seen["a"] < 435 and 110 < seen["b"] < 250


async def test_another_namespace_takes_a_grant(proxy):
    await proxy.add_service("far", namespace="other")
    reaching = route({"backendRefs": [{"name": "far", "namespace": "other", "port": 80}]})
    origin = {"group": GROUP, "kind": "HTTPRoute", "namespace": "ns"}
    for name, reason, answer in ("near", "RefNotPermitted", 500), ("far", "ResolvedRefs", "far"):
        spec = {"from": [origin], "to": [{"group": "", "kind": "Service", "name": name}]}
        conditions = await proxy.serve_gateway(
            gateway(), reaching, grants=[{"metadata": {"namespace": "other"}, "spec": spec}]
        )
        assert (conditions["ns/r"]["ResolvedRefs"], await proxy.who("h")) == (reason, answer)


async def test_redirects_and_rewrites(proxy):
    def prefix(new):
        return {"type": "ReplacePrefixMatch", "replacePrefixMatch": new}

    rules = [
        rule("", filter_of("RequestRedirect", hostname="new.test", statusCode=301), path="/host"),
        rule("", filter_of("RequestRedirect", scheme="https", path=prefix("/")), path="/tls"),
        rule("a", filter_of("URLRewrite", hostname="inner", path=prefix("/v2/")), path="/api"),
    ]
    await proxy.serve_gateway(gateway({"port": 8080}), route(*rules))
    expected = {"/host/x?y": (301, "http://new.test:8080/host/x?y"), "/tls": (302, "https://h/")}
    for path, answer in {**expected, "/tls/a": (302, "https://h/a")}.items():
        seen = await proxy.get("h:8080", path, port=8080)
        assert (seen["status"], seen["answer"]["location"]) == answer
    seen = await proxy.get("h", "/api/x?y=1", port=8080)
    assert (seen["path"], seen["headers"]["host"]) == ("/v2/x?y=1", "inner")


async def test_headers_change_and_stay_text(proxy):
    name, value = "x!#$%&'*+.^_`|~", '} it\'s "100%" %[src] ${HOME} \\n # é'
    change = {"set": pair(name, value), "add": pair("More", "2"), "remove": ["Gone"]}
    filters = (
        filter_of("RequestHeaderModifier", **change),
        filter_of("ResponseHeaderModifier", set=pair("-i", "-f")),
    )
    rules = [
        rule("a", *filters),
        rule("b", headers=pair(name, value)),
        rule("c", queryParams=pair("it's", "-f")),
    ]
    await proxy.serve_gateway(gateway(), route(*rules))
    seen = await proxy.get("h", headers={"More": "1", "Gone": "1"})
    assert (seen["headers"][name], seen["headers"]["more"], seen["answer"]["-i"]) == (value, "1,2", "-f")
    assert "gone" not in seen["headers"]
    assert [await proxy.who("h", headers={name: value}), await proxy.who("h", "/?it's=-f")] == ["b", "c"]


async def test_a_rule_that_cannot_be_followed_answers_500_and_says_so(proxy):
    forged = filter_of("RequestHeaderModifier", set=pair("A", "1\n  http-request deny"))
    conditions = await proxy.serve_gateway(
        gateway(),
        route(rule("a"), rule("b", forged, path="/forged"), name="half"),
        route(rule("c", {"type": "ExtensionRef"}, path="/guarded"), name="none"),
    )
    assert conditions["ns/half"] == FINE | {"PartiallyInvalid": "UnsupportedValue"}
    assert conditions["ns/none"]["Accepted"] == "UnsupportedValue"
    assert [await proxy.who("h", path) for path in ("/", "/forged", "/guarded")] == ["a", 500, 500]
