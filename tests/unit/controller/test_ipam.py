from ipaddress import ip_network

import pytest
from tests.unit.controller.world import running

from kubekit.api.resources import EVENTS, NODES
from kubekit.apimachinery.virtual_time import advance
from kubeling.controller.nodes.ipam import free_range
from kubeling.controller.options import NodeIpamOptions


@pytest.mark.parametrize(
    ("taken", "after", "expected"),
    [
        ([], None, "10.0.0.0/24"),
        (["10.0.0.128/25", "10.0.1.0/24"], None, "10.0.2.0/24"),
        (["10.0.0.0/23", "fd00::/64"], None, "10.0.2.0/24"),
        ([], "10.0.1.0/24", "10.0.2.0/24"),
        (["10.0.3.0/24"], "10.0.2.0/24", "10.0.0.0/24"),
        (["10.0.0.0/8"], None, "None"),
    ],
)
def test_a_free_range_overlaps_nothing_of_any_size(taken, after, expected):
    found = free_range(ip_network("10.0.0.0/22"), 24, map(ip_network, taken), after and ip_network(after))
    assert str(found) == expected


@pytest.mark.virtual_time
async def test_a_node_waits_with_an_event_until_a_range_is_given_back():
    flags = "--allocate-node-cidrs", "--cluster-cidr=10.0.0.0/24", "--node-cidr-mask-size=25"
    async with running("nodeipam", *flags) as api:
        for name in "abc":
            await api.create(NODES, {"metadata": {"name": name}, "spec": {}})
        await advance(1)
        assert [(e["involvedObject"]["name"], e["reason"]) for e in api.all(EVENTS)] == [
            ("c", "CIDRNotAvailable")
        ]
        await api.delete(NODES, "", "a")
        await advance(1)
        assert [node["spec"]["podCIDR"] for node in api.all(NODES)] == ["10.0.0.128/25", "10.0.0.0/25"]


@pytest.mark.virtual_time
async def test_ranges_that_nodes_came_with_are_passed_over_whatever_their_size():
    async with running("nodeipam", "--allocate-node-cidrs", "--cluster-cidr=10.0.0.0/21") as api:
        for name, own in (
            ("a", "10.0.0.0/23"),
            ("b", "10.0.2.0/24"),
            ("c", "10.0.3.64/26"),
            ("d", "10.0.5.0/24"),
        ):
            await api.create(NODES, {"metadata": {"name": name}, "spec": {"podCIDR": own}})
        for name in "wxyz":
            await api.create(NODES, {"metadata": {"name": name}, "spec": {}})
        await advance(1)
        given = [node["spec"].get("podCIDR") for node in api.all(NODES)[4:]]
        assert given == ["10.0.4.0/24", "10.0.6.0/24", "10.0.7.0/24", None]


@pytest.mark.parametrize(("ranges", "problem"), [([], "is required"), (["10.0.0.0/25"], "between 25 and 32")])
def test_ranges_that_cannot_work_are_refused(ranges, problem):
    [complaint] = NodeIpamOptions(allocate_node_cidrs=True, cluster_cidr=ranges).problems()
    assert problem in complaint
