"""The rules that the plain reading in test_fast_path leaves out, and the wording of refusals."""

import pytest
from tests.unit.scheduler.world import HOST, World, node, pod

from kubekit.api.resources import NAMESPACES, REPLICA_SETS, SERVICES
from kubeling.scheduler.pod_info import REQUIRED


def configured(plugin, **args):
    return World({"pluginConfig": [{"name": plugin, "args": args}]})


def test_summary_counts_the_first_failing_filter_but_every_short_resource():
    world = World()
    tainted = {"taints": [{"key": "k", "effect": "NoExecute"}]}
    world.nodes(node("a", cpu="1"), node("b", cpu="1", memory="1Gi"), node("c", spec=tainted, cpu="1"))
    big = pod("big", main={"resources": {"requests": {"cpu": "2", "memory": "2Gi"}}})
    assert world.place(big).summary() == (
        "0/3 nodes are available: 1 Insufficient memory, 1 node(s) had untolerated taint(s), 2 Insufficient cpu."
    )


def test_sidecars_and_overhead_count():
    world = World()
    world.nodes(node("short", cpu="2999m"), node("exact", cpu="3"))
    sidecar = {"name": "s", "restartPolicy": "Always", "resources": {"requests": {"cpu": "1"}}}
    assert world.feasible(pod("p", "1", initContainers=[sidecar], overhead={"cpu": "1"})) == {"exact"}


def test_absurd_request_is_merely_too_big():
    world = World()
    world.nodes(node("a"))
    assert "Insufficient cpu" in world.place(pod("p", "9e99")).summary()


def test_ignored_resource_groups_are_not_checked():
    world = configured("NodeResourcesFit", ignoredResourceGroups=["example.com"])
    world.nodes(node("a"))
    assert world.feasible(pod("p", main={"resources": {"requests": {"example.com/gpu": "1"}}})) == {"a"}
    assert not world.feasible(pod("p", main={"resources": {"requests": {"example.org/gpu": "1"}}}))


SHAPE = {"shape": [{"utilization": 0, "score": 10}, {"utilization": 50, "score": 0}]}


@pytest.mark.parametrize(
    ("strategy", "expected"),
    [
        ({"type": "LeastAllocated"}, {"empty": 75, "busy": 25}),
        ({"type": "MostAllocated"}, {"empty": 25, "busy": 75}),
        ({"type": "RequestedToCapacityRatio", "requestedToCapacityRatio": SHAPE}, {"empty": 50, "busy": 0}),
    ],
)
def test_scoring_strategies(strategy, expected):
    world = configured("NodeResourcesFit", scoringStrategy=strategy | {"resources": [{"name": "cpu"}]})
    world.nodes(node("empty"), node("busy"))
    world.pods(pod("load", "2", nodeName="busy"))
    assert world.scores(pod("p", "1"), "NodeResourcesFit") == expected


def test_balance_over_three_resources_skips_those_that_a_node_lacks():
    names = "cpu", "memory", "ephemeral-storage"
    world = configured("NodeResourcesBalancedAllocation", resources=[{"name": name} for name in names])
    world.nodes(node("two"), node("three", **{"ephemeral-storage": "1Gi"}))
    half = pod("p", main={"resources": {"requests": {"cpu": "2", "memory": "2Gi"}}})
    assert world.scores(half, "NodeResourcesBalancedAllocation") == {"two": 100, "three": 76}


def test_rbd_images_conflict_when_they_share_a_monitor_and_one_writes():
    def using(name, monitors, read_only, **spec):
        return pod(
            name, volumes=[{"rbd": {"monitors": monitors, "image": "i", "readOnly": read_only}}], **spec
        )

    world = World()
    world.nodes(node("a"))
    world.pods(using("reader", ["m1", "m2"], True, nodeName="a"))
    assert world.feasible(using("p", ["m2"], True))
    assert world.feasible(using("p", ["m3"], False))
    assert "had no available disk" in world.place(using("p", ["m2", "m3"], False)).summary()


def test_large_image_that_is_present_draws_the_pod():
    world = World()
    images = [{"names": ["app:latest"], "sizeBytes": 2000 * 2**20}]
    world.nodes(node("has", status={"images": images}), node("lacks"))
    assert world.scores(pod("p"), "ImageLocality") == {"has": 100, "lacks": 0}


def test_pods_of_one_owner_spread_without_asking():
    world = World()
    world.nodes(node("big", cpu="64"), node("small"))
    owner = {
        "metadata": {"namespace": "ns", "name": "web"},
        "spec": {"selector": {"matchLabels": {"a": "b"}}},
    }
    world.put(REPLICA_SETS, owner)
    world.pods(pod("first", labels={"a": "b"}, nodeName="big"))
    reference = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web", "controller": True}
    assert (
        world.place(pod("p", "100m", {"a": "b"}, metadata={"ownerReferences": [reference]})).node == "small"
    )


def test_affinity_can_select_namespaces_by_label():
    world = World()
    world.nodes(node("a"), node("b"))
    world.pods(pod("db", labels={"app": "db"}, metadata={"namespace": "data"}, nodeName="b"))
    term = {"topologyKey": HOST, "labelSelector": {}, "namespaceSelector": {"matchLabels": {"tier": "data"}}}
    follower = pod("p", affinity={"podAffinity": {REQUIRED: [term]}})
    assert not world.feasible(follower)
    world.put(NAMESPACES, {"metadata": {"name": "data", "labels": {"tier": "data"}}})
    assert world.feasible(follower) == {"b"}


def test_added_affinity_binds_every_pod_of_the_profile():
    term = {"matchExpressions": [{"key": "pool", "operator": "Exists"}]}
    world = configured("NodeAffinity", addedAffinity={REQUIRED: {"nodeSelectorTerms": [term]}})
    world.nodes(node("in", {"pool": ""}), node("out"))
    assert world.feasible(pod("p")) == {"in"}


def test_pod_with_resource_claims_is_not_placed_without_them():
    world = World()
    world.nodes(node("a"))
    assert "spec.resourceClaims" in world.place(pod("p", resourceClaims=[{"name": "gpu"}])).summary()


def test_policy_defaults_to_five_predicates_and_the_mandatory_ones():
    assert [plugin.name for plugin in World(policy={}).profile.plugins["filter"]] == [
        *("NodeUnschedulable", "TaintToleration", "VolumeBinding"),
        *("PodFitsResources", "PodFitsPorts", "NoDiskConflict", "PodSelectorMatches", "PodFitsHost"),
    ]


def test_policy_checks_only_the_predicates_that_it_lists():
    def presence(name, label, present):
        return {"name": name, "argument": {"labelsPresence": {"labels": [label], "presence": present}}}

    world = World(
        policy={"predicates": [presence("CheckNodeLabelPresence", "z", True), presence("Own", "old", False)]}
    )
    world.nodes(node("good", {"z": "1"}), node("bare"), node("retiring", {"z": "1", "old": ""}))
    assert world.feasible(pod("too-big", "100")) == {"good"}


@pytest.mark.parametrize(("presence", "expected"), [(True, {"a": 100, "b": 0}), (False, {"a": 0, "b": 100})])
def test_policy_label_priority_is_all_or_nothing(presence, expected):
    argument = {"labelPreference": {"label": "fast", "presence": presence}}
    world = World(
        policy={"priorities": [{"name": "CalculateNodeLabelPriority", "weight": 2, "argument": argument}]}
    )
    world.nodes(node("a", {"fast": ""}), node("b"))
    assert world.scores(pod("p"), "CalculateNodeLabelPriority") == expected
    assert world.place(pod("p")).explain()["candidates"][0]["total"] == 200


def test_policy_keeps_a_service_in_one_region_and_spreads_it_over_racks():
    together = {"name": "CheckServiceAffinity", "argument": {"serviceAffinity": {"labels": ["region"]}}}
    apart = {"name": "Racks", "argument": {"serviceAntiAffinity": {"label": "rack"}}}
    world = World(policy={"predicates": [together], "priorities": [apart]})
    world.nodes(*(node(name, {"region": name[0], "rack": name}) for name in ("e1", "e2", "w1")))
    world.put(SERVICES, {"metadata": {"namespace": "ns", "name": "s"}, "spec": {"selector": {"app": "web"}}})
    web = {"app": "web"}
    assert world.feasible(pod("p", labels=web)) == {"e1", "e2", "w1"}
    world.pods(pod("first", labels=web, nodeName="e1"))
    assert world.scores(pod("p", labels=web), "Racks") == {"e1": 0, "e2": 100}
    assert world.feasible(pod("p", labels=web, nodeSelector={"region": "w"})) == {"w1"}
    assert world.feasible(pod("unrelated")) == {"e1", "e2", "w1"}


def test_policy_may_use_one_priority_twice():
    def prefer(label):
        return {"name": "Label", "argument": {"labelPreference": {"label": label, "presence": True}}}

    world = World(policy={"priorities": [prefer("x"), prefer("y")]})
    world.nodes(node("a", {"y": ""}))
    assert world.place(pod("p")).explain()["candidates"][0]["scores"] == {"Label": 0, "Label #2": 100}


@pytest.mark.parametrize(
    ("names", "reasons"),
    [
        ("a", "1 Insufficient cpu, 1 node(s) didn't satisfy plugin(s) [NodeAffinity]"),
        ("ab", "pod affinity terms conflict"),
    ],
)
def test_pod_that_names_its_node_hears_only_of_that_one(names, reasons):
    world = World()
    world.nodes(node("a"), node("b"))
    term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [name]} for name in names]}
    daemon = pod("p", "9", affinity={"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [term]}}})
    assert world.place(daemon).summary() == f"0/2 nodes are available: {reasons}."
