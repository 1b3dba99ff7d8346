import pytest
from tests.integration.apiserver.wire import at_once, claim, idle_pod, named, ok, refused, service

EVICTION = {"apiVersion": "policy/v1", "kind": "Eviction"}


@pytest.fixture
def quota(api, ns):
    """Creates a quota and waits until it is in force."""

    def create(hard, **spec):
        ok(api.post("resourcequotas", named(spec={"hard": hard, **spec})))
        return ns.wait("quota", "x", lambda obj: obj["status"]["used"].keys() == hard.keys())["status"][
            "used"
        ]

    return create


def asking(name, **resources):
    return idle_pod(name, main={"resources": resources})


def test_a_quota_counts_what_exists_and_gets_back_what_is_deleted(api, ns, quota):
    ok(api.post("secrets", named("a")))
    assert quota({"secrets": "1", "count/deployments.apps": "1"}) == {
        "secrets": "1",
        "count/deployments.apps": "0",
    }
    message = refused(api.post("secrets", named("b")), 403)["message"]
    assert message.endswith("exceeded quota: x, requested: secrets=1, used: secrets=1, limited: secrets=1")
    ok(api.delete("secrets/a"))
    ns.wait("quota", "x", lambda obj: obj["status"]["used"]["secrets"] == "0")
    ok(api.post("secrets", named("b")))


def test_concurrent_creates_fill_a_quota_exactly(api, quota):
    quota({"pods": "7"})
    codes = at_once(lambda i: api.post("pods", idle_pod(f"p{i}")).status_code, 24)
    assert (codes.count(201), codes.count(403)) == (7, 17)


def test_a_compute_quota_needs_stated_amounts_and_forgets_finished_pods(api, ns, quota):
    quota({"limits.memory": "1Gi"})
    assert "must specify limits.memory for: main" in refused(api.post("pods", idle_pod()), 403)["message"]
    ok(api.post("pods", asking("a", limits={"memory": "1Gi"})))
    refused(api.post("pods", asking("b", limits={"memory": "1Mi"})), 403)
    ok(api.patch("pods/a/status", {"status": {"phase": "Succeeded"}}))
    ns.wait("quota", "x", lambda obj: obj["status"]["used"] == {"limits.memory": "0"})


def test_a_scoped_quota_sees_only_its_pods(api, quota):
    quota({"pods": "0"}, scopes=["BestEffort"])
    refused(api.post("pods", idle_pod()), 403)
    ok(api.post("pods", asking("x", requests={"cpu": "1m"})))


def test_a_quota_covers_updates_and_storage_but_not_dry_runs(api, quota):
    quota({"services.nodeports": "0", "requests.storage": "3Gi"})
    ok(api.post("services", service()))
    refused(api.patch("services/x", {"spec": {"type": "NodePort"}}), 403)
    ok(api.post("persistentvolumeclaims", claim(size="2Gi"), dryRun="All"))
    ok(api.post("persistentvolumeclaims", claim(size="2Gi")))
    refused(api.post("persistentvolumeclaims", claim("y", size="2Gi")), 403)


@pytest.mark.parametrize(
    ("limit", "resources", "message"),
    [
        (
            {"type": "Container", "min": {"cpu": "1"}},
            {"requests": {"cpu": "1m"}},
            "minimum cpu usage per Container is 1, but request is 1m",
        ),
        (
            {"type": "Pod", "max": {"cpu": "1"}},
            {"limits": {"cpu": "2"}},
            "maximum cpu usage per Pod is 1, but limit is 2",
        ),
        ({"type": "Pod", "max": {"cpu": "1"}}, {}, "No limit is specified"),
        (
            {"type": "Container", "maxLimitRequestRatio": {"cpu": "2"}},
            {"requests": {"cpu": "1"}, "limits": {"cpu": "3"}},
            "provided ratio is 3.0",
        ),
    ],
)
def test_a_limit_range_says_which_bound_is_broken(api, limit, resources, message):
    ok(api.post("limitranges", named(spec={"limits": [limit]})))
    assert message in refused(api.post("pods", asking("x", **resources)), 403)["message"]


def test_a_limit_ranges_maximum_is_also_the_default(api):
    ok(api.post("limitranges", named(spec={"limits": [{"type": "Container", "max": {"memory": "1Gi"}}]})))
    created = ok(api.post("pods", idle_pod()))
    assert created["spec"]["containers"][0]["resources"] == {
        "limits": {"memory": "1Gi"},
        "requests": {"memory": "1Gi"},
    }


def test_a_pod_needs_its_service_account_and_inherits_pull_secrets(api):
    refused(api.post("pods", idle_pod(serviceAccountName="x")), 403)
    ok(api.post("serviceaccounts", named(imagePullSecrets=[{"name": "s"}])))
    assert ok(api.post("pods", idle_pod(serviceAccountName="x")))["spec"]["imagePullSecrets"] == [
        {"name": "s"}
    ]


def test_system_objects_cannot_be_deleted(api):
    refused(api.delete("namespaces/kube-system", dryRun="All"), 403)
    refused(api.delete("priorityclasses/system-node-critical", dryRun="All"), 403)


def test_cluster_wide_defaults_reach_new_objects(servers):
    api = servers.start()
    ok(api.post("priorityclasses", named(value=7, globalDefault=True)))
    refused(api.post("priorityclasses", named("rival", value=8, globalDefault=True)), 403)
    assert ok(api.post("pods", idle_pod()))["spec"]["priority"] == 7
    marked = {"name": "fast", "annotations": {"storageclass.kubernetes.io/is-default-class": "true"}}
    ok(api.post("storageclasses", {"metadata": marked, "provisioner": "example.com/p"}))
    created = ok(api.post("persistentvolumeclaims", claim()))
    assert created["spec"]["storageClassName"] == "fast"
    assert created["metadata"]["finalizers"] == ["kubernetes.io/pvc-protection"]
    node = ok(api.post("nodes", named(status={"capacity": {"cpu": "1"}})))
    assert node["spec"]["taints"] == [{"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"}]
    assert node["status"]["allocatable"] == {"cpu": "1"}


def test_plugins_are_switched_by_flag(servers):
    api = servers.start(
        "--enable-admission-plugins=AlwaysPullImages", "--disable-admission-plugins=ServiceAccount"
    )
    spec = ok(api.post("pods", idle_pod()))["spec"]
    assert (spec["containers"][0]["imagePullPolicy"], spec.get("serviceAccountName")) == ("Always", None)


def test_evictions_spend_a_budget_exactly(servers):
    api = servers.start()
    for index in range(7):
        ok(api.post("pods", idle_pod(f"p{index}", labels={"a": "b"}, nodeName="n")))
        conditions = [{"type": "Ready", "status": str(index < 6)}]
        ok(api.patch(f"pods/p{index}/status", {"status": {"phase": "Running", "conditions": conditions}}))
    ok(
        api.post(
            "poddisruptionbudgets", named(spec={"minAvailable": 4, "selector": {"matchLabels": {"a": "b"}}})
        )
    )

    def evict(index, **query):
        return api.post(f"pods/p{index}/eviction", EVICTION | named(f"p{index}"), **query)

    assert evict(0).headers["retry-after"] == "10"  # no controller has looked at the budget yet
    status = {"observedGeneration": 1, "disruptionsAllowed": 2, "currentHealthy": 6, "desiredHealthy": 4}
    ok(api.patch("poddisruptionbudgets/x/status", {"status": status}))
    ok(evict(0, dryRun="All"))
    assert sorted(at_once(lambda index: evict(index).status_code, 6)) == [201, 201, 429, 429, 429, 429]
    ok(evict(6))  # unready, so it costs nothing
    leaving = [pod for pod in ok(api.get("pods"))["items"] if "deletionTimestamp" in pod["metadata"]]
    assert [pod["status"]["conditions"][-1]["reason"] for pod in leaving] == ["EvictionByEvictionAPI"] * 3


def test_a_runtime_class_gives_its_pods_overhead_and_placement(api, ns):
    name, any_k = ns.namespace, {"key": "k", "operator": "Exists"}
    scheduling = {"nodeSelector": {"a": "b"}, "tolerations": [any_k, {"key": "j", "value": "v"}]}
    body = named(name, handler="runc", overhead={"podFixed": {"cpu": "0.25"}}, scheduling=scheduling)
    assert "warning" not in api.post("runtimeclasses", body).headers
    any_j = {"key": "j", "operator": "Exists"}
    pod = idle_pod(runtimeClassName=name, tolerations=[{"key": "k", "value": "z"}, any_j])
    spec = ok(api.post("pods", pod))["spec"]
    assert (spec["overhead"], spec["nodeSelector"]) == ({"cpu": "250m"}, {"a": "b"})
    assert [each for each in spec["tolerations"] if "/" not in each["key"]] == [any_j, any_k]
    for fields, why in (
        ({"runtimeClassName": "absent"}, 'RuntimeClass "absent" not found'),
        ({"overhead": {"cpu": "1"}}, "without corresponding RuntimeClass"),
        ({"runtimeClassName": name, "overhead": {"cpu": "1"}}, "doesn't match"),
        ({"runtimeClassName": name, "nodeSelector": {"a": "c"}}, "conflict"),
    ):
        assert why in refused(api.post("pods", idle_pod("y", **fields)), 403)["message"]
    refused(api.patch(f"runtimeclasses/{name}", {"handler": "other"}), 422)
    ok(api.delete(f"runtimeclasses/{name}"))


def test_a_claim_grows_only_if_its_class_allows_it(api, ns):
    name, larger = ns.namespace, {"spec": {"resources": {"requests": {"storage": "2Gi"}}}}
    ok(api.post("storageclasses", named(name, provisioner="example.com/none")))
    ok(
        api.post(
            "persistentvolumes",
            named(
                name,
                spec={
                    "capacity": {"storage": "1Gi"},
                    "accessModes": ["ReadWriteOnce"],
                    "storageClassName": name,
                    "hostPath": {"path": "/none"},
                },
            ),
        )
    )
    ok(api.post("persistentvolumeclaims", claim(storageClassName=name)))
    ns.wait("pvc", "x", lambda obj: obj["status"]["phase"] == "Bound")
    assert "allowVolumeExpansion" in refused(api.patch("persistentvolumeclaims/x", larger), 403)["message"]
    ok(api.patch(f"storageclasses/{name}", {"allowVolumeExpansion": True}))
    ns.wait("pvc", "x", lambda _: api.patch("persistentvolumeclaims/x", larger).is_success)
    ok(api.delete(f"persistentvolumes/{name}"))
    ok(api.delete(f"storageclasses/{name}"))


def test_an_ingress_gets_the_default_class_unless_it_names_one(api, ns):
    marked = {"name": ns.namespace, "annotations": {"ingressclass.kubernetes.io/is-default-class": "true"}}
    ok(api.post("ingressclasses", {"metadata": marked, "spec": {"controller": "example.com/none"}}))
    ok(api.get("ingressclasses"))  # a consistent list waits for the cache
    plain = {"defaultBackend": {"service": {"name": "web", "port": {"number": 80}}}}
    for spec, expected in (plain, ns.namespace), (plain | {"ingressClassName": "own"}, "own"):
        assert (
            ok(api.post("ingresses", named(spec=spec), dryRun="All"))["spec"]["ingressClassName"] == expected
        )
    ok(api.delete(f"ingressclasses/{ns.namespace}"))
