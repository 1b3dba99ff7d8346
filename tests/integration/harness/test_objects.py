"""Writing and waiting through the harness: nothing passes that should not."""

import asyncio
import json
import threading
import warnings

import pytest

from kubeling.testing import Cluster, LeftBehind, StatusError, WaitTimeout
from tests.manifests import core, definition, deployment, pod_spec


def test_a_misspelt_field_is_refused(ns):
    misspelt = deployment("web", pod_spec(), replicas=0)
    misspelt["spec"]["replica"] = 3
    for write in ns.create, ns.apply:
        with pytest.raises(StatusError, match="replica"):
            write(misspelt)
    assert "replica" not in ns.create(misspelt, strict=False)["spec"]
    with pytest.raises(StatusError, match="replica"):
        ns.patch("deployments", "web", {"spec": {"replica": 3}})


def test_a_folder_is_applied_with_its_definitions_first(ns, tmp_path):
    (tmp_path / "a-gadget.yml").write_text(
        "{apiVersion: example.com/v1, kind: Gadget, metadata: {name: g}, on: y}"
    )
    (tmp_path / "z-definition.json").write_text(json.dumps(definition("gadgets", "Gadget")))
    (tmp_path / "README.md").write_text("not: [a manifest")
    gadget, applied = ns.apply_yaml(str(tmp_path))
    assert (gadget["true"], applied["kind"]) == (True, "CustomResourceDefinition")

    with pytest.raises(AssertionError, match=r"gizmos.example.com is not served.*already in use"):
        ns.apply_yaml(json.dumps(definition("gizmos", "Gadget")))
    for name in "gizmos", "gadgets":
        ns.delete("crd", f"{name}.example.com")


def test_a_condition_from_before_the_last_change_is_not_enough(cluster, ns):
    cluster.apply_yaml(json.dumps(definition("dials", "Dial")))
    status = {"conditions": [{"type": "Ready", "status": "True", "observedGeneration": 1}]}
    ns.create({"apiVersion": "example.com/v1", "kind": "Dial", "metadata": {"name": "d"}, "spec": {"to": 1}})
    ns.patch("dial", "d", {"status": status}, subresource="status")
    ns.wait("dial", "d", "Ready")
    ns.patch("dial", "d", {"spec": {"to": 2}})
    with pytest.raises(WaitTimeout):
        ns.wait("dial", "d", "Ready", timeout=0.5)


@pytest.mark.parametrize("is_ours", [True, False])
def test_a_finalizer_that_was_left_is_removed_and_named(cluster, is_ours):
    held = core("ConfigMap", "held")
    held["metadata"]["finalizers"] = ["example.com/clean-up"]
    with Cluster(cluster.kubeconfig) as connected:
        warning = pytest.warns(LeftBehind, match="configmaps/held had the finalizer example.com/clean-up")
        with warning, (cluster if is_ours else connected).temporary_namespace() as objects:
            objects.create(held)
    cluster.wait_gone("namespaces", objects.namespace)


def test_an_operator_that_still_runs_removes_its_own_finalizer(cluster):
    def operate():
        objects.wait("configmaps", "held", lambda obj: obj["metadata"]["deletionTimestamp"])
        objects.patch("configmaps", "held", {"metadata": {"finalizers": None}})

    operator = threading.Thread(target=operate)
    with (
        warnings.catch_warnings(action="error", category=LeftBehind),
        cluster.temporary_namespace() as objects,
    ):
        objects.create(core("ConfigMap", "held", metadata={"name": "held", "finalizers": ["example.com/x"]}))
        operator.start()
        objects.delete("configmaps", "held")
    operator.join()


async def test_an_operator_runs_in_the_tests_loop_during_a_wait(ns):
    async def operate():
        await ns.wait_async("secrets", "asked")
        ns.create(core("Secret", "answered"))
        ns.delete("secrets", "asked")

    operator = asyncio.create_task(operate())
    ns.create(core("Secret", "asked"))
    await ns.wait_gone_async("secrets", "asked")
    assert (await ns.wait_async("secrets", "answered"))["metadata"]["name"] == "answered"
    await operator
    with pytest.raises(WaitTimeout, match="answered"):
        await ns.wait_all_async("secrets", lambda found: len(found) == 2, timeout=0.5)
    ns.kubectl("run", "p", "--image=any")
    assert "simulated" in await ns.wait_for_log_async("p", "hollow node")


def test_a_webhooks_service_is_pointed_at_the_test(cluster, ns):
    hook = {
        "name": "deny.example.com",
        "clientConfig": {"service": {"namespace": ns.namespace, "name": "hooks", "path": "/check"}},
        "rules": [
            {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["secrets"]}
        ],
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": ns.namespace}},
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
    kind = "ValidatingWebhookConfiguration"
    cluster.create(
        {
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": kind,
            "metadata": {"name": ns.namespace},
            "webhooks": [hook],
        }
    )
    denial = {"allowed": False, "status": {"message": "not today"}}
    with cluster.webhook(lambda request: denial, service=f"{ns.namespace}/hooks") as address:
        assert address.certificate_file.name == "tls.crt"
        with pytest.raises(StatusError, match="not today"):
            ns.create(core("Secret", "s"))
    cluster.delete(kind, ns.namespace)


async def test_an_async_condition_is_refused_and_not_taken_for_true(cluster):
    async def never(_):
        return False

    with pytest.raises(TypeError, match="plain function"):
        await cluster.wait_async("namespaces", "default", never)
