import pytest
from tests.integration.apiserver.wire import Wire, idle_pod, named, ok, refused
from tests.integration.trust.callers import RBAC, binding, role, rule, who_am_i
from tests.manifests import core


@pytest.fixture
def jane(ns, callers):
    return Wire(callers.named("jane"), ns.namespace)


def grant(ns, *rules):
    ns.apply(role("granted", *rules))
    ns.apply(binding("granted", "granted", "jane", role_kind="Role"))


def test_a_change_to_a_role_or_binding_holds_from_the_next_request(ns, jane):
    refused(jane.get("pods"), 403)
    grant(ns, rule("list", "pods"))
    ok(jane.get("pods"))
    refused(Wire(jane.http, "default").get("pods"), 403)
    grant(ns, rule("list", "services"))
    refused(jane.get("pods"), 403)
    ns.delete("rolebindings", "granted")
    refused(jane.get("services"), 403)


def test_a_resource_name_admits_only_a_list_of_that_name(ns, jane):
    for name in "mine", "theirs":
        ns.create(core("Secret", name))
    grant(ns, rule("list", "secrets", resourceNames=["mine"]))
    assert len(ok(jane.get("secrets", fieldSelector="metadata.name=mine"))["items"]) == 1
    for selector in "", "metadata.name=theirs", "metadata.name!=mine":
        refused(jane.get("secrets", fieldSelector=selector), 403)


def test_a_patch_that_would_create_needs_the_right_to_create(ns, jane):
    grant(ns, rule("patch", "configmaps"))
    refused(jane.apply("configmaps/x", core("ConfigMap", "x"), "jane"), 403)


def test_a_path_can_be_granted(ns, callers, outside):
    outside(role(ns.namespace, {"verbs": ["get"], "nonResourceURLs": ["/readyz/*"]}, kind="ClusterRole"))
    outside(binding(ns.namespace, ns.namespace, ns.namespace, "ClusterRoleBinding"))
    user = callers.named(ns.namespace)
    assert [user.get(path).status_code for path in ("/readyz/etcd", "/metrics")] == [200, 403]


def test_granting_what_one_lacks_takes_escalate_or_bind(ns, jane):
    writing = rule("create", "roles rolebindings", RBAC)
    attempts = (
        ("roles", role("more", rule("get", "secrets"))),
        ("rolebindings", binding("more", "cluster-admin", "joe")),
    )
    grant(ns, writing)
    for plural, manifest in attempts:
        assert "not currently held" in refused(jane.post(plural, manifest), 403)["message"]
    grant(
        ns,
        writing,
        rule("escalate", "roles", RBAC),
        rule("bind", "clusterroles", RBAC, resourceNames=["cluster-admin"]),
    )
    for plural, manifest in attempts:
        ok(jane.post(plural, manifest))


def test_view_reads_pods_but_no_secrets_and_the_reviews_agree(cluster, ns, jane):
    cluster.wait("clusterroles", "view", lambda found: found["rules"])
    ns.create(binding("view", "view", "jane"))
    ok(jane.get("pods"))
    refused(jane.get("secrets"), 403)
    assert [
        ns.kubectl("auth", "can-i", "list", what, "--as=jane", check=False).stdout
        for what in ("pods", "secrets")
    ] == ["yes\n", "no\n"]
    listed = ns.kubectl("auth", "can-i", "--list", "--as=jane").stdout
    assert "pods/log" in listed and "secrets" not in listed


def test_each_part_of_an_impersonation_needs_its_own_right(ns, callers, outside):
    outside(role(ns.namespace, rule("impersonate", "users", resourceNames=["joe"]), kind="ClusterRole"))
    outside(binding(ns.namespace, ns.namespace, ns.namespace, "ClusterRoleBinding"))
    actor, as_joe = callers.named(ns.namespace), {"Impersonate-User": "joe"}
    assert who_am_i(actor, headers=as_joe) == {"username": "joe", "groups": ["system:authenticated"]}
    for more in (
        {"Impersonate-User": "ann"},
        {"Impersonate-Group": "system:masters"},
        {"Impersonate-Uid": "0"},
    ):
        assert who_am_i(actor, headers=as_joe | more) == 403


@pytest.fixture
def node(ns, callers, outside):
    """The kubelet of a node that is named like the namespace."""
    outside(core("Node", ns.namespace, spec={"unschedulable": True}))
    return Wire(callers.named(f"system:node:{ns.namespace}", "system:nodes"), ns.namespace)


def test_a_node_reads_only_what_its_pods_need(ns, node):
    for name, place in ("own", ns.namespace), ("other", "elsewhere"):
        ns.create(core("Secret", name))
        volumes = [{"name": "v", "secret": {"secretName": name}}]
        ns.create(idle_pod(name, nodeName=place, volumes=volumes, terminationGracePeriodSeconds=0))
    ok(node.get("secrets/own"))
    ok(node.get("pods", fieldSelector=f"spec.nodeName={ns.namespace}"))
    for target in "secrets/other", "secrets", "pods", "pods/other", "nodes":
        refused(node.get(target), 403)
    ns.delete("pods", "own")
    refused(node.get("secrets/own"), 403)


def test_a_node_writes_only_what_is_its_own(ns, node):
    own, other = (
        ns.create(idle_pod(name, nodeName=place, terminationGracePeriodSeconds=0))
        for name, place in (("own", ns.namespace), ("other", "elsewhere"))
    )

    def token_for(pod):
        bound = {"kind": "Pod", "name": pod["metadata"]["name"], "uid": pod["metadata"]["uid"]}
        return node.post("serviceaccounts/default/token", {"spec": {"boundObjectRef": bound}})

    ok(token_for(own))
    ok(node.patch("pods/own/status", {"status": {"message": "hello"}}))
    ok(node.patch(f"nodes/{ns.namespace}", {"metadata": {"labels": {"disk": "fast"}}}))
    for response in (
        token_for(other),
        node.post("serviceaccounts/default/token", {"spec": {}}),
        node.patch("pods/other/status", {"status": {"message": "hello"}}),
        node.delete("pods/other"),
        node.post("pods", idle_pod("new", nodeName=ns.namespace)),
        node.post("nodes", named("elsewhere")),
        node.patch(f"nodes/{ns.namespace}", {"metadata": {"labels": {"node-role.kubernetes.io/master": ""}}}),
        node.patch(f"nodes/{ns.namespace}", {"spec": {"taints": [{"key": "a", "effect": "NoSchedule"}]}}),
        Wire(node.http, "kube-node-lease").post("leases", named("elsewhere")),
    ):
        refused(response, 403)
