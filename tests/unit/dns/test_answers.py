"""A real server on the loopback, asked by a real client."""

import contextlib
import socket

import dns.asyncquery
import dns.flags
import dns.message
import dns.rcode
import pytest

from kubekit.api.resources import ENDPOINT_SLICES, SERVICES
from kubekit.apimachinery.objects import key_of
from kubekit.apimachinery.tasks import background
from kubekit.client.informer import Informer
from kubeling.dns.resolver import Resolver
from kubeling.dns.server import DnsServer
from kubeling.dns.zone import Zone

HTTP = [{"name": "http", "protocol": "TCP", "port": 80}]
SERVICE_SPECS = {
    "web": {"clusterIP": "10.96.0.5", "ports": HTTP},
    "db": {"clusterIP": "None", "ports": HTTP},
    "many": {"clusterIP": "None"},
    "empty": {"clusterIP": "None"},
    "inside": {"type": "ExternalName", "externalName": "web.ns.svc.cluster.local"},
    "outside": {"type": "ExternalName", "externalName": "web.ns.svc.elsewhere.test"},
    "loop": {"type": "ExternalName", "externalName": "loop.ns.svc.cluster.local"},
    "odd": {"type": "ExternalName", "externalName": "x" * 70},
}
ENDPOINTS = {
    "db": [
        {"addresses": ["10.244.0.1"], "hostname": "db-0"},
        {"addresses": ["10.244.0.2"]},
        {"addresses": ["10.244.0.3"], "hostname": "db-2", "conditions": {"ready": False}},
    ],
    "many": [{"addresses": [f"10.244.1.{number}"]} for number in range(200)],
}
NS = "ns.svc.cluster.local."


@contextlib.asynccontextmanager
async def serving(domain, upstreams=()):
    services, slices = Informer(None, SERVICES), Informer(None, ENDPOINT_SLICES)
    for name, spec in SERVICE_SPECS.items():
        metadata = {"namespace": "ns", "name": name, "labels": {"kubernetes.io/service-name": name}}
        part = {"metadata": metadata, "ports": [HTTP[0] | {"port": 8080}], "endpoints": ENDPOINTS.get(name)}
        services.observe(key_of(part), {"metadata": metadata, "spec": spec})
        slices.observe(key_of(part), part)
    server = DnsServer("127.0.0.1", 0)
    async with background(server.serve(Resolver(Zone(domain, services, slices), 5, upstreams).respond)):
        yield server.port


@contextlib.asynccontextmanager
async def cluster_dns():
    """Its first upstream fails every question that it is asked."""
    async with (
        serving("useless.test") as useless,
        serving("elsewhere.test") as upstream,
        serving("cluster.local", [("127.0.0.1", useless), ("127.0.0.1", upstream)]) as port,
    ):
        yield port


async def ask(name, kind, over=dns.asyncquery.udp):
    async with cluster_dns() as port:
        return await over(dns.message.make_query(name, kind), "127.0.0.1", 10, port)


def data(section):
    return sorted(str(record) for records in section for record in records)


@pytest.mark.parametrize("over", [dns.asyncquery.udp, dns.asyncquery.tcp])
@pytest.mark.parametrize(
    ("name", "kind", "answers"),
    [
        (f"web.{NS}", "A", ["10.96.0.5"]),
        (f"WeB.{NS.upper()}", "A", ["10.96.0.5"]),
        (f"_http._tcp.web.{NS}", "SRV", [f"0 100 80 web.{NS}"]),
        ("5.0.96.10.in-addr.arpa.", "PTR", [f"web.{NS}"]),
        (f"db.{NS}", "A", ["10.244.0.1", "10.244.0.2"]),
        (f"db-0.db.{NS}", "A", ["10.244.0.1"]),
        (f"10-244-0-2.db.{NS}", "A", ["10.244.0.2"]),
        (f"_http._tcp.db.{NS}", "SRV", [f"0 50 8080 10-244-0-2.db.{NS}", f"0 50 8080 db-0.db.{NS}"]),
        ("1.0.244.10.in-addr.arpa.", "PTR", [f"db-0.db.{NS}"]),
        (f"inside.{NS}", "A", ["10.96.0.5", f"web.{NS}"]),
        (f"inside.{NS}", "CNAME", [f"web.{NS}"]),
        (f"outside.{NS}", "A", ["10.96.0.5", "web.ns.svc.elsewhere.test."]),
        ("web.ns.svc.elsewhere.test.", "A", ["10.96.0.5"]),
        ("10-1-2-3.ns.pod.cluster.local.", "A", ["10.1.2.3"]),
        ("dns-version.cluster.local.", "TXT", ['"1.1.0"']),
    ],
)
async def test_records(name, kind, answers, over):
    response = await ask(name, kind, over)
    assert (response.rcode(), data(response.answer)) == (dns.rcode.NOERROR, answers)


@pytest.mark.parametrize(
    ("name", "code"),
    [
        *(
            (name, "NOERROR")
            for name in (f"web.{NS}", NS, f"_tcp.web.{NS}", "svc.cluster.local.", "cluster.local.")
        ),
        *(
            (f"{name}.{NS}", "NXDOMAIN")
            for name in ("none", "empty", "db-2.db", "_http._udp.web", "a.b.c.web")
        ),
        ("none.ns.svc.elsewhere.test.", "NXDOMAIN"),
    ],
)
async def test_a_no_tells_a_missing_name_from_a_missing_type(name, code):
    response = await ask(name, "AAAA")
    assert (response.rcode().name, response.answer, response.authority[0].rdtype.name) == (code, [], "SOA")


@pytest.mark.parametrize("name", [f"loop.{NS}", f"odd.{NS}", "nobody.knows.test."])
async def test_what_cannot_be_resolved_fails(name):
    assert (await ask(name, "A")).rcode() == dns.rcode.SERVFAIL


async def test_a_service_location_comes_with_its_address():
    assert data((await ask(f"_http._tcp.web.{NS}", "SRV")).additional) == ["10.96.0.5"]


@pytest.mark.parametrize("name", [f"many.{NS}", "many.ns.svc.elsewhere.test."])
async def test_a_large_answer_asks_for_tcp(name):
    assert (await ask(name, "A")).flags & dns.flags.TC
    assert len(data((await ask(name, "A", dns.asyncquery.tcp)).answer)) == 200


async def test_rubbish_does_not_stop_the_server():
    query = dns.message.make_query(f"web.{NS}", "A")
    async with cluster_dns() as port:
        with socket.socket(type=socket.SOCK_DGRAM) as client:
            for rubbish in b"", b"\0", query.to_wire()[:20], b"\xff" * 600:
                client.sendto(rubbish, ("127.0.0.1", port))
            assert data((await dns.asyncquery.udp(query, "127.0.0.1", 10, port)).answer) == ["10.96.0.5"]
            assert dns.message.from_wire(client.recv(512)).rcode() == dns.rcode.FORMERR
