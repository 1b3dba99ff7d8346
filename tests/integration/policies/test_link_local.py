"""A pod cannot get around its egress policy by the IPv6 address that every link has."""

import asyncio
import socket
from ipaddress import IPv4Network

import pytest

from kubeling.lab.hosts.entrance import inside
from kubeling.lab.hosts.namespaces import NamespaceHost
from kubeling.network_policy import link_local, rules, table


@pytest.fixture
async def node_and_pod():
    hosts = NamespaceHost("node", {}), NamespaceHost("pod", {})
    node, pod = hosts
    try:
        await node.ip(f"link add veth1 up type veth peer name eth0 netns {pod.pid}")
        # The kernel's own addresses could be used only after a second or two.
        await node.ip("address add fe80::1/64 dev veth1 nodad")
        await pod.ip("link set eth0 up", "address add fe80::2/64 dev eth0 nodad")
        yield hosts
    finally:
        for host in hosts:
            host.cut_power()
            await host.wait_until_gone()


async def test_a_pod_reaches_its_node_by_ipv6_only_while_there_are_no_policies(node_and_pod, monkeypatch):
    node, pod = node_and_pod
    monkeypatch.setattr(table, "run_command", node.run_on_network)
    monkeypatch.setattr(link_local, "run_command", node.run_on_network)
    with inside(node.pid, "net"):
        server = socket.socket(socket.AF_INET6, socket.SOCK_DGRAM)
    with inside(pod.pid, "net"):
        client = socket.socket(socket.AF_INET6, socket.SOCK_DGRAM)
        destination = "fe80::1", 9000, 0, socket.if_nametoindex("eth0")

    async def first_to_arrive(text):
        client.sendto(text, destination)
        return await asyncio.to_thread(server.recv, 100)

    with server, client:
        server.bind(("::", 9000))
        server.settimeout(30)
        assert await first_to_arrive(b"before") == b"before"
        chains = rules.chains_of([], IPv4Network("10.244.0.0/16"))
        sets = rules.sets_of([], lambda _: frozenset(), [], [])
        await table.KernelTable().write(table.Content(chains, sets))
        client.sendto(b"meanwhile", destination)
        await table.KernelTable().write(table.Content())
        assert await first_to_arrive(b"after") == b"after"
