"""Each proxy mode in turn, on the same nodes, so every mode also starts on the rules of another."""

import json
import sys

import pytest
from tests.e2e.services.network import FAILED, NODES
from tests.e2e.services.peer import PORT
from tests.polling import eventually

WEB_PORT = [{"port": 8080}]
ECHO_PORTS = [{"name": protocol.lower(), "protocol": protocol, "port": PORT} for protocol in ("TCP", "UDP")]
MARKERS = {"nftables": "table ip kube-proxy", "userspace": ":KUBE-PORTALS ", "iptables": ":KUBE-MARK-MASQ "}
# The other tests are `long`, except in the default mode.
IN_EVERY_RUN = ("test_every_kind_of_address", "test_source_ranges", "test_a_service_cannot_take")


def pytest_generate_tests(metafunc):
    mode = metafunc.cls.MODE
    is_quick = mode == "iptables" or metafunc.function.__name__.startswith(IN_EVERY_RUN)
    metafunc.parametrize("mode", [pytest.param(mode, marks=() if is_quick else pytest.mark.long)])


def use_mode(net, mode):
    net.cluster.restart("kube-proxy", [] if mode == "iptables" else [f"--proxy-mode={mode}"])
    for node in NODES:
        eventually(
            lambda node=node: [name for name, text in MARKERS.items() if text in net.rules(node)] == [mode]
        )


@pytest.fixture(scope="module")
def current(web_pods):
    state = {"mode": "iptables"}
    yield state
    if state["mode"] != "iptables":
        use_mode(web_pods, "iptables")


@pytest.fixture(autouse=True)
def in_mode(web_pods, current, mode):
    if current["mode"] != mode:
        current["mode"] = mode
        use_mode(web_pods, mode)


def endpoint(address, **fields):
    return {"addresses": [address], **fields}


class EveryMode:
    def test_every_kind_of_address_reaches_both_pods_and_leaves_nothing_behind(self, net):
        spec = net.service(type="LoadBalancer", externalIPs=["10.200.77.7"])
        balancer, node_port = net.balancer_address(), spec["ports"][0]["nodePort"]
        for target in spec["clusterIP"], "10.200.77.7", balancer, f"{NODES['node2']}:{node_port}":
            net.expect("a", target, "a", "b")
        net.expect("node1", spec["clusterIP"], "a", "b")
        net.expect("machine", balancer, "a", "b")
        net.change(externalIPs=None)
        eventually(lambda: "10.200.77.7" not in net.rules("node1"))
        net.reset()
        traces = net.objects.namespace, balancer, str(node_port), *(f"{ip} " for ip in net.addresses.values())
        eventually(lambda: not any(trace in net.rules("node1") for trace in traces))

    def test_a_client_keeps_its_pod_while_the_affinity_lasts(self, net):
        address = net.service(sessionAffinity="ClientIP")["clusterIP"]
        net.expect("node1", net.service("later")["clusterIP"], "a", "b")
        eventually(lambda: net.answers("node1", address) in ({"a"}, {"b"}))
        net.change(sessionAffinity="None")
        net.expect("node1", address, "a", "b")

    def test_without_endpoints_every_connection_is_refused(self, net):
        spec = net.service(type="NodePort", selector={"app": "none"})
        for target in spec["clusterIP"], f"{NODES['node2']}:{spec['ports'][0]['nodePort']}":
            script = f"for i in $(seq 20); do timeout 1 wget -qO- http://{target} 2>&1 | grep refused || break; done"
            eventually(lambda script=script: net.sh("a", script).count("refused") == 20)

    def test_a_udp_flow_follows_its_endpoints(self, net):
        spec = net.service(type="NodePort", selector=None, ports=ECHO_PORTS)
        with (
            net.peer("node1", "serve", "first", NODES["node1"]) as first,
            net.peer("node2", "serve", "second", NODES["node2"]) as second,
            net.peer("node1", "udp", spec["clusterIP"], PORT) as by_cluster_ip,
            net.peer("node1", "udp", NODES["node2"], spec["ports"][1]["nodePort"]) as by_node_port,
        ):
            assert first() == second() == "serving"
            assert "Error" in by_node_port()
            for node, name in ("node1", "first"), ("node2", "second"):
                net.set_endpoints(ECHO_PORTS, endpoint(NODES[node]))
                eventually(lambda name=name: by_cluster_ip() == by_node_port() == name)
            net.reset()
            eventually(lambda: "Error" in by_cluster_ip())

    def test_source_ranges_fence_the_load_balancer(self, net):
        spec = net.service(type="LoadBalancer", loadBalancerSourceRanges=[f"{net.addresses['a']}/32"])
        address = net.balancer_address()
        net.expect("a", address, "a", "b")
        net.expect("b", spec["clusterIP"], "a", "b")
        assert net.answers("b", address) == {FAILED}

    def test_flushed_rules_come_back(self, net):
        address = net.service()["clusterIP"]
        net.expect("a", address, "a", "b")
        net.sh("node1", "iptables -t nat -F; nft flush table ip kube-proxy")
        net.expect("a", address, "a", "b")


class KernelMode(EveryMode):
    def test_a_restart_keeps_connections_and_affinities(self, net):
        address = net.service(selector=None, ports=ECHO_PORTS, sessionAffinity="ClientIP")["clusterIP"]
        with net.peer("node2", "serve", "echo", NODES["node2"]) as server:
            assert server() == "serving"
            net.set_endpoints(ECHO_PORTS, endpoint(NODES["node2"]))
            eventually(lambda: f"{NODES['node2']}:{PORT}" in net.rules("node1"))
            with net.peer("node1", "tcp", address, PORT) as connection:
                assert connection() == "echo"
                net.cluster.restart("node1/kube-proxy")
                net.expect("a", net.service("later")["clusterIP"], "a", "b")
                assert connection() == "echo"
        remembered = net.sh("node1", "cat /proc/net/xt_recent/*; nft list sets ip | grep expires")
        assert NODES["node1"] in remembered

    def test_local_policies_and_their_health_check(self, net):
        policies = {"internalTrafficPolicy": "Local", "externalTrafficPolicy": "Local"}
        spec = net.service(type="LoadBalancer", selector={"name": "b"}, **policies)
        balancer = net.balancer_address()
        net.expect("machine", f"{balancer}/cgi-bin/peer", balancer.rpartition(".")[0] + ".1")
        net.expect("b", spec["clusterIP"], "b")
        net.expect("a", balancer, "b")
        assert net.answers("a", spec["clusterIP"]) == {FAILED}
        check = f"busybox wget -Y off -qO- http://{{}}:{spec['healthCheckNodePort']}/healthz 2>&1"
        assert "503" in net.sh("node2", check.format(NODES["node1"]))
        assert json.loads(net.sh("node1", check.format(NODES["node2"])))["localEndpoints"] == 1

    def test_terminating_endpoints_are_the_last_resort(self, net):
        address = net.service(selector=None)["clusterIP"]
        draining = endpoint(
            net.addresses["a"], conditions={"ready": False, "serving": True, "terminating": True}
        )
        net.set_endpoints(WEB_PORT, draining, endpoint(net.addresses["b"]))
        net.expect("node1", address, "b")
        net.set_endpoints(WEB_PORT, draining)
        net.expect("node1", address, "a")

    def test_a_service_cannot_take_anothers_address(self, net):
        address = net.service(selector={"name": "a"})["clusterIP"]
        rival = net.service("rival", selector={"name": "b"}, externalIPs=[address])["clusterIP"]
        net.expect("node1", rival, "b")
        net.expect("node1", address, "a")
        net.objects.delete("services", "web")
        net.expect("node1", address, "b")


class TestNftables(KernelMode):
    MODE = "nftables"


class TestUserspace(EveryMode):
    MODE = "userspace"


class TestIptables(KernelMode):
    MODE = "iptables"

    def test_cleanup_removes_ours_and_only_ours(self, net):
        net.expect("a", net.service(type="NodePort")["clusterIP"], "a", "b")
        # On a copy of the node's rules, in a network of its own.
        script = f"""
            iptables-save | unshare --net sh -ec '
                iptables-restore; nft add table ip kube-proxy; nft add table ip theirs
                iptables -t nat -N THEIRS; iptables -t nat -A PREROUTING -j THEIRS
                {sys.executable} -m kube_proxy --cleanup; iptables-save; nft list tables'
        """
        left = net.sh("node1", script)
        chains = {line.split()[0] for line in left.splitlines() if line.startswith(":KUBE")}
        assert chains == {":KUBE-FIREWALL", ":KUBE-IPTABLES-HINT", ":KUBE-KUBELET-CANARY"}
        assert "-A PREROUTING -j THEIRS" in left and "table ip theirs" in left and "kube-proxy" not in left
