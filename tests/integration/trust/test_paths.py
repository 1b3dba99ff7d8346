"""Whatever the path, the object that is touched is the one that the authorizer was asked about."""

import json
import re

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from tests.integration.apiserver.extensions.widgets import version
from tests.integration.apiserver.servers import Servers, eventually
from tests.integration.apiserver.wire import MERGE, Wire, idle_pod, named, ok
from tests.integration.trust.callers import binding

TENANT = {"Impersonate-User": "tenant"}
ROOTS = {
    "/api/v1": ["namespaces", "nodes", "pods", "configmaps"],
    "/apis/example.com/v1": ["inners", "outers"],
}
# "status" and "proxy" are names of namespaces and of objects too.
NAMES = ["mine", "other", "status", "proxy"]
SUBRESOURCES = ["status", "finalize", "proxy", "scale"]
NOISE = ["", ".", "..", "%2e%2e", "watch", "proxy", "namespaces", "mine", "other", "mine%2F..%2Fother"]
UID = re.compile(r"[0-9a-f]{8}-[0-9a-f-]{27}")


class World:
    """An API server with objects of both scopes, where the tenant may do anything in the namespace `mine`."""

    def __init__(self, servers):
        self.log = servers.directory / "audit.log"
        self.http = servers.start(f"--audit-log-path={self.log}").http
        self.by_uid = {}
        self._define("inners", "Inner", "Namespaced")
        self._define("outers", "Outer", "Cluster")
        for name in NAMES:
            self._create("/api/v1/namespaces", named(name))
            self._create("/api/v1/nodes", named(name))
            self._create("/apis/example.com/v1/outers", named(name, spec={}))
            for inner in NAMES:
                self._create(f"/api/v1/namespaces/{name}/configmaps", named(inner))
                self._create(f"/api/v1/namespaces/{name}/pods", idle_pod(inner))
                self._create(f"/apis/example.com/v1/namespaces/{name}/inners", named(inner, spec={}))
        ok(Wire(self.http, "mine").post("rolebindings", binding("tenant", "cluster-admin", "tenant")))

    def _define(self, plural, kind, scope):
        spec = {"group": "example.com", "scope": scope, "names": {"plural": plural, "kind": kind}}
        spec["versions"] = [version(subresources={"status": {}})]
        ok(Wire(self.http, "").post("customresourcedefinitions", named(f"{plural}.example.com", spec=spec)))
        eventually(lambda: self.http.get(f"/apis/example.com/v1/{plural}").is_success)

    def _create(self, path, body):
        metadata = ok(self.http.post(path, json=body))["metadata"]
        resource = path.rpartition("/")[2]
        namespace = metadata["name"] if resource == "namespaces" else metadata.get("namespace", "")
        self.by_uid[metadata["uid"]] = {
            "resource": resource,
            "namespace": namespace,
            "name": metadata["name"],
        }

    def send(self, method, path, headers):
        """Returns the objects that the answer shows or names, and what the authorizer was asked about."""
        query = "?timeoutSeconds=1" if method == "GET" else "?dryRun=All"
        request = self.http.build_request(
            method,
            "/",
            content=b"{}" if method == "PATCH" else None,
            headers={"Content-Type": MERGE, **headers},
        )
        request.extensions["target"] = (path + query).encode()  # httpx would tidy the path
        start = self.log.stat().st_size
        response = self.http.send(request, stream=True)
        first_line = next(response.iter_lines(), "")
        response.close()
        with self.log.open() as log:
            log.seek(start)
            events = [json.loads(line) for line in log if response.headers["audit-id"] in line]
        assert response.status_code < 500 or "proxy" in events[0]["objectRef"].values(), first_line
        touched = [self.by_uid[uid] for uid in UID.findall(first_line) if uid in self.by_uid]
        return touched, events[0].get("objectRef", {})


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    with Servers(tmp_path_factory.mktemp("paths")) as servers:
        yield World(servers)


@st.composite
def paths(draw):
    def perhaps(*strategies):
        return [draw(each) for each in strategies] if draw(st.booleans()) else []

    root = draw(st.sampled_from(sorted(ROOTS)))
    name = st.sampled_from(NAMES)
    segments = draw(st.sampled_from([[], [], [], ["watch"], ["proxy"]]))[:]
    segments += perhaps(st.just("namespaces"), name)
    segments += [draw(st.sampled_from(ROOTS[root]))]
    segments += perhaps(name)
    segments += perhaps(st.sampled_from(SUBRESOURCES))
    for noise in draw(st.lists(st.sampled_from(NOISE), max_size=2)) if draw(st.booleans()) else ():
        segments.insert(draw(st.integers(0, len(segments))), noise)
    path = "/".join([root, *segments])
    for position in sorted(draw(st.sets(st.integers(1, len(path) - 1), max_size=2)), reverse=True):
        path = f"{path[:position]}%{ord(path[position]):02X}{path[position + 1 :]}"
    return path


@pytest.mark.parametrize("cases", [400, pytest.param(1500, marks=pytest.mark.long)])
def test_what_was_authorized_is_what_was_touched(world, cases):
    @settings(max_examples=cases, deadline=None, derandomize=True)
    @given(st.sampled_from(["GET", "PATCH", "DELETE"]), paths())
    @example("DELETE", "/api/v1/namespaces/mine/namespaces/other")
    @example("PATCH", "/api/v1/namespaces/mine/namespaces/other/status")
    @example("GET", "/api/v1/namespaces/mine/namespaces")
    @example("GET", "/api/v1/watch/namespaces/mine/namespaces")
    @example("DELETE", "/apis/example.com/v1/namespaces/mine/outers/other")
    def check(method, path):
        touched, authorized = world.send(method, path, {})
        for obj in touched:
            assert obj["resource"] == authorized["resource"]
            assert obj["namespace"] == authorized.get("namespace", obj["namespace"])
            assert obj["name"] == authorized.get("name", obj["name"])
        touched, _ = world.send(method, path, TENANT)
        assert {obj["namespace"] for obj in touched} <= {"mine"}

    check()


@pytest.mark.parametrize(
    ("method", "path", "count"),
    [
        ("GET", "/api/v1/namespaces/mine", 1),
        ("GET", "/api/v1/namespaces/mine/pods", 4),
        ("GET", "/api/v1/watch/namespaces/mine/pods/status", 1),
        ("PATCH", "/api/v1/namespaces/m%69ne/pods/proxy/status", 1),
        ("DELETE", "/apis/example.com/v1/namespaces/mine/inners/other", 1),
    ],
)
def test_the_tenant_reaches_what_is_its_own(world, method, path, count):
    assert len(world.send(method, path, TENANT)[0]) == count


@pytest.mark.parametrize("rest", ["namespaces", "namespaces/other", "namespaces/mine", "nodes/other"])
@pytest.mark.parametrize("method", ["GET", "PATCH", "DELETE"])
def test_nothing_cluster_wide_lies_below_a_namespace(world, method, rest):
    assert world.http.request(method, f"/api/v1/namespaces/mine/{rest}", headers=TENANT).status_code == 404


def test_by_default_a_user_without_a_role_may_do_nothing(world):
    assert world.http.get("/api/v1/secrets", headers={"Impersonate-User": "stranger"}).status_code == 403
