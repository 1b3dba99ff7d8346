import pytest

from kubekit.apimachinery.errors import Expired
from kubekit.apimachinery.selectors import parse_field_selector
from kubekit.apiserver.storage import collection
from kubekit.apiserver.storage.collection import Collection
from kubekit.apiserver.storage.entry import Entry, Key, encode_body
from kubekit.apiserver.storage.filter import Filter

KEY = Key("core/pods", "default", "p")


def write(pods, version, node):
    body = encode_body(
        {"kind": "Pod", "apiVersion": "v1", "metadata": {"name": "p"}, "spec": {"nodeName": node}}
    )
    pods.apply(version, KEY, Entry.of(KEY, version, body))


def test_an_event_is_matched_only_against_the_watchers_of_its_node(monkeypatch):
    pods, asked = Collection(0), []
    pods.select_by(lambda pod: {"spec.nodeName": pod["spec"]["nodeName"]})
    watchers = [pods.watch(Filter(fields=parse_field_selector(f"spec.nodeName=n{i}")), 0) for i in range(100)]
    matches = pods.matches
    monkeypatch.setattr(pods, "matches", lambda entry, wanted: asked.append(wanted) or matches(entry, wanted))
    write(pods, 1, "n1")
    write(pods, 2, "n2")
    assert set(asked) == {watchers[1].wanted, watchers[2].wanted}
    assert [(kind, entry.version) for kind, entry in watchers[1].take()] == [("ADDED", 1), ("DELETED", 2)]


async def test_a_watch_can_resume_exactly_as_far_back_as_the_history_goes(monkeypatch):
    monkeypatch.setattr(collection, "HISTORY_EVENTS", 3)
    pods = Collection(0)
    for version in range(1, 6):
        write(pods, version, "n")
    missed = await pods.missed_by(pods.watch(Filter(), 2))
    assert [entry.version for _, entry in missed] == [3, 4, 5]
    with pytest.raises(Expired):
        pods.watch(Filter(), 1)
