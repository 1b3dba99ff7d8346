import asyncio

import pytest
from tests.manifests import deployment, pod_spec

from kubekit.api.resources import CONFIG_MAPS, DEPLOYMENTS
from kubekit.apiserver.storage import collection
from kubeling.inside.diff import diff
from kubeling.inside.history import history, last_edit, runs_of


def with_containers(*containers):
    return {"spec": {"containers": list(containers)}}


def test_a_change_is_shown_under_its_own_parents_though_its_neighbours_look_the_same():
    same = {"args": ["x"], "image": "one"}
    old = with_containers({**same, "name": "a"}, {**same, "name": "b"})
    new = with_containers({**same, "name": "a"}, {**same, "name": "b", "image": "two"})
    assert diff(old, new) == [
        " spec:",
        "   containers:",
        "   - name: b",
        "-    image: one",
        "+    image: two",
    ]


def test_a_value_that_moves_to_another_parent_is_shown_under_both():
    old = {"limits": {"cpu": "1", "memory": "1Gi"}, "requests": {"memory": "2Gi"}}
    new = {"limits": {"memory": "1Gi"}, "requests": {"cpu": "1", "memory": "2Gi"}}
    assert diff(old, new) == [" limits:", "-  cpu: '1'", " requests:", "+  cpu: '1'"]


@pytest.mark.parametrize(
    ("old", "new", "lines"),
    [
        (["a", "b"], ["a", "x", "b"], [" k:", "+- x"]),
        ([{"name": "a"}, {"name": "b"}], [{"name": "b"}, {"name": "a"}], [" k:", "+- name: b", "-- name: b"]),
        ([{"x": 1}, {"x": 2}], [{"x": 1}, {"x": 3}], [" k:", " - # item 2", "-  x: 2", "+  x: 3"]),
        ("one\ntwo\nthree\n", "one\n2\nthree\n", [" k: |", "-  two", "+  2"]),
        (1, True, ["-k: 1", "+k: true"]),
        ({}, [], ["-k: {}", "+k: []"]),
    ],
)
def test_each_shape_of_value(old, new, lines):
    assert diff({"k": old}, {"k": new}) == lines


def test_a_very_long_object_still_gets_its_diff():
    old = {f"key{number}": "a" for number in range(50_000)}
    assert diff({"data": old, "list": list(old)}, {"data": old | {"more": "b"}, "list": list(old)[1:]}) == [
        *(" data:", "+  more: b"),
        *(" list:", "-- key0"),
    ]


async def report(api, name, times):
    for number in range(1, times + 1):
        await api.patch(DEPLOYMENTS, "ns", name, {"status": {"replicas": number}}, subresource="status")


async def edited(api):
    for name in "web", "other":
        web = deployment(name, pod_spec())
        web["metadata"]["namespace"] = "ns"
        await api.create(DEPLOYMENTS, web)
    await report(api, "web", 3)
    await api.patch(DEPLOYMENTS, "ns", "web", {"spec": {"replicas": 40}})


@pytest.mark.virtual_time
async def test_status_updates_give_way_to_edits_and_fold_into_one_line(api):
    await edited(api)
    await report(api, "web", 150)
    changes = (await history(api, DEPLOYMENTS, "ns", "web"))["changes"]
    assert len(changes) == 100
    assert [run["heading"] for run in runs_of(changes)] == [
        "created by admin",
        "changed by admin",
        "98 status updates by admin, and more that are forgotten",
    ]
    # The status updates that were dropped before each are no part of its diff.
    assert changes[1]["diff"][-3:] == [" spec:", "-  replicas: 1", "+  replicas: 40"]
    assert changes[2]["diff"] == [" status:", "-  replicas: 52", "+  replicas: 53"]


@pytest.mark.virtual_time
async def test_an_edit_outlasts_the_watch_cache_of_a_busy_resource(api, monkeypatch):
    monkeypatch.setattr(collection, "HISTORY_EVENTS", 10)
    await edited(api)
    await report(api, "other", 20)
    edit = await last_edit(api, DEPLOYMENTS, "ns", "web")
    assert (edit["user"], edit["diff"]) == ("admin", ["-replicas: 1", "+replicas: 40"])


@pytest.mark.virtual_time
async def test_what_is_kept_is_bounded_in_count_and_age(api, monkeypatch):
    monkeypatch.setattr(collection, "HISTORY_EVENTS", 2)
    monkeypatch.setattr(collection, "KEPT_EVENTS", 3)
    await api.create(CONFIG_MAPS, {"metadata": {"namespace": "ns", "name": "a"}})
    for number in range(10):
        await api.patch(CONFIG_MAPS, "ns", "a", {"data": {"n": str(number)}})
    assert len((await history(api, CONFIG_MAPS, "ns", "a"))["changes"]) == 5
    await asyncio.sleep(3601)
    assert not (await history(api, CONFIG_MAPS, "ns", "a"))["changes"]
