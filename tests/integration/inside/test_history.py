import base64
import json

import pytest

from kubekit.apimachinery.errors import NotFound
from tests.e2e.lab.command import failure_of, kubeling
from tests.integration.inside.asking import ask
from tests.manifests import core, pod


def test_each_change_has_its_diff_and_its_user_also_after_deletion(cluster, here, flags):
    here.create(core("ConfigMap", "demo", data={"colour": "red", "size": "9"}))
    here.kubectl(
        "patch",
        "cm/demo",
        "-p",
        '{"data": {"colour": "blue"}}',
        f"--kubeconfig={cluster.user('ann').kubeconfig}",
    )
    here.kubectl("delete", "cm/demo", f"--kubeconfig={cluster.user('bo').kubeconfig}")
    changes = json.loads(kubeling("history", "cm/demo", *flags, "-o", "json").stdout)["changes"]
    assert [(change["action"], change["user"]) for change in changes] == [
        ("created", "kubernetes-admin"),
        ("changed", "ann"),
        ("deleted", "bo"),
    ]
    assert changes[1]["diff"] == [" data:", "-  colour: red", "+  colour: blue"]
    assert sorted(times := [change["time"] for change in changes]) == times


def test_a_secret_shows_which_key_changed_and_no_value(here, flags):
    for password in "first-word", "second-word":
        secret = core("Secret", "login", stringData={"password": password, "user": "same-word"})
        here.kubectl("apply", "-f-", stdin=json.dumps(secret))
    sent = json.dumps(here.request("GET", f"/api/v1/namespaces/{here.namespace}/secrets/login?view=history"))
    for word in "first-word", "second-word", "same-word":
        assert word not in sent and base64.b64encode(word.encode()).decode() not in sent
    assert kubeling("history", "secret/login", *flags).stdout.endswith(
        "   data:\n  -  password: (hidden value 1)\n  +  password: (hidden value 2)\n"
    )


def test_it_needs_the_right_to_read_the_object(here, pod_reader):
    here.create(core("ConfigMap", "private"))
    assert "forbidden" in failure_of("history", "cm/private", *pod_reader)
    assert "no recent change" in failure_of("history", "pod/never", *pod_reader)


@pytest.mark.parametrize("command", [("history", "cm/x"), ("why", "cm/x"), ("ui",)])
def test_an_impossible_namespace_is_named(cluster, command):
    refusal = failure_of(*command, "--kubeconfig", cluster.kubeconfig, "-n", "../x")
    assert "'../x' cannot name a namespace" in refusal


def test_a_new_namespace_does_not_inherit_the_history_of_its_namesake(cluster):
    with cluster.temporary_namespace() as first:
        first.create(core("ConfigMap", "theirs"))
    cluster.wait_gone("namespaces", first.namespace)
    path = f"/api/v1/namespaces/{first.namespace}/configmaps/theirs?view=history"
    assert cluster.request("GET", path)["changes"][-1]["user"].endswith(":namespace-controller")
    cluster.create(core("Namespace", first.namespace))
    with pytest.raises(NotFound):
        cluster.request("GET", path)


def test_status_updates_are_one_line_until_they_are_asked_for(here, flags):
    here.create(pod("web"))
    here.wait("pods", "web", "Ready")
    folded = ask("history", "pod/web", *flags)
    assert "(--status shows them)" in folded and "phase: Running" not in folded
    assert "+  phase: Running" in ask("history", "pod/web", "--status", *flags)
