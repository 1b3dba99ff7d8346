"""`may_reach` and the kernel agree, on drawn pods and policies, for every pair, port and protocol."""

import asyncio
import itertools
from ipaddress import IPv4Network

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from tests.integration.policies.small_world import (
    ADDRESSES,
    NODES,
    OUTSIDE,
    PODS,
    PORTS,
    PROTOCOLS,
    World,
    sandbox_of,
)

from kubekit.apimachinery.objects import key_of
from kubekit.component_helpers.network_policy import Party, may_reach, party_of, read_policy
from kubeling.network_policy import rules
from kubeling.network_policy.parties import Directory, Members, StandIns
from kubeling.network_policy.table import Content, commands

ATTEMPTS = [
    (*pair, port, protocol)
    for pair in itertools.permutations(ADDRESSES, 2)
    for port in PORTS
    for protocol in PROTOCOLS
    if pair[0] in PODS or pair[1] in PODS
]
one_of = st.sampled_from


def optional(**fields):
    return st.fixed_dictionaries({}, optional=fields)


labels = optional(app=one_of("ab"), tier=one_of("ab"))
terms = st.fixed_dictionaries(
    {"key": one_of(["app", "tier"]), "operator": one_of(["In", "NotIn"]), "values": st.just(["a"])}
) | st.fixed_dictionaries({"key": one_of(["app", "tier"]), "operator": one_of(["Exists", "DoesNotExist"])})
selectors = optional(matchLabels=optional(app=one_of("ab")), matchExpressions=st.lists(terms, max_size=1))
blocks = one_of(
    [
        {"cidr": "0.0.0.0/0"},
        {"cidr": "0.0.0.0/0", "except": ["10.244.0.0/16", "10.244.1.0/24"]},
        {"cidr": "10.244.0.0/16", "except": ["10.244.2.2/31", "10.244.1.4/32"]},
        {"cidr": "010.244.1.77/24"},
        {"cidr": "192.168.0.2/32"},
        {"cidr": "172.16.0.0/12"},
        {"cidr": "::/0"},
    ]
)
peers = optional(podSelector=selectors, namespaceSelector=selectors).filter(bool) | st.fixed_dictionaries(
    {"ipBlock": blocks}
)
numbers = one_of(
    [{}, {"port": 80}, {"port": 90}, {"port": 81, "endPort": 90}, {"port": "web"}, {"port": "other"}]
)
ports = st.builds(lambda protocol, number: {"protocol": protocol, **number}, one_of(PROTOCOLS), numbers)


def rules_with(key):
    return st.lists(
        optional(**{key: st.lists(peers, max_size=3)}, ports=st.lists(ports, max_size=3)), max_size=2
    )


specs = st.fixed_dictionaries(
    {
        "podSelector": selectors,
        "policyTypes": one_of([["Ingress"], ["Egress"], ["Ingress", "Egress"]]),
        "ingress": rules_with("from"),
        "egress": rules_with("to"),
    }
)


@st.composite
def clusters(draw):
    namespaces = {name: {"metadata": {"name": name, "labels": draw(labels)}} for name in "xy"}
    pods = []
    for address, node in PODS.items():
        port = {"name": "web", "containerPort": draw(one_of(PORTS)), "protocol": draw(one_of(PROTOCOLS))}
        metadata = {"namespace": draw(one_of("xy")), "name": address, "uid": address, "labels": draw(labels)}
        spec = {"nodeName": node, "containers": [{"ports": [port]}]}
        pods.append({"metadata": metadata, "spec": spec, "status": {"podIP": address}})
    policies = [
        {"metadata": {"namespace": draw(one_of("xy")), "name": f"p{number}"}, "spec": spec}
        for number, spec in enumerate(draw(st.lists(specs, min_size=1, max_size=4)))
    ]
    return namespaces, pods, policies


class Node:
    """Keeps what it has written, so each case also tests the step from the one before."""

    def __init__(self, name, host):
        self.name, self.host, self.members, self.written = name, host, Members(), None

    async def write(self, namespaces, pods, policies):
        sandboxes = [sandbox_of(pod) for pod in pods if pod["spec"]["nodeName"] == self.name]
        parties = Directory(self.name, namespaces).by_address({key_of(pod): pod for pod in pods}, sandboxes)
        compiled = [rules.compile_policy(read_policy(each), StandIns()) for each in policies]
        members = self.members.update(parties, {group for each in compiled for group in each.groups.values()})
        sets = rules.sets_of(compiled, members, parties.values(), sandboxes)
        content = Content(rules.chains_of(compiled, IPv4Network("10.244.0.0/16")), sets)
        await self.host.run_on_network(
            "nft", "-f", "-", stdin="\n".join(commands(self.written, content)) + "\n"
        )
        self.written = content


@pytest.fixture(scope="module")
def world():
    world = World()
    try:
        asyncio.run(world.wire())
        yield world, [Node(name, world.hosts[address]) for name, address in NODES.items()]
    finally:
        asyncio.run(world.close())


@pytest.mark.parametrize(
    "cases", [20, pytest.param(400, marks=[pytest.mark.long, pytest.mark.timeout(1200)])]
)
def test_packets_go_where_the_pure_function_says(world, cases):
    network, nodes = world

    @settings(
        max_examples=cases,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(clusters())
    def check(cluster):
        namespaces, pods, policies = cluster
        for node in nodes:
            asyncio.run(node.write(*cluster))
        parties = {
            pod["status"]["podIP"]: party_of(pod, namespaces[pod["metadata"]["namespace"]]) for pod in pods
        }
        parties |= {address: Party(address, node=name) for name, address in NODES.items()}
        parties[OUTSIDE] = Party(OUTSIDE)
        expected = {
            it for it in ATTEMPTS if may_reach(parties[it[0]], parties[it[1]], *it[2:], policies).allowed
        }
        assert network.reached(ATTEMPTS, expected) == expected

    check()
