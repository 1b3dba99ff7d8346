"""NetworkPolicies between real pods. tests/integration/policies tries the rules' every form."""

import pytest
from tests.e2e.traffic.pods import SERVE, policy, role
from tests.manifests import core, pod
from tests.polling import eventually

WEB_PORT = ("web1", "web2", "svc/web1", "svc/web2")
FRIENDS_ONLY = policy(
    "friends", {"role": "web"}, ingress=[{"from": [role("friend")], "ports": [{"port": "web"}]}]
)
SYSTEM = {"matchLabels": {"kubernetes.io/metadata.name": "kube-system"}}
# As every course has it.
TO_DNS = {
    "to": [{"namespaceSelector": SYSTEM, "podSelector": {"matchLabels": {"k8s-app": "kube-dns"}}}],
    "ports": [{"port": 53, "protocol": "UDP"}],
}
TABLE = "nft list table ip kube-network-policy"


@pytest.fixture(params=["iptables", pytest.param("nftables", marks=pytest.mark.long), "userspace"])
def mode(request, pods):
    if request.param != "iptables":
        pods.cluster.restart("kube-proxy", [f"--proxy-mode={request.param}"])
        eventually(lambda: "KUBE-SVC-" not in pods.on_node("node1", "iptables-save"))
    yield request.param
    if request.param != "iptables":
        pods.cluster.restart("kube-proxy", [])
        eventually(lambda: "KUBE-SVC-" in pods.on_node("node1", "iptables-save"))


def test_policies_hold_on_one_node_on_two_and_through_services(pods, mode):
    pods.add(FRIENDS_ONLY)
    pods.expect("stranger")
    pods.expect("friend", *WEB_PORT)
    pods.expect("web1", "web1", "web1:9090", "svc/web1")

    # Whoever hides the client must not make it pass for a node.
    outside = {"ipBlock": {"cidr": "0.0.0.0/0", "except": ["10.244.0.0/16"]}}
    pods.add(policy("outside", {"role": "web"}, ingress=[{"from": [outside]}]))
    to_web2 = {"to": [{"podSelector": {"matchLabels": {"name": "web2"}}}]}
    pods.add(policy("narrow", {"role": "friend"}, egress=[to_web2, TO_DNS]))
    ports = [{"port": 80, "targetPort": "web"}]
    opened = pods.add(
        core("Service", "open", spec={"type": "NodePort", "selector": {"name": "web2"}, "ports": ports})
    )
    node_port = opened["spec"]["ports"][0]["nodePort"]
    more = pods.targets | {"by-name": "web2", "own-node": f"10.200.0.11:{node_port}"}
    pods.expect("friend", "web2", "svc/web2", "by-name", "own-node", targets=more)
    pods.expect("stranger", targets=more | {"other-node": f"10.200.0.12:{node_port}"})
    for name in "web1", "web2":  # the probes have passed all along
        conditions = pods.objects.get("pods", name)["status"]["conditions"]
        assert {each["status"] for each in conditions} == {"True"}


def test_a_pod_is_isolated_from_its_first_packet(pods):
    pods.add(policy("silent", {"role": "new"}, egress=[]))
    eventually(lambda: "silent" in pods.on_node("node1", TABLE))
    script = f"timeout 2 wget -qO- http://{pods.targets['web1']} || echo blocked"
    for name in "new", "free":
        pods.add(pod(name, script, labels={"role": name}, nodeName="node1", restartPolicy="Never"))
    assert "web1" not in pods.objects.wait_for_log("new", "blocked")
    assert pods.objects.wait_for_log("free", "\n") == "web1\n"


def test_a_reused_address_inherits_nothing_while_the_agents_are_down(pods):
    pods.add(FRIENDS_ONLY)
    pods.add(pod("before", labels={"role": "friend"}, nodeName="node1"))
    address = pods.objects.wait("pods", "before", "Ready")["status"]["podIP"]
    pods.expect("before", *WEB_PORT)
    with pods.frozen("node2/kube-network-policy"):
        with pods.frozen("node1/kube-network-policy"):
            pods.objects.delete("pods", "before")
            pods.objects.wait_gone("pods", "before")
            # host-local hands out the address after the last one.
            head, _, last = address.rpartition(".")
            ipam = "/run/cni/ipam/kubeling"
            eventually(lambda: address not in pods.on_node("node1", f"ls {ipam}").split())
            pods.on_node("node1", f"printf {head}.{int(last) - 1} >{ipam}/last_reserved_ip.0")
            pods.add(pod("after", SERVE, nodeName="node1", hostname="web3"))
            assert pods.objects.wait("pods", "after", "Ready")["status"]["podIP"] == address
            assert not pods.reached_by("after")
            pods.expect("friend", *WEB_PORT)
        # node2 still takes the address for a friend's.
        pods.expect("stranger", "after", targets={"after": f"{address}:8080"} | pods.targets)
        assert not pods.reached_by("after")


def test_flushed_rules_come_back_and_go_with_the_last_policy(pods):
    pods.add(FRIENDS_ONLY)
    eventually(lambda: "friends" in pods.on_node("node1", TABLE))
    pods.on_node("node1", "nft flush chain ip kube-network-policy ingress")
    eventually(lambda: "friends" in pods.on_node("node1", TABLE))
    pods.remove_extras()
    eventually(lambda: "chain" not in pods.on_node("node1", TABLE))
    pods.expect("stranger", *pods.targets)


@pytest.mark.long
def test_rules_stay_while_the_agents_restart_without_an_api_server(pods):
    pods.add(FRIENDS_ONLY)
    pods.expect("stranger")
    before = pods.on_node("node1", TABLE)
    with pods.frozen("kube-apiserver"):
        pods.cluster.restart("kube-network-policy")
        assert pods.on_node("node1", TABLE) == before
    pods.expect("friend", *WEB_PORT)
    pods.expect("stranger")
