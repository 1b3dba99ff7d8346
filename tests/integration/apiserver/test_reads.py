import pytest
from tests.integration.apiserver.wire import TABLE, at_once, idle_pod, named, names, ok, refused


def test_pages_show_the_moment_of_the_first_and_count_what_remains(api):
    for name in "abcde":
        ok(api.post("secrets", named(name)))
    page, seen = ok(api.get("secrets", limit=2)), []
    ok(api.delete("secrets"))
    while token := page["metadata"].get("continue"):
        seen.append((names(page), page["metadata"]["remainingItemCount"]))
        page = ok(api.get("secrets", limit=2, **{"continue": token}))
    assert [*seen, names(page)] == [(["a", "b"], 3), (["c", "d"], 1), ["e"]]


def test_an_exact_version_shows_the_past(api):
    version = ok(api.post("secrets", named("a")))["metadata"]["resourceVersion"]
    ok(api.post("secrets", named("b")))
    assert names(ok(api.get("secrets", resourceVersion=version, resourceVersionMatch="Exact"))) == ["a"]
    assert "a" in names(ok(api.get("secrets", resourceVersion=version, resourceVersionMatch="NotOlderThan")))


@pytest.mark.parametrize(
    ("query", "code"),
    [
        ({"resourceVersionMatch": "Exact"}, 422),
        ({"resourceVersionMatch": "Exact", "resourceVersion": "0"}, 422),
        ({"resourceVersionMatch": "Soon", "resourceVersion": "1"}, 422),
        ({"sendInitialEvents": "true"}, 422),
        ({"watch": "1", "sendInitialEvents": "true"}, 422),
        ({"continue": "nonsense"}, 400),
        ({"limit": "many"}, 400),
        ({"labelSelector": "a in"}, 400),
        ({"fieldSelector": "data.a=b"}, 400),
    ],
    ids=str,
)
def test_meaningless_options_are_refused(http, query, code):
    refused(http.get("/api/v1/secrets", params=query), code)


def test_a_watch_misses_none_of_many_concurrent_writes(api):
    start = ok(api.get("secrets"))["metadata"]["resourceVersion"]
    written = at_once(lambda i: ok(api.post("secrets", named(f"s{i}"))), 40)
    in_order = sorted(written, key=lambda obj: int(obj["metadata"]["resourceVersion"]))
    assert [event["object"] for event in api.watch("secrets", 40, resourceVersion=start)] == in_order


def test_initial_events_end_with_a_marked_bookmark(api):
    ok(api.post("secrets", named()))
    options = {
        "sendInitialEvents": "true",
        "resourceVersionMatch": "NotOlderThan",
        "allowWatchBookmarks": "true",
    }
    added, bookmark = api.watch("secrets", 2, **options)
    assert (added["type"], bookmark["type"]) == ("ADDED", "BOOKMARK")
    assert bookmark["object"]["metadata"]["annotations"] == {"k8s.io/initial-events-end": "true"}


def test_a_watch_ends_with_a_bookmark_to_resume_from(api):
    version = ok(api.post("configmaps", named()))["metadata"]["resourceVersion"]
    [bookmark] = api.watch("secrets", 5, allowWatchBookmarks="true", timeoutSeconds=1)
    assert int(bookmark["object"]["metadata"]["resourceVersion"]) >= int(version)


def test_a_pod_enters_its_nodes_watch_when_it_is_bound(api):
    start = ok(api.post("pods", idle_pod()))["metadata"]["resourceVersion"]
    ok(api.post("pods", idle_pod("elsewhere", nodeName="other")))
    ok(api.post("pods/x/binding", named(target={"name": "mine"})))
    [event] = api.watch("pods", 1, resourceVersion=start, fieldSelector="spec.nodeName=mine")
    assert (event["type"], event["object"]["metadata"]["name"]) == ("ADDED", "x")
    ok(api.delete("pods", gracePeriodSeconds=0))


def test_answers_come_as_metadata_tables_or_gzip(api):
    ok(api.post("configmaps", named(data={"a": "x" * 200_000})))
    partial = {"Accept": "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"}
    assert set(ok(api.get("configmaps/x", partial))) == {"kind", "apiVersion", "metadata"}
    assert (
        ok(api.get("configmaps/x", TABLE, includeObject="Object"))["rows"][0]["object"]["kind"] == "ConfigMap"
    )
    assert api.get("configmaps").headers["content-encoding"] == "gzip"
    refused(api.get("configmaps", {"Accept": "text/csv"}), 406)


def test_every_listed_resource_can_be_listed_as_a_table(http):
    accept = {"Accept": "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"}
    paths = [
        "/".join(filter(None, [root, group["metadata"].get("name"), version["version"], row["resource"]]))
        for root in ("/api", "/apis")
        for group in ok(http.get(root, headers=accept))["items"]
        for version in group["versions"]
        for row in version["resources"]
        if "list" in row["verbs"]
    ]
    assert len(paths) >= 59
    assert {ok(http.get(path, headers=TABLE))["kind"] for path in paths} == {"Table"}
