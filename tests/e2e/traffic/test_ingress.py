"""Ingresses and Gateways in front of real pods. tests/integration/ingress has the routing's details."""

import base64
import contextlib
import http.client
import socket
import ssl

from tests.e2e.traffic.pods import policy
from tests.gateway_api import definitions, gateway, http_route
from tests.manifests import core
from tests.polling import eventually

from kubekit.apimachinery.objects import has_condition
from kubekit.pki.certificates import issue, new_authority


def ingress(name, host, service, **spec):
    path = {
        "path": "/",
        "pathType": "Prefix",
        "backend": {"service": {"name": service, "port": {"name": "web"}}},
    }
    spec = {"rules": [{"host": host, "http": {"paths": [path]}}], **spec}
    return {"apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "metadata": {"name": name}, "spec": spec}


def address_of(pods, name):
    served = pods.objects.wait("ingresses", name, lambda it: it["status"]["loadBalancer"]["ingress"])
    return served["status"]["loadBalancer"]["ingress"][0]["ip"]


def from_machine(address, host, path="/", trusted=None):
    with contextlib.suppress(OSError), contextlib.closing(http.client.HTTPConnection(host)) as client:
        client.sock = socket.create_connection((address, 443 if trusted else 80), timeout=15)
        if trusted:
            client.sock = ssl.create_default_context(cadata=trusted).wrap_socket(
                client.sock, server_hostname=host
            )
        client.request("GET", path)
        answer = client.getresponse()
        return answer.read().decode().strip() if answer.status == 200 else answer.status


def test_an_ingress_answers_the_machine_pods_and_nodes(pods):
    authority = new_authority("test")
    pair = issue(authority, "server", hosts=["one.test"])
    data = {"tls.crt": pair.certificate_pem, "tls.key": pair.key_pem}
    encoded = {key: base64.b64encode(value).decode() for key, value in data.items()}
    pods.add(core("Secret", "one", type="kubernetes.io/tls", data=encoded))
    pods.add(ingress("foreign", "foreign.test", "web1", ingressClassName="traefik"))
    pods.add(ingress("broken", "broken.test", "absent"))
    one = pods.add(ingress("one", "one.test", "web1", tls=[{"hosts": ["one.test"], "secretName": "one"}]))
    assert one["spec"]["ingressClassName"] == "lab"
    address = address_of(pods, "one")

    assert from_machine(address, "one.test") == "web1"
    told = from_machine(address, "one.test", "/cgi-bin/env", authority.certificate_pem.decode()).split()
    assert {"HTTP_X_FORWARDED_PROTO=https", f"HTTP_X_FORWARDED_FOR={address.rpartition('.')[0]}.1"} <= set(
        told
    )
    ask = f"busybox wget -Y off -qO- --header 'Host: one.test' http://{address}/cgi-bin/env"
    assert f"HTTP_X_FORWARDED_FOR={pods.addresses['friend']}" in pods.sh("friend", ask).split()
    assert "HTTP_X_FORWARDED_HOST=one.test" in pods.on_node("node2", ask)

    assert [from_machine(address, host) for host in ("broken.test", "foreign.test")] == [503, 404]
    assert not pods.objects.get("ingresses", "foreign")["status"]["loadBalancer"]
    pods.objects.wait_all(
        "events", lambda found: any('"absent" does not exist' in it["message"] for it in found)
    )


def test_a_policy_can_name_the_proxy_as_it_would_a_pod(pods):
    pods.add(ingress("one", "one.test", "web1"))
    pods.add(
        policy(
            "proxy",
            {"role": "web"},
            ingress=[
                {
                    "from": [
                        {"namespaceSelector": {}, "podSelector": {"matchLabels": {"k8s-app": "kube-ingress"}}}
                    ]
                }
            ],
        )
    )
    pods.expect("stranger")
    eventually(lambda: from_machine(address_of(pods, "one"), "one.test") == "web1")


def test_two_gateways_have_port_80_each_and_leave_nothing_behind(pods):
    for definition in definitions():
        pods.add(definition)
        pods.cluster.wait("customresourcedefinitions", definition["metadata"]["name"], "Established")
    pods.cluster.wait("gatewayclasses", "lab", "Accepted")
    for name in "web1", "web2":
        pods.add(gateway(name))
        pods.add(http_route(name, parent=name, service=name))
    for name in "web1", "web2":
        pods.objects.wait(
            "httproutes", name, lambda it: has_condition({"status": it["status"]["parents"][0]}, "Accepted")
        )
        address = pods.objects.wait("gateways", name, "Programmed")["status"]["addresses"][0]["value"]
        assert from_machine(address, "any.test") == name
        assert pods.sh("friend", f"wget -qO- http://{address}") == f"{name}\n"
    pods.remove_extras()
    pods.cluster.within("kube-system").wait_all(
        "services", lambda found: not found, labels="k8s-app=kube-ingress"
    )
