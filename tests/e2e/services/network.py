"""Two web pods, one on each node, and ways to send traffic to them."""

import contextlib
import subprocess
import sys
import urllib.request
from pathlib import Path

from tests.manifests import core, pod
from tests.polling import eventually

NODES = {"node1": "10.200.0.11", "node2": "10.200.0.12"}
FAILED = "FAILED"
# Answers / with the pod's name, and /cgi-bin/peer with the client's address.
_SERVE = """
mkdir /tmp/cgi-bin; cd /tmp; hostname >index.html
printf '#!/bin/sh\\necho; echo $REMOTE_ADDR' >cgi-bin/peer; chmod +x cgi-bin/peer
trap exit TERM; httpd -f -p 0.0.0.0:8080 & wait
"""


class Network:
    def __init__(self, cluster, objects):
        self.cluster, self.objects, self._services = cluster, objects, []
        for name, node in ("a", "node1"), ("b", "node2"):
            main = {"ports": [{"name": "web", "containerPort": 8080}]}
            labels = {"app": "web", "name": name}
            objects.create(pod(name, _SERVE, main, labels, nodeName=node, hostname=name, subdomain="pods"))
        self.addresses = {name: objects.wait("pods", name, "Ready")["status"]["podIP"] for name in "ab"}

    def service(self, name="web", **spec):
        spec = {"selector": {"app": "web"}, "ports": [{"port": 80, "targetPort": "web"}], **spec}
        self._services.append(name)
        return self.objects.create(core("Service", name, spec=spec))["spec"]

    def change(self, **spec):
        return self.objects.patch("services", "web", {"spec": spec})["spec"]

    def set_endpoints(self, ports, *endpoints):
        metadata = {"name": "by-hand", "labels": {"kubernetes.io/service-name": "web"}}
        content = {"addressType": "IPv4", "ports": ports, "endpoints": list(endpoints)}
        self.objects.apply(
            {"apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice", "metadata": metadata, **content}
        )

    def balancer_address(self):
        service = self.objects.wait("services", "web", lambda it: it["status"]["loadBalancer"]["ingress"])
        return service["status"]["loadBalancer"]["ingress"][0]["ip"]

    def reset(self):
        self.objects.delete("endpointslices", "by-hand")
        while self._services:
            self.objects.delete("services", name := self._services.pop())
            self.objects.wait_gone("services", name)
        self.objects.wait_all("endpointslices", lambda found: not found)

    def sh(self, place, script):
        """In a pod or a node."""
        if place not in NODES:
            return self.objects.kubectl("exec", place, "--", "sh", "-c", script, check=False).stdout
        command = self.cluster.command_on(place, "sh", "-c", script)
        return subprocess.run(command, capture_output=True, text=True, timeout=60).stdout

    def answers(self, place, target, times=24):
        """The distinct ones. A failure is the last."""
        if place == "machine":
            return _answers_on_machine(target, times)
        request = f"busybox timeout 1 busybox wget -Y off -qO- http://{target} || {{ echo {FAILED}; break; }}"
        return set(self.sh(place, f"for i in $(seq {times}); do {request}; done").split())

    def expect(self, place, target, *answers):
        eventually(lambda: self.answers(place, target) == set(answers))

    def rules(self, node):
        return self.sh(node, "iptables-save; nft list table ip kube-proxy")

    @contextlib.contextmanager
    def peer(self, node, *arguments):
        """Runs peer.py, and gives a function that returns its next answer."""
        command = self.cluster.command_on(node, sys.executable, "-I", "-c", _PEER, *map(str, arguments))
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

            def ask():
                print(file=process.stdin, flush=True)
                return process.stdout.readline().strip()

            yield ask


_PEER = Path(__file__).with_name("peer.py").read_text()


def _answers_on_machine(target, times):
    direct, seen = urllib.request.build_opener(urllib.request.ProxyHandler({})), set()
    for _ in range(times):
        try:
            with direct.open(f"http://{target}", timeout=1) as response:
                seen.add(response.read().decode().strip())
        except OSError:
            return seen | {FAILED}
    return seen
