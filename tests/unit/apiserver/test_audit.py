import os

import pytest

from kubekit.apiserver.audit.log_file import LogFile
from kubekit.apiserver.audit.policy import Rule
from kubekit.apiserver.request import Target, User


def test_a_full_log_is_set_aside_and_only_the_newest_are_kept(tmp_path):
    (tmp_path / "audit-notes.log").write_text("not ours")
    log = LogFile(tmp_path / "audit.log", 4, 2, 0)
    for number in range(9):
        log.write(b"%d\n" % number)
    assert [path.read_text() for path in sorted(tmp_path.iterdir())] == [
        "4\n5\n",
        "6\n7\n",
        "not ours",
        "8\n",
    ]
    assert (tmp_path / "audit.log").stat().st_mode & 0o777 == 0o600


def test_an_old_log_is_removed(tmp_path):
    old = tmp_path / "audit-2001-01-01T00-00-00.000000.log"
    old.touch()
    os.utime(old, (0, 0))
    log = LogFile(tmp_path / "audit.log", 1, 0, 86400)
    for line in b"a\n", b"b\n":
        log.write(line)
    assert [path.read_text() for path in sorted(tmp_path.iterdir())] == ["a\n", "b\n"]


@pytest.mark.parametrize(
    ("fields", "fits"),
    [
        ({}, True),
        ({"users": ["joe"]}, False),
        ({"userGroups": ["dev"], "verbs": ["get"], "namespaces": ["ns"]}, True),
        ({"resources": [{"resources": ["pods"]}]}, False),
        ({"resources": [{"resources": ["pods/*"]}]}, True),
        ({"resources": [{"resources": ["*/log"], "resourceNames": ["x"]}]}, True),
        ({"resources": [{"group": "apps"}]}, False),
        ({"nonResourceURLs": ["*"]}, False),
    ],
)
def test_which_rules_fit_a_request_for_a_log(fields, fits):
    target = Target("get", "/api/v1/namespaces/ns/pods/x/log", "", "v1", "pods", "log", "ns", "x")
    assert Rule.model_validate({"level": "Metadata", **fields}).fits(User("jane", ("dev",)), target) == fits
