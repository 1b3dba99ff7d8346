"""The referee is shown writes that break a promise, and others that only seem to."""

import asyncio

import orjson
import pytest

from kubeling.testing.simulation import world as worlds
from kubeling.testing.simulation.machines import Machine
from kubeling.testing.simulation.processes import Process, Program
from kubeling.testing.simulation.promises import Referee
from kubeling.testing.simulation.traps import Message, serving
from kubeling.testing.simulation.world import World

NODE = ("nodes", "n", {"spec": {}, "status": {"allocatable": {"cpu": "1"}}})
QUOTA = (
    "resourcequotas",
    "q",
    {"spec": {"hard": {"pods": "1"}}, "status": {"hard": {"pods": "1"}, "used": {}}},
)
OWNER = ("replicasets", "owner", {})


def pod(name, phase="Running", owner=None, uid=None, **spec):
    metadata = {"uid": uid or name}
    if owner:
        metadata["ownerReferences"] = [{"kind": owner, "uid": "owner", "controller": True}]
    containers = [{"resources": {"requests": {"cpu": "1"}}}]
    return (
        "pods",
        name,
        {"metadata": metadata, "spec": {"containers": containers, **spec}, "status": {"phase": phase}},
    )


def claim(name, volume):
    return "persistentvolumeclaims", name, {"spec": {"volumeName": volume}}


def job(**status):
    return "jobs", "owner", {"spec": {"completions": 2}, "status": status}


def broken_by(writes, starts=(), agent="", is_alive=True, request_took=0):
    async def main():
        world = World(seed=1)
        referee = Referee(world)
        sender = Process(Program("writer", None, 0), 0)
        sender.alive = is_alive
        serving.set(Message(sender, agent, "PUT", "/"))
        await asyncio.sleep(request_took)
        revisions = {}
        for resource, name, content in writes:
            namespace = {} if resource == "nodes" else {"namespace": "a"}
            key = "/".join(["/registry/core", resource, *namespace.values(), name]).encode()
            value = None
            if content is not None:
                metadata = {"name": name, "uid": name, **namespace, **content.get("metadata", {})}
                value = b"{}\n" + orjson.dumps({"apiVersion": "v1", **content, "metadata": metadata})
            revisions[key] = (await world.ledger.store.swap(key, revisions.get(key, 0), value)).revision
        for number, (node, name, uid) in enumerate(starts):
            machine = world.machines.setdefault(node, Machine(node, world.directions, None))
            machine._running[number] = f"a/{name}", uid
            world.on_pod_start(machine, f"a/{name}", uid)
        return [each.promise for each in referee.broken]

    return worlds.run(main(), seed=1)


BINDINGS = [NODE, pod("p"), pod("q"), pod("p", nodeName="n"), pod("q", nodeName="n")]
COLLECTED = [OWNER, pod("p", owner="ReplicaSet"), ("pods", "p", None)]
COLLECTOR = "kube-controller-manager/generic-garbage-collector"
STATEFUL = [pod("db", owner="StatefulSet", uid="new")]


@pytest.mark.parametrize(
    ("promise", "case"),
    [
        ("nothing_is_given_twice", {"writes": [claim("x", "disk"), claim("y", "disk")]}),
        (None, {"writes": [claim("x", "disk"), claim("y", "other")]}),
        ("no_node_is_overcommitted", {"writes": BINDINGS}),
        (None, {"writes": BINDINGS, "is_alive": False}),
        (None, {"writes": [*BINDINGS[:4], pod("p", "Succeeded", nodeName="n"), BINDINGS[4]]}),
        ("no_node_is_overcommitted", {"writes": BINDINGS[:3], "starts": [("n", "p", "p"), ("n", "q", "q")]}),
        ("no_quota_is_exceeded", {"writes": [QUOTA, pod("p"), pod("q")]}),
        (None, {"writes": [QUOTA, pod("p"), pod("q")], "request_took": 1}),
        (
            "no_stateful_pod_runs_twice",
            {"writes": STATEFUL, "starts": [("m", "db", "old"), ("n", "db", "new")]},
        ),
        (None, {"writes": STATEFUL, "starts": [("n", "db", "new")]}),
        ("jobs_count_exactly", {"writes": [pod("p", "Succeeded", "Job"), job(succeeded=2)]}),
        ("jobs_count_exactly", {"writes": [pod("p", "Succeeded", "Job"), job(succeeded=1, failed=1)]}),
        (None, {"writes": [pod("p", "Succeeded", "Job"), job(succeeded=1)]}),
        ("nothing_live_is_collected", {"writes": COLLECTED, "agent": COLLECTOR}),
        (None, {"writes": COLLECTED[1:], "agent": COLLECTOR}),
    ],
)
def test_the_referee_names_the_promise_that_is_broken(promise, case):
    assert broken_by(**case) == ([promise] if promise else [])
