from types import SimpleNamespace

from kubeling.testing.exploration import activity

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
