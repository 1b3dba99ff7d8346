from kubekit.apimachinery.objects import condition_of, is_terminating
from tests.integration.controllers.builders import (
    reports,
    serving,
    template,
    uids,
    workload,
)
from tests.manifests import core, pod

HOLD = "example.com/hold"


def owned(kind, name, *owners, **metadata):
    references = [
        {key: owner[key] for key in ("apiVersion", "kind")}
        | {key: owner["metadata"][key] for key in ("name", "uid")}
        | {"blockOwnerDeletion": True}
        for owner in owners
    ]
    return core(kind, name) | {"metadata": {"name": name, "ownerReferences": references, **metadata}}


def test_descendants_of_any_kind_go_with_their_last_owner(ns):
    first, second = ns.create(core("ConfigMap", "first")), ns.create(core("Secret", "second"))
    ns.create(
        owned("PodTemplate", "grandchild", ns.create(owned("ConfigMap", "child", first, second)))
        | {"template": template()}
    )
    ns.delete("cm", "first")
    ns.wait("cm", "child", lambda child: len(child["metadata"]["ownerReferences"]) == 1)
    ns.delete("secrets", "second")
    ns.wait_gone("podtemplates", "grandchild")


def test_an_owner_that_never_existed_is_no_owner(ns):
    ghost = core("ConfigMap", "ghost")
    ghost["metadata"]["uid"] = "0e7c3a52-0000-4000-8000-000000000000"
    ns.create(owned("Secret", "child", ghost))
    ns.wait_gone("secrets", "child")


def test_foreground_deletion_waits_for_the_dependents(ns):
    ns.create(owned("Secret", "child", ns.create(core("ConfigMap", "owner")), finalizers=[HOLD]))
    ns.delete("cm", "owner", propagation="Foreground")
    ns.wait("secrets", "child", is_terminating)
    assert ns.get("cm", "owner")["metadata"]["finalizers"] == ["foregroundDeletion"]
    ns.patch("secrets", "child", {"metadata": {"finalizers": None}})
    ns.wait_gone("cm", "owner")


def test_foreground_deletion_gets_through_a_cycle(ns):
    second = ns.create(owned("ConfigMap", "second", ns.create(core("ConfigMap", "first"))))
    ns.patch("cm", "first", owned("ConfigMap", "first", second))
    ns.delete("cm", "first", propagation="Foreground")
    ns.wait_gone("cm", "first")
    ns.wait_gone("cm", "second")


def test_orphaning_keeps_the_dependents(ns):
    ns.create(owned("Secret", "child", ns.create(core("ConfigMap", "owner"))))
    ns.delete("cm", "owner", propagation="Orphan")
    ns.wait_gone("cm", "owner")
    assert "ownerReferences" not in ns.get("secrets", "child")["metadata"]


def test_a_namespace_is_emptied_and_names_what_holds_it(cluster):
    # Not a temporary one, whose finalizers the harness would remove.
    cluster.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "held-back"}})
    ns = cluster.within("held-back")
    ns.create(workload("Deployment"))
    ns.create(owned("ConfigMap", "held", finalizers=[HOLD]))
    ns.wait_all("pods", serving(1))
    cluster.delete("namespaces", ns.namespace)
    held = cluster.wait("namespaces", ns.namespace, "NamespaceFinalizersRemaining")
    assert f"{HOLD} in 1 resource instances" in condition_of(held, "NamespaceFinalizersRemaining")["message"]
    assert not ns.list("pods") and not ns.list("deployments")
    ns.patch("cm", "held", {"metadata": {"finalizers": None}})
    cluster.wait_gone("namespaces", ns.namespace)


def test_the_default_service_account_comes_back(ns):
    old = ns.get("sa", "default")
    ns.delete("sa", "default")
    ns.wait("sa", "default", lambda new: uids([new]) != uids([old]))


def test_a_pod_that_was_never_scheduled_fails_when_it_is_deleted(ns):
    held = pod("held", schedulerName="nobody")
    held["metadata"]["finalizers"] = [HOLD]
    ns.create(held)
    ns.delete("pods", "held")
    ns.wait("pods", "held", reports(phase="Failed"))
    ns.patch("pods", "held", {"metadata": {"finalizers": None}})
