"""Discovery, lists, watches, and the checking of fields."""

import itertools
import threading

import pytest

from conformance_tests.manifests import ANYTHING, TEXT, manifest, struct, version
from conformance_tests.space import eventually, names_of

covers = pytest.mark.covers
AGGREGATED = {"Accept": "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"}
STRICT = {"fieldValidation": "Strict", "fieldManager": "test"}


def discovered(ns):
    groups = [
        group for path in ("/api", "/apis") for group in ns.http.get(path, headers=AGGREGATED).json()["items"]
    ]
    return {
        (group["metadata"].get("name", ""), each["version"], row["resource"])
        for group in groups
        for each in group["versions"]
        for row in each.get("resources", ())
    }


@covers(
    "should support aggregated discovery interface",
    "should support raw aggregated discovery endpoint Accept headers",
    "should support aggregated discovery interface for CRDs",
    "should support raw aggregated discovery request for CRDs",
)
def test_one_request_discovers_everything(ns):
    assert {("", "v1", "namespaces"), ("apps", "v1", "deployments"), ("batch", "v1", "jobs")} < discovered(ns)
    ns.define()
    eventually(lambda: (ns.group, "v1", "widgets") in discovered(ns))
    assert f"widgets.{ns.group}" in ns.kubectl("api-resources", "-o", "name", check=False).stdout.split()


@covers(
    "should locate the groupVersion and a resource within each APIGroup",
    "should validate PreferredVersion for each APIGroup",
    "should include webhook resources in discovery documents",
    "should include custom resource definition resources in discovery documents",
)
def test_each_group_lists_its_versions_and_resources(ns):
    resources = {}
    for listed in ns.request("GET", "/apis")["groups"]:
        if not listed["name"].endswith("example.com"):  # those of other tests come and go
            group = ns.request("GET", f"/apis/{listed['name']}")
            assert group["preferredVersion"] in group["versions"]
            rows = ns.request("GET", f"/apis/{group['preferredVersion']['groupVersion']}")["resources"]
            resources[listed["name"]] = {row["name"] for row in rows}
    assert len(resources) >= 20 and all(resources.values())
    assert "customresourcedefinitions" in resources["apiextensions.k8s.io"]
    hooks = {"mutatingwebhookconfigurations", "validatingwebhookconfigurations"}
    assert hooks < resources["admissionregistration.k8s.io"]


@covers("should find the server version")
def test_the_version(ns):
    told = ns.request("GET", "/version")
    assert told["gitVersion"].startswith(f"v{told['major']}.{told['minor'].rstrip('+')}.")


@covers("should return a 406 for a backend which does not implement metadata")
def test_a_review_is_no_table(ns):
    review = {"spec": {"nonResourceAttributes": {"path": "/", "verb": "get"}}}
    as_table = {"Accept": "application/json;as=Table;v=v1;g=meta.k8s.io"}
    assert ns.http.post(ns.path("selfsubjectaccessreviews"), json=review, headers=as_table).status_code == 406


def fill(ns, count):
    names = [f"n{number:02}" for number in range(count)]
    for name in names:
        ns.create(manifest("Secret", name))
    return names


def rest_of_pages(ns, token, remaining):
    """Their names and versions. Each page must know how many objects follow it."""
    names = []
    versions = set()
    while True:
        page = (
            ns.http.get(ns.path("secrets"), params={"limit": 7, "continue": token}).raise_for_status().json()
        )
        names += names_of(page["items"])
        versions.add(page["metadata"]["resourceVersion"])
        if not (token := page["metadata"].get("continue")):
            assert "remainingItemCount" not in page["metadata"]
            return names, versions
        assert page["metadata"]["remainingItemCount"] == remaining - len(names)


@covers("should return chunks of results for list calls")
def test_a_list_comes_in_pages_of_one_version(ns):
    names = fill(ns, 30)
    listed, versions = rest_of_pages(ns, "", 30)
    assert listed == names and len(versions) == 1


@covers("should support continue listing from the last key if the original version has been compacted away")
@pytest.mark.timeout(800)
def test_a_list_can_go_on_after_a_compaction(ns):
    names = fill(ns, 30)
    first = ns.http.get(ns.path("secrets"), params={"limit": 5}).json()["metadata"]

    def expired():
        answer = ns.http.get(ns.path("secrets"), params={"limit": 5, "continue": first["continue"]})
        return answer.status_code == 410 and answer.json()

    ns.create(manifest("ConfigMap", "later"))
    listed, versions = rest_of_pages(ns, eventually(expired, 720)["metadata"]["continue"], 25)
    assert listed == names[5:]
    assert len(versions) == 1 and first["resourceVersion"] not in versions


def steps(ns, version, count, **query):
    events = itertools.islice(ns.events_after("secrets", version, **query), count)
    return [(event_type, obj["metadata"]["labels"]["step"]) for event_type, obj in events]


def label(ns, **labels):
    return ns.patch("secrets", "s", {"metadata": {"labels": labels}})["metadata"]["resourceVersion"]


@covers(
    "should observe add, update, and delete watch notifications on configmaps",
    "should observe an object deletion if it stops meeting the requirements of the selector",
)
def test_a_watch_sees_objects_enter_and_leave_its_selector(ns):
    began = ns.version_now("configmaps")
    ns.create(manifest("ConfigMap", "c", {"side": "a"}))
    for labels in {"step": "1"}, {"side": "b"}, {"step": "2"}, {"side": "a"}:
        ns.patch("configmaps", "c", {"metadata": {"labels": labels}})
    ns.delete("configmaps", "c")
    expected = {"a": "ADDED MODIFIED DELETED ADDED DELETED", "b": "ADDED MODIFIED DELETED"}
    for side, types in expected.items():
        events = ns.events_after("configmaps", began, labelSelector=f"side={side}")
        assert [event[0] for event in itertools.islice(events, len(types.split()))] == types.split()


@covers(
    "should be able to start watching from a specific resource version",
    "should be able to restart watching from the last resource version observed by the previous watch",
)
def test_a_watch_resumes_where_it_is_told(ns):
    ns.create(manifest("Secret", "s", {"step": "0"}))
    after_first = label(ns, step="1")
    label(ns, step="2")
    _, last_seen = next(ns.events_after("secrets", after_first))
    assert last_seen["metadata"]["labels"] == {"step": "2"}
    label(ns, step="3")
    ns.delete("secrets", "s")
    assert steps(ns, last_seen["metadata"]["resourceVersion"], 2) == [("MODIFIED", "3"), ("DELETED", "3")]


@covers("should receive events on concurrent watches in same order")
def test_watches_agree_on_the_order(ns):
    began = ns.version_now("secrets")

    def write(writer):
        for number in range(10):
            ns.create(manifest("Secret", f"s{writer}-{number}", {"step": f"{writer}-{number}"}))

    writers = [threading.Thread(target=write, args=[writer]) for writer in range(3)]
    for writer in writers:
        writer.start()
    seen = [steps(ns, began, 30) for _ in range(4)]
    for writer in writers:
        writer.join()
    assert len(seen[0]) == 30 and all(each == seen[0] for each in seen)


@covers(
    "should detect unknown and duplicate fields of a typed object",
    "should detect unknown metadata fields of a typed object",
)
def test_strict_names_the_fields_of_a_built_in_kind(ns):
    def complaint(body):
        headers = {"Content-Type": "application/json"}
        return ns.http.post(ns.path("deployments"), content=body, params=STRICT, headers=headers).json()[
            "message"
        ]

    both = complaint('{"metadata": {"name": "d"}, "spec": {"odd": 1, "replicas": 2, "replicas": 3}}')
    assert 'strict decoding error: unknown field "spec.odd", duplicate field "spec.replicas"' in both
    assert 'strict decoding error: unknown field "metadata.odd"' in complaint(
        '{"metadata": {"name": "d", "odd": 1}}'
    )


def applying(ns, schema):
    kind = ns.define(version(schema=schema))

    def apply(rest, more_metadata=""):
        body = f"apiVersion: {ns.group}/v1\nkind: Widget\nmetadata: {{name: w, {more_metadata}}}\n{rest}\n"
        headers = {"Content-Type": "application/apply-patch+yaml"}
        return ns.http.patch(ns.path(kind, "w"), content=body, params=STRICT, headers=headers)

    return apply


@covers(
    "should create/apply a CR with unknown fields for CRD with no validation schema",
    "should detect duplicates in a CR when preserving unknown fields",
)
def test_an_open_schema_takes_any_field_once(ns):
    apply = applying(ns, ANYTHING)
    assert apply("spec: {odd: 1}").json()["spec"] == {"odd": 1}
    assert 'line 6: key "a" already set in map' in apply("spec:\n  a: 1\n  a: 2").json()["message"]


@covers(
    "should create/apply a valid CR for CRD with validation schema",
    "should create/apply an invalid CR with extra properties for CRD with validation schema",
    "should detect unknown metadata fields in both the root and embedded object of a CR",
)
def test_a_closed_schema_takes_only_its_fields(ns):
    embedded = struct(spec=TEXT) | {"x-kubernetes-embedded-resource": True}
    apply = applying(ns, struct(spec=struct(known=TEXT, inner=embedded)))
    undeclared = ": field not declared in schema"
    assert f".odd{undeclared}" in apply("odd: 1").json()["message"]
    assert f".metadata.odd{undeclared}" in apply("spec: {}", "odd: 1").json()["message"]
    inner = "spec: {inner: {apiVersion: v1, kind: Pod, metadata: {name: p, odd: 1}}}"
    assert f".spec.inner.metadata.odd{undeclared}" in apply(inner).json()["message"]
    assert apply("spec: {known: a}").json()["spec"] == {"known": "a"}
