import socket
import sys

import pytest
from tests.e2e.services.network import FAILED, NODES
from tests.manifests import core
from tests.polling import eventually

WHO_AM_I = """
import http.client, ssl, sys
tls = ssl.create_default_context(cafile=sys.argv[1] + "/ca.crt")
headers = {"authorization": "Bearer " + open(sys.argv[1] + "/token").read(), "content-type": "application/json"}
api = http.client.HTTPSConnection("kubernetes.default", context=tls, timeout=5)
api.request("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", "{}", headers)
print(api.getresponse().read())
"""


def test_pods_find_services_and_each_other_by_name(net):
    net.service()
    net.service("pods", clusterIP="None")
    alias = f"b.pods.{net.objects.namespace}.svc.cluster.local"
    net.service("alias", type="ExternalName", externalName=alias, selector=None, ports=None)
    net.expect("a", "web", "a", "b")
    net.expect("a", "b.pods:8080", "b")
    net.expect("a", "alias:8080", "b")
    assert alias in net.sh("a", f"nslookup {net.addresses['b']}")


def test_a_pod_reaches_the_api_server_by_name_with_its_token(net):
    # BusyBox cannot check a certificate, so Python asks, with the pod's network, resolver and files.
    script = f"""
        pod=$(for p in $(pidof httpd); do grep -q {net.addresses["a"]} /proc/$p/root/etc/hosts && echo $p; done)
        nsenter --net=/proc/$pod/ns/net unshare --mount sh -ec '
            cat $0/etc/resolv.conf >/run/pod-resolv.conf; mount --bind /run/pod-resolv.conf /etc/resolv.conf
            {sys.executable} -Ic "$1" $0/var/run/secrets/kubernetes.io/serviceaccount' /proc/$pod/root '{WHO_AM_I}'
    """
    assert f"system:serviceaccount:{net.objects.namespace}:default" in eventually(
        lambda: net.sh("node1", script)
    )


def test_nodes_are_initialized_and_routed(cluster):
    for name, address in NODES.items():
        node = cluster.get("nodes", name)
        assert node["spec"]["providerID"] == f"lab://{name}"
        assert node["metadata"]["labels"]["topology.kubernetes.io/zone"] == "zone-a"
        assert {"type": "InternalIP", "address": address} in node["status"]["addresses"]
        assert ("NetworkUnavailable", "False") in {
            (c["type"], c["status"]) for c in node["status"]["conditions"]
        }


def test_a_node_without_a_machine_is_removed(cluster):
    cluster.create(core("Node", "ghost", spec={"providerID": "lab://ghost"}))
    cluster.wait_gone("nodes", "ghost")


def test_a_load_balancer_follows_its_pod_and_is_released(net):
    net.service(type="LoadBalancer", selector={"name": "a"}, externalTrafficPolicy="Local")
    address = net.balancer_address()
    net.expect("machine", address, "a")
    net.change(selector={"name": "b"})
    net.expect("machine", address, "b")
    net.cluster.restart("cloud-controller-manager")
    net.service("second", type="LoadBalancer")
    second = net.objects.wait("services", "second", lambda it: it["status"]["loadBalancer"]["ingress"])
    assert net.balancer_address() == address != second["status"]["loadBalancer"]["ingress"][0]["ip"]
    net.reset()
    assert net.answers("machine", address) == {FAILED}
    net.service(type="LoadBalancer", loadBalancerIP=address)
    assert net.balancer_address() == address


def test_the_link_to_the_machine_lets_no_pod_out(net):
    net.service(type="LoadBalancer")
    machine = net.balancer_address().rpartition(".")[0] + ".1"
    with socket.create_server((machine, 0)) as listener:
        listener.setblocking(False)
        assert net.answers("a", f"{machine}:{listener.getsockname()[1]}") == {FAILED}
        with pytest.raises(BlockingIOError):
            listener.accept()
