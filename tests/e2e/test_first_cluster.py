"""The first path through all five programs: a Deployment on two nodes, answering through a Service."""

import ipaddress
from pathlib import Path

from tests.manifests import pod

HELLO = Path(__file__).parents[2] / "examples/hello.yaml"


def ready_pods(ns, count, without=()):
    def settled(pods):
        names = {p["metadata"]["name"] for p in pods}
        return (
            len(pods) == count
            and not names & set(without)
            and all(p["status"]["containerStatuses"][0]["ready"] for p in pods)
        )

    return {p["metadata"]["name"]: p for p in ns.wait_all("pods", settled, labels="app=hello")}


def test_the_example_answers_from_both_nodes_and_follows_its_deployment(cluster, ns):
    ns.kubectl("apply", "-f", str(HELLO))
    first = ready_pods(ns, 2)
    ranges = {
        n["metadata"]["name"]: ipaddress.ip_network(n["spec"]["podCIDR"]) for n in cluster.list("nodes")
    }
    assert {p["spec"]["nodeName"] for p in first.values()} == {"node1", "node2"}
    assert all(
        ipaddress.ip_address(p["status"]["podIP"]) in ranges[p["spec"]["nodeName"]] for p in first.values()
    )

    address = ns.get("service", "hello")["spec"]["clusterIP"]
    ns.create(pod("client", f"while sleep 0.1; do timeout 2 wget -qO- http://{address}/; done"))
    answers = [f"Hello from {name} on {p['spec']['nodeName']}" for name, p in first.items()]
    ns.wait_for_log("client", lambda log: all(answer in log for answer in answers))

    deleted, kept = first
    ns.kubectl("delete", "pod", deleted)
    assert kept in ready_pods(ns, 2, without=[deleted])

    ns.kubectl("scale", "deployment/hello", "--replicas=3")
    old = ready_pods(ns, 3)
    ns.kubectl("set", "env", "deployment/hello", "VERSION=2")
    new = ready_pods(ns, 3, without=old)
    ns.wait_for_log("client", lambda log: all(name in log for name in new))

    ns.kubectl("delete", "deployment", "hello")
    assert ns.wait_all("pods", lambda pods: not pods, labels="app=hello") == []


def test_every_program_carries_on_after_the_api_server_restarts(cluster, ns):
    before = {p["name"]: p["pid"] for p in cluster.status()["processes"]}
    cluster.restart("kube-apiserver")
    ns.kubectl("apply", "-f", str(HELLO))
    ready_pods(ns, 2)
    address = ns.get("service", "hello")["spec"]["clusterIP"]
    ns.create(pod("client", f"while sleep 0.1; do timeout 2 wget -qO- http://{address}/; done"))
    ns.wait_for_log("client", "Hello from")
    after = {p["name"]: p["pid"] for p in cluster.status()["processes"]}
    assert [name for name in before if before[name] != after[name]] == ["kube-apiserver"]
