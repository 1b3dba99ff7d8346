import secrets
import time
import uuid

from kubeling.testing.debug_api import Key, Stored
from kubeling.testing.exploration.end_state import ExpectedEnd, items_of


def end(change=lambda objects: None):
    """Of one run, with all that differs by chance."""
    namespace, generated, random = (
        f"{word}-{secrets.token_hex(4)}" for word in ("explore", "backup", "token")
    )
    conditions = [{"type": "Ready", "status": "True"}, {"type": "Synced", "status": "True"}]
    status = {"backup": generated, "at": int(time.time()), "uid": str(uuid.uuid4()), "conditions": conditions}
    objects = {
        ("example.com/shops", "web"): {
            "status": status | {"host": f"web.{namespace}.svc", "by": {random: 1}}
        },
        ("core/configmaps", generated): {"metadata": {"generateName": "backup-"}},
        ("core/secrets", random): {"data": {"password": secrets.token_hex(), "user": "shop"}},
    }
    change(objects)
    stored = [
        Stored(Key(collection, namespace, name), "", {"kind": "Any", "metadata": {}, **obj})
        for (collection, name), obj in objects.items()
    ]
    return items_of(stored, namespace, [], [])


def differences(change):
    return ExpectedEnd([end(), end()]).differences(end(change))


def status_of(objects):
    return objects["example.com/shops", "web"]["status"]


def secret_in(objects):
    return next(obj for (collection, _), obj in objects.items() if collection == "core/secrets")


def test_chance_and_order_do_not_count():
    assert differences(lambda objects: status_of(objects)["conditions"].reverse()) == []
    assert differences(lambda objects: status_of(objects).update(at=int(time.time()) + 60)) == []


def test_a_changed_value_is_named_by_its_path():
    assert differences(lambda objects: status_of(objects)["conditions"][1].update(status="False")) == [
        'Differs: shops.example.com/web: status.conditions.Synced.status is "False", not "True"'
    ]


def test_a_reference_to_nothing_counts():
    (problem,) = differences(lambda objects: status_of(objects).update(backup="backup-gone"))
    assert 'status.backup is "backup-gone", not "backup-*"' in problem


def test_objects_with_random_names_are_counted():
    (problem,) = differences(lambda objects: objects.update({("core/secrets", "another"): {}}))
    assert problem.startswith("Doubled: 2 of secrets/* in place of 1")


def test_a_random_value_must_still_be_there_and_a_secret_is_not_shown():
    (problem,) = differences(lambda objects: secret_in(objects)["data"].pop("password"))
    assert problem.endswith("data.password")
    (problem,) = differences(lambda objects: secret_in(objects)["data"].update(user="root"))
    assert "root" not in problem


def test_what_is_missing_or_left_behind_is_named():
    assert differences(lambda objects: objects.pop(("example.com/shops", "web"))) == [
        "Missing: shops.example.com/web"
    ]
    assert differences(lambda objects: objects.update({("core/services", "old"): {}})) == [
        "Left behind: services/old"
    ]


def test_an_absent_part_is_one_problem():
    assert differences(lambda objects: status_of(objects).pop("conditions")) == [
        "Differs: shops.example.com/web: status.conditions is absent"
    ]
