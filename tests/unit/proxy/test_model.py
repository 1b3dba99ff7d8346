import pytest
from tests.unit.proxy.builders import addresses, endpoint, endpoint_slice, port, ports, service

from kubeling.proxy.conntrack import FlowCleaner
from kubeling.proxy.model import Endpoint, Via
from kubeling.proxy.table import PortTable

DRAINING = {"ready": False, "serving": True, "terminating": True}


def test_draining_endpoints_count_only_where_none_is_ready():
    found = port(
        endpoint("10.0.0.1", **DRAINING), endpoint("10.0.0.2", "there"), endpoint("10.0.0.3", ready=False)
    )
    assert addresses(found.endpoints) == ["10.0.0.2"]
    assert addresses(found.local_endpoints) == ["10.0.0.1"]
    assert addresses(found.serving) == ["10.0.0.1", "10.0.0.2"]
    assert found.ready_here == ()


def test_an_endpoint_in_two_slices_counts_once_and_as_ready():
    slices = endpoint_slice(endpoint("10.0.0.1")), endpoint_slice(endpoint("10.0.0.1", **DRAINING))
    for order in slices, slices[::-1]:
        assert ports(service(), *order)[0].ready_here == ("10.0.0.1",)


@pytest.mark.parametrize(
    ("zones", "chosen"),
    [(["east", "west"], ["10.0.0.0"]), (["east", None], ["10.0.0.0", "10.0.0.1"]), (["west"], ["10.0.0.0"])],
)
def test_hints_count_only_if_complete_and_for_us(zones, chosen):
    members = [
        endpoint(f"10.0.0.{n}", hints=zone and {"forZones": [{"name": zone}]}) for n, zone in enumerate(zones)
    ]
    assert addresses(port(*members).endpoints) == chosen


def test_only_addresses_and_valid_names_get_through():
    ingress = [{"ip": "10.1.0.1"}, {"ip": "10.1.0.2", "ipMode": "Proxy"}, {"hostname": "lb.example"}]
    found = port(
        endpoint("10.0.0.1 -j ACCEPT"),
        endpoint("fd00::1"),
        type="LoadBalancer",
        externalIPs=["10.2.0.1\nflush ruleset", "fd00::2"],
        loadBalancerSourceRanges=[" 10.3.0.7/24 ", "fd00::/8"],
        status={"loadBalancer": {"ingress": ingress}},
    )
    assert (found.endpoints, found.source_ranges) == ((), ("10.3.0.0/24",))
    assert addresses(found.frontends) == ["10.96.0.5", "10.1.0.1"]
    with pytest.raises(ValueError, match="invalid name"):
        port(name='web" -j DROP')
    assert ports(service(cluster_ip="None")) == []


def test_a_contested_address_has_one_owner_and_passes_on():
    table = PortTable()
    for number, name in enumerate("cba"):
        table.set_service(name, [port(name=name, cluster_ip=f"10.96.0.{number}", externalIPs=["10.2.0.1"])])
        table.take_changes()

    def owners():
        return [name for name, it in table.ports.items() if Via.EXTERNAL_IP in (f.via for f in it.frontends)]

    assert owners() == ["ns/a"]
    table.set_service("a", [])
    assert table.take_changes().keys() == {"ns/a", "ns/b"}
    assert owners() == ["ns/b"]


def test_only_flows_to_our_addresses_and_wrong_endpoints_are_stale():
    udp = {"port": 53, "protocol": "UDP"}
    [dns] = ports(
        service(ports=[udp | {"nodePort": 30053}]), endpoint_slice(endpoint("10.0.0.1"), ports=[udp])
    )
    cleaner = FlowCleaner({dns.name: dns}, lambda it, source: source in it.serving)
    assert cleaner.note({dns.name: dns})
    flows = {
        ("10.96.0.5", 53, "10.0.0.1", 53): False,
        ("10.96.0.5", 53, "10.0.0.2", 53): True,
        ("10.96.0.5", 53, "10.96.0.5", 53): True,
        ("127.0.0.1", 30053, "10.0.0.2", 53): True,
        ("192.0.2.9", 30053, "192.0.2.9", 30053): False,
        ("10.96.0.6", 53, "10.0.0.2", 53): False,
    }
    line = "udp 17 29 src=10.9.0.1 dst={} sport=999 dport={} [UNREPLIED] src={} dst=10.9.0.1 sport={} dport=999\n"
    listing = "".join(line.format(*flow) for flow in flows)
    stale = cleaner.stale_flows(listing, {Endpoint("10.96.0.5", 53), Endpoint("", 30053)})
    assert {(*target, *source) for target, source in stale} == {flow for flow, bad in flows.items() if bad}
