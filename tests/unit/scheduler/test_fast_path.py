"""Whatever happens to the cluster, the arrays give the answers of the plain rules."""

from unittest import mock

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from tests.unit.scheduler.plain_rules import PlainRules, name_of
from tests.unit.scheduler.world import HOST, World, node, pod

from kubekit.api.resources import NODES, PODS
from kubekit.apimachinery.objects import key_of
from kubeling.scheduler import arrays, cache
from kubeling.scheduler.pod_info import PREFERRED, REQUIRED

NODE_NAMES = "abcdef"


def seldom(random, **fields):
    return {key: value for key, value in fields.items() if random.random() < 0.25}


def random_node(random):
    pick = random.choice
    labels = {"zone": pick("123")} if random.random() < 0.8 else {}
    taint = {"key": pick("xy"), "effect": pick(["NoSchedule", "PreferNoSchedule"])}
    spec = seldom(random, taints=[taint], unschedulable=pick([True, False]))
    return node(pick(NODE_NAMES), labels, spec, cpu=pick("248"), memory=pick(["2Gi", "4Gi"]), pods=pick("39"))


def random_pod(random, name):
    pick = random.choice

    def rule():
        selector = {
            "matchExpressions": [{"key": "app", "operator": pick(["In", "NotIn"]), "values": [pick("pq")]}]
        }
        return {"topologyKey": pick(["zone", HOST]), "labelSelector": selector}

    def node_term():
        operator = pick(["In", "NotIn", "Gt", "Lt", "Exists", "DoesNotExist"])
        term = {"matchExpressions": [{"key": "zone", "operator": operator, "values": [pick("123")]}]}
        return term | seldom(
            random, matchFields=[{"key": "metadata.name", "operator": "NotIn", "values": ["a"]}]
        )

    def pod_rules():
        return seldom(
            random, **{REQUIRED: [rule()], PREFERRED: [{"weight": pick([1, 50]), "podAffinityTerm": rule()}]}
        )

    node_rules = {
        REQUIRED: {"nodeSelectorTerms": [node_term(), node_term()]},
        PREFERRED: [{"weight": weight, "preference": node_term()} for weight in (10, 70)],
    }
    action = pick(["DoNotSchedule", "ScheduleAnyway"])
    spread = rule() | {"maxSkew": pick([1, 2]), "minDomains": pick([1, 3]), "whenUnsatisfiable": action}
    requests = pick([{}, {"cpu": "500m"}, {"cpu": "1", "memory": "1Gi"}, {"cpu": "3", "memory": "512Mi"}])
    port = {"hostPort": pick([80, 81]), "hostIP": pick(["0.0.0.0", "10.0.0.1", "10.0.0.2"])}
    return pod(
        name,
        labels={"app": pick("pq")},
        metadata={"namespace": pick(["ns", "ns", "other"])},
        main={"resources": {"requests": requests}, **seldom(random, ports=[port])},
        affinity={
            "nodeAffinity": seldom(random, **node_rules),
            "podAffinity": pod_rules(),
            "podAntiAffinity": pod_rules(),
        },
        **seldom(random, nodeSelector={"zone": "1"}, tolerations=[{"key": "x", "operator": "Exists"}]),
        **pick([{}, {"topologySpreadConstraints": [spread]}]),
    )


def change_something(world, random, step):
    action = random.choice(["node", "node", "pod", "pod", "relabel", "remove"])
    resource = random.choice([NODES, PODS])
    if action == "node":
        world.nodes(random_node(random))
    elif action == "pod":
        placed = random_pod(random, f"pod{step}")
        placed["spec"]["nodeName"] = random.choice(NODE_NAMES)
        world.pods(placed)
    elif action == "remove" and world.objects[resource]:
        world.remove(resource, random.choice(list(world.objects[resource])))
    elif world.objects[PODS]:
        old = random.choice(list(world.objects[PODS].values()))
        news = {
            "labels": {"app": random.choice("pq")},
            **seldom(random, deletionTimestamp="2030-01-01T00:00:00Z"),
        }
        world.pods(old | {"metadata": old["metadata"] | news})


def check(world, candidate):
    plain = PlainRules(world.objects[NODES].values(), world.objects[PODS].values())
    fast = world.place(candidate).explain()
    refusing = {name_of(n): plain.refusing_plugin(candidate, n) for n in plain.nodes}
    assert {r["node"]: r["plugin"] for r in fast["refused"]} == {n: p for n, p in refusing.items() if p}
    feasible = [n for n in plain.nodes if not refusing[key_of(n)]]
    assert bool(fast["node"]) == bool(feasible)
    if feasible:
        for plugin, expected in plain.scores(candidate, feasible).items():
            if plugin in fast["weights"]:
                assert {c["node"]: c["scores"][plugin] for c in fast["candidates"]} == expected, plugin
            else:
                assert len(set(expected.values())) == 1, f"{plugin} should have had an opinion"
        totals = {c["node"]: c["total"] for c in fast["candidates"]}
        assert totals[fast["node"]] == max(totals.values())


@pytest.mark.no_cover
@settings(max_examples=150, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(st.randoms(use_true_random=True), st.sampled_from([2, 4096]), st.sampled_from([4, 1024]))
def test_arrays_agree_with_the_plain_rules(random, journal_length, most_arrays):
    with (
        mock.patch.object(cache, "_JOURNAL_LENGTH", journal_length),
        mock.patch.object(arrays, "_MOST_ARRAYS", most_arrays),
    ):
        world = World()
        # The same few pods come again and again, so that kept answers are put to the test.
        candidates = [random_pod(random, "new") for _ in range(4)]
        for step in range(40):
            change_something(world, random, step)
            check(world, random.choice(candidates))
