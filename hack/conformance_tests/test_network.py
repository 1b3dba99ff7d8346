"""Pods reaching each other, Services, DNS and the API server's proxy."""

from ipaddress import ip_address

import pytest

from conformance_tests.manifests import (
    IDLE,
    NODES_PYTHON,
    manifest,
    mounted,
    pod,
    pod_spec,
    service,
    serving,
    workload,
)
from conformance_tests.space import eventually, names_of

covers = pytest.mark.covers
WEB = {"app": "web"}
SLICES = "discovery.k8s.io/v1/EndpointSlice"
OF_WEB = "kubernetes.io/service-name=web"
# Busybox has no tools for UDP.
BORROWED = mounted(**NODES_PYTHON)
UDP = "import socket; s = socket.socket(type=socket.SOCK_DGRAM)"
UDP_SERVER = f"""/usr/bin/python3 -c '{UDP}; s.bind(("", 8080))
while True: s.sendto(socket.gethostname().encode(), s.recvfrom(9)[1])' &
"""


def fetch(ns, address, client="client"):
    return ns.shell(client, f"timeout 5 wget -qO- http://{address}")


def ask_by_udp(ns, host, port, client="client"):
    script = f'{UDP}; s.settimeout(3); s.sendto(b"?", ("{host}", {port})); print(s.recv(99).decode())'
    return ns.shell(client, f"/usr/bin/python3 -c '{script}'")


def answerers(ns, address, count=16):
    return set(
        ns.shell(
            "client", f"for i in $(seq {count}); do timeout 5 wget -qO- http://{address} || echo none; done"
        ).split()
    )


def resolved(ns, name, record="a"):
    answer = ns.shell("client", f"nslookup -type={record} {name} | tail -n +3")
    print(answer)  # which a failure shows
    return answer


def node_address(ns):
    return next(
        each["address"] for each in ns.workers()[0]["status"]["addresses"] if each["type"] == "InternalIP"
    )


def two_backends(ns):
    ns.create(workload("Deployment", spec=pod_spec(serving(8080)), replicas=2))
    ns.start("client")
    return set(names_of(ns.live_pods(2)))


def listed(slices):
    """The ports of each pod in them."""
    ports = {}
    for each in slices:
        for endpoint in each.get("endpoints") or ():
            if endpoint["conditions"]["ready"]:
                ports.setdefault(endpoint["targetRef"]["name"], set()).update(
                    port["port"] for port in each["ports"]
                )
    return ports


@pytest.mark.parametrize(
    "from_node",
    [
        pytest.param(
            False, id="pod", marks=covers("intra-pod communication: http", "intra-pod communication: udp")
        ),
        pytest.param(
            True, id="node", marks=covers("node-pod communication: http", "node-pod communication: udp")
        ),
    ],
)
def test_a_pod_on_any_node_can_be_reached(ns, from_node):
    ns.create(workload("DaemonSet", spec=pod_spec(UDP_SERVER + serving(8080), **BORROWED)))
    ns.start("client", hostNetwork=from_node, **BORROWED)
    for each in ns.live_pods(len(ns.workers())):
        address = each["status"]["podIP"]
        eventually(
            lambda: fetch(ns, f"{address}:8080") == ask_by_udp(ns, address, 8080) == each["metadata"]["name"]
        )


@covers(
    "validates that there is no conflict between pods with same hostPort but different hostIP and protocol"
)
def test_one_host_port_for_three_pods(ns):
    node = {"nodeSelector": {"kubernetes.io/hostname": ns.workers()[0]["metadata"]["name"]}}
    address = node_address(ns)
    for name, host, protocol in ("a", "127.0.0.1", "TCP"), ("b", address, "TCP"), ("c", address, "UDP"):
        port = {"containerPort": 8080, "hostPort": 54323, "hostIP": host, "protocol": protocol}
        main = BORROWED["main"] | {"ports": [port]}
        ns.start(name, UDP_SERVER + serving(8080), main, volumes=BORROWED["volumes"], **node)
    ns.start("client", hostNetwork=True, **BORROWED, **node)
    eventually(
        lambda: (
            [fetch(ns, "127.0.0.1:54323"), fetch(ns, f"{address}:54323"), ask_by_udp(ns, address, 54323)]
            == list("abc")
        )
    )


@covers(
    "should provide secure master service", "should have Endpoints and EndpointSlices pointing to API Server"
)
def test_the_api_server_has_a_service(ns):
    default = ns.within("default")
    assert [
        (port["name"], port["port"]) for port in default.get("services", "kubernetes")["spec"]["ports"]
    ] == [("https", 443)]
    addresses = [each["ip"] for each in default.get("endpoints", "kubernetes")["subsets"][0]["addresses"]]
    assert [each["addresses"][0] for each in default.get(SLICES, "kubernetes")["endpoints"]] == addresses


@covers(
    "should create and delete Endpoints and EndpointSlices for a Service with a selector specified",
    "should create Endpoints and EndpointSlices for Pods matching a Service",
    "should serve a basic endpoint from pods",
    "should serve multiport endpoints from pods",
)
def test_endpoints_follow_the_pods(ns):
    ports = [
        {"name": name, "port": number, "targetPort": name} for name, number in (("one", 80), ("two", 81))
    ]
    address = ns.create(service(ports=ports))["spec"]["clusterIP"]
    ns.wait("endpoints", "web")
    ns.wait_all(SLICES, bool, labels=OF_WEB)
    ns.create(pod("a", serving(8080), {"ports": [{"name": "one", "containerPort": 8080}]}, WEB))
    ns.create(pod("b", serving(8081), {"ports": [{"name": "two", "containerPort": 8081}]}, WEB))
    ns.start("client")
    ns.wait_all(SLICES, lambda found: listed(found) == {"a": {8080}, "b": {8081}}, labels=OF_WEB)
    ns.wait(
        "endpoints",
        "web",
        lambda obj: sorted(each["ports"][0]["port"] for each in obj["subsets"]) == [8080, 8081],
    )
    eventually(lambda: (fetch(ns, address), fetch(ns, f"{address}:81")) == ("a", "b"))
    ns.delete("pods", "a")
    ns.wait_all(SLICES, lambda found: listed(found) == {"b": {8081}}, labels=OF_WEB)
    ns.delete("services", "web")
    ns.wait_gone("endpoints", "web")
    ns.wait_all(SLICES, lambda found: not found, labels=OF_WEB)


@covers("Service endpoints latency should not be very high")
def test_each_of_many_services_soon_has_its_endpoints(ns, kubeling_objects):
    address = ns.start("p", labels=WEB)["status"]["podIP"]
    for number in range(200):
        name = f"web-{number}"
        ns.create(service(name, selector=WEB))
        # The list asks this of half of them, and allows the rest 50 s.
        kubeling_objects.wait(
            "endpoints", name, lambda obj: obj["subsets"][0]["addresses"][0]["ip"] == address, timeout=20
        )


@covers(
    "should support a Service with multiple endpoint IPs specified in multiple EndpointSlices",
    "should support a Service with multiple ports specified in multiple EndpointSlices",
)
def test_slices_that_are_written_by_hand_add_up(ns):
    address = ns.create(
        service(selector=None, ports=[{"name": "one", "port": 80}, {"name": "two", "port": 81}])
    )["spec"]["clusterIP"]
    pods = {name: ns.start(name, serving(8080, 8081))["status"]["podIP"] for name in ("a", "client")}
    for name, port, number in ("a", "one", 8080), ("client", "one", 8080), ("a", "two", 8081):
        fields = {
            "addressType": "IPv4",
            "endpoints": [{"addresses": [pods[name]]}],
            "ports": [{"name": port, "port": number}],
        }
        ns.create(manifest(SLICES, f"{name}-{port}", {"kubernetes.io/service-name": "web"}, **fields))
    eventually(lambda: answerers(ns, address) == {"a", "client"} and answerers(ns, f"{address}:81") == {"a"})


@covers("should mirror a custom Endpoints resource through create update and delete")
def test_endpoints_that_are_written_by_hand_are_mirrored(ns):
    ns.create(service(selector=None))
    for address in "192.0.2.1", "192.0.2.2":
        ns.apply(
            manifest("Endpoints", "web", subsets=[{"addresses": [{"ip": address}], "ports": [{"port": 80}]}])
        )
        ns.wait_all(
            SLICES, lambda found: [each["endpoints"][0]["addresses"] for each in found] == [[address]]
        )
    ns.delete("endpoints", "web")
    ns.wait_all(SLICES, lambda found: not found)


@covers("should serve endpoints on same port and different protocols")
def test_one_port_for_tcp_and_udp(ns):
    tcp, udp = (
        {"name": name.lower(), "port": 80, "targetPort": 8080, "protocol": name} for name in ("TCP", "UDP")
    )
    address = ns.create(service(ports=[tcp, udp]))["spec"]["clusterIP"]
    ns.create(pod("a", UDP_SERVER + serving(8080), labels=WEB, **BORROWED))
    ns.start("client", **BORROWED)
    for ports, answers in ([tcp, udp], ("a", "a")), ([tcp], ("a", "")), ([udp], ("", "a")):
        ns.patch("services", "web", {"spec": {"ports": ports}})
        eventually(lambda: (fetch(ns, address), ask_by_udp(ns, address, 80)) == answers)


@pytest.mark.parametrize(
    "service_type",
    [
        pytest.param(
            "ClusterIP",
            marks=covers(
                "should have session affinity work for service with type clusterIP",
                "should be able to switch session affinity for service with type clusterIP",
            ),
        ),
        pytest.param(
            "NodePort",
            marks=covers(
                "should be able to create a functioning NodePort service",
                "should have session affinity work for NodePort service",
                "should be able to switch session affinity for NodePort service",
            ),
        ),
    ],
)
def test_affinity_keeps_a_client_with_one_pod(ns, service_type):
    spec = ns.create(service(type=service_type))["spec"]
    address = (
        spec["clusterIP"]
        if service_type == "ClusterIP"
        else f"{node_address(ns)}:{spec['ports'][0]['nodePort']}"
    )
    backends = two_backends(ns)
    for affinity, count in ("None", 2), ("ClientIP", 1), ("None", 2):
        ns.patch("services", "web", {"spec": {"sessionAffinity": affinity}})
        eventually(lambda: len(seen := answerers(ns, address, 24)) == count and seen <= backends)


@pytest.mark.parametrize(
    "service_type",
    [
        pytest.param(
            name,
            marks=covers(f"the type from {name} to ExternalName", f"the type from ExternalName to {name}"),
        )
        for name in ("ClusterIP", "NodePort")
    ],
)
def test_a_service_changes_to_an_alias_and_back(ns, service_type):
    ns.create(service(type=service_type))
    ns.create(service("other"))
    ns.create(pod("mine", serving(8080), labels=WEB))
    ns.start("client", serving(8080), labels={"app": "other"})
    alias = {"type": "ExternalName", "externalName": f"other.{ns.namespace}.svc.cluster.local"}
    spec = ns.patch("services", "web", {"spec": alias})["spec"]
    assert "clusterIP" not in spec and "nodePort" not in spec["ports"][0]
    eventually(lambda: fetch(ns, "web") == "client")
    spec = ns.patch("services", "web", {"spec": {"type": service_type, "externalName": None}})["spec"]
    eventually(lambda: fetch(ns, "web") == "mine")
    if service_type == "NodePort":
        eventually(lambda: fetch(ns, f"{node_address(ns)}:{spec['ports'][0]['nodePort']}") == "mine")


@covers(
    "should provide DNS for the cluster",
    "should provide DNS for services",
    "should resolve DNS of partial qualified names for services",
    "should provide DNS for pods for Hostname",
    "should provide DNS for pods for Subdomain",
    "should provide /etc/hosts entries for the cluster",
    "should provide DNS for ExternalName services",
)
def test_names(ns):
    domain = f"{ns.namespace}.svc.cluster.local"
    address = ns.create(service())["spec"]["clusterIP"]
    ns.create(service("headless", selector=WEB, clusterIP="None"))
    ns.create(manifest("Service", "alias", spec={"type": "ExternalName", "externalName": f"web.{domain}"}))
    own = ns.start("client", serving(8080), labels=WEB, hostname="me", subdomain="headless")["status"][
        "podIP"
    ]
    expected = [
        (
            "kubernetes.default.svc.cluster.local",
            "a",
            ns.within("default").get("services", "kubernetes")["spec"]["clusterIP"],
        ),
        (f"web.{domain}", "a", address),
        (f"headless.{domain}", "a", own),
        (f"me.headless.{domain}", "a", own),
        (f"{own.replace('.', '-')}.{ns.namespace}.pod.cluster.local", "a", own),
        (f"_http._tcp.web.{domain}", "srv", f"80 web.{domain}"),
        (ip_address(address).reverse_pointer, "ptr", f"web.{domain}"),
        (f"alias.{domain}", "cname", f"web.{domain}"),
    ]
    for name, record, answer in expected:
        eventually(lambda: answer in resolved(ns, name, record))
    for name in "web", f"web.{ns.namespace}", f"web.{ns.namespace}.svc":
        eventually(lambda: fetch(ns, name) == "me")
    # With this option, the C library asks over TCP.
    over_tcp = {"options": [{"name": "use-vc"}]}
    look_up = """/usr/bin/python3 -c 'import socket; print(socket.gethostbyname("web"))'"""
    assert ns.output(look_up, dnsConfig=over_tcp, **BORROWED) == [address]
    assert [own, f"me.headless.{domain}", "me"] in [
        line.split() for line in ns.shell("client", "cat /etc/hosts").splitlines()
    ]
    ns.patch("services", "alias", {"spec": {"externalName": f"headless.{domain}"}})
    eventually(lambda: f"headless.{domain}" in resolved(ns, f"alias.{domain}", "cname"))


@covers("should support configurable pod DNS nameservers")
def test_a_pod_can_have_its_own_resolver_settings(ns):
    config = {
        "nameservers": ["192.0.2.53"],
        "searches": ["example.test"],
        "options": [{"name": "ndots", "value": "2"}],
    }
    words = ns.output("sort /etc/resolv.conf", dnsPolicy="None", dnsConfig=config)
    assert " ".join(words) == "nameserver 192.0.2.53 options ndots:2 search example.test"


@covers(
    "should proxy through a service and a pod",
    "A set of valid responses are returned for both pod and service Proxy",
    "A set of valid responses are returned for both pod and service ProxyWithPath",
)
def test_the_api_server_passes_requests_on(ns):
    # For each connection, it answers with the request's first line.
    answer = "read -r method path _; while read -r line && test ${#line} -gt 1; do :; done; "
    answer += r'printf "HTTP/1.0 200 OK\r\nSeen: $method $path\r\n\r\n"'
    ns.create(service())
    ns.start("p", f"nc -ll -p 8080 -e sh -c '{answer}' & {IDLE}", {"ports": [{"containerPort": 8080}]}, WEB)
    targets = [ns.path("pods", name) for name in ("p", "p:8080", "http:p:8080")]
    targets += [ns.path("services", name) for name in ("web:http", "web:80", "http:web:http")]
    for target in targets:
        eventually(lambda: ns.http.get(f"{target}/proxy/").is_success)
        for method in "GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS":
            assert ns.http.request(method, f"{target}/proxy/a/b?c=d").headers["seen"] == f"{method} /a/b?c=d"
        assert ns.http.post(f"{target}/proxy").headers["seen"] == "POST /"
        assert ns.http.get(f"{target}/proxy").status_code == 301
