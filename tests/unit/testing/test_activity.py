from types import SimpleNamespace

from kubeling.testing.exploration import activity
from kubeling.testing.exploration.explorer import writes_left_out
from kubeling.testing.exploration.points import points_in

WRITE = {"verb": "patch", "group": "", "resource": "secrets", "subresource": "", "name": "s", "changes": [{}]}


def writing_at(monkeypatch, moments):
    now = [0]
    monkeypatch.setattr(activity, "time", SimpleNamespace(monotonic=lambda: now[0], sleep=lambda _: None))
    journal = SimpleNamespace(
        begin_journal=lambda *_, **__: None,
        read_journal=lambda *_, **__: {"calls": [WRITE], "events": [], "strikes": 0},
    )
    operator = activity.Activity(journal, "operator", "")
    for now[0] in moments:
        operator.catch_up()
    return operator.seconds_of_writing(pause=5)


def test_a_burst_after_a_long_back_off_is_no_loop(monkeypatch):
    assert writing_at(monkeypatch, [1, 2, 62, 62, 62, 63, 63, 63]) == 1
    assert writing_at(monkeypatch, range(0, 31, 2)) == 30


def test_an_operator_that_polls_slowly_is_waited_for_until_it_has_looked_again(monkeypatch):
    now = [0]
    monkeypatch.setattr(activity, "time", SimpleNamespace(monotonic=lambda: now[0], sleep=lambda _: None))
    read = {**WRITE, "verb": "list", "changes": [], "path": "/secrets"}
    journal = SimpleNamespace(
        begin_journal=lambda *_, **__: None,
        read_journal=lambda *_, **__: {"calls": [read] * (now[0] % 8 == 0), "events": [], "strikes": 0},
    )
    operator = activity.Activity(journal, "operator", "")
    waited_at = []
    for now[0] in range(12):
        operator.catch_up()
        if operator.is_between_polls:
            waited_at.append(now[0])
    assert waited_at == list(range(10))


def test_a_write_that_only_the_first_run_made_is_named():
    once = {**WRITE, "resource": "nodes"}
    first = SimpleNamespace(calls=[WRITE, once])
    assert writes_left_out(first, list(points_in([WRITE], []))) == ["patch nodes"]
