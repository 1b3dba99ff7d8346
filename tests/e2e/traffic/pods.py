"""A server and two clients on each node, and ways to see who reaches whom."""

import contextlib
import os
import signal
import subprocess

from tests.manifests import core, pod
from tests.polling import eventually

# Answers / with the pod's name, and /cgi-bin/env with what it was told about the request.
SERVE = """
mkdir /tmp/cgi-bin; cd /tmp; hostname >index.html
printf '#!/bin/sh\\necho; env' >cgi-bin/env; chmod +x cgi-bin/env
trap exit TERM; httpd -p 0.0.0.0:9090; httpd -f -p 0.0.0.0:8080 & wait
"""
SERVERS = ("web1", "web2")


def policy(name, selected, **rules):
    spec = {"podSelector": {"matchLabels": selected}, "policyTypes": [key.title() for key in rules], **rules}
    return {
        "apiVersion": "networking.k8s.io/v1",
        "kind": "NetworkPolicy",
        "metadata": {"name": name},
        "spec": spec,
    }


def role(name):
    return {"podSelector": {"matchLabels": {"role": name}}}


class Pods:
    def __init__(self, cluster, objects):
        self.cluster, self.objects, self._extras = cluster, objects, []
        probe = {"httpGet": {"port": 8080}, "periodSeconds": 1, "failureThreshold": 2}
        server = {"ports": [{"name": "web", "containerPort": 8080}], "readinessProbe": probe}
        for number in "12":
            name, node = f"web{number}", f"node{number}"
            objects.create(pod(name, SERVE, server, {"role": "web", "name": name}, nodeName=node))
        for name in "friend", "stranger":
            objects.create(pod(name, labels={"role": name}, nodeName="node1"))
        ports = [{"name": "web", "port": 80, "targetPort": "web"}]
        self.services = {
            name: objects.create(core("Service", name, spec={"selector": {"name": name}, "ports": ports}))[
                "spec"
            ]["clusterIP"]
            for name in SERVERS
        }
        self.addresses = {
            name: objects.wait("pods", name, "Ready")["status"]["podIP"]
            for name in (*SERVERS, "friend", "stranger")
        }
        # By a name that a test can read.
        self.targets = {name: f"{self.addresses[name]}:8080" for name in SERVERS}
        self.targets |= {f"{name}:9090": f"{self.addresses[name]}:9090" for name in SERVERS}
        self.targets |= {f"svc/{name}": self.services[name] for name in SERVERS}
        self.expect("friend", *self.targets)

    def add(self, manifest):
        """For the length of one test."""
        self._extras.append((manifest["kind"], manifest["metadata"]["name"]))
        return self.objects.apply(manifest)

    def remove_extras(self):
        while self._extras:
            self.objects.delete(*self._extras.pop())

    def sh(self, name, script):
        return self.objects.kubectl("exec", name, "--", "sh", "-c", script, check=False).stdout

    def reached_by(self, client, targets=None):
        tries = [
            f"timeout 1 wget -qO- http://{target} 2>/dev/null | grep -q web && echo {name} &"
            for name, target in (targets or self.targets).items()
        ]
        return set(self.sh(client, " ".join(tries) + " wait").split())

    def expect(self, client, *reached, targets=None):
        with contextlib.suppress(AssertionError):
            eventually(lambda: self.reached_by(client, targets) == set(reached), timeout=30)
            return
        assert self.reached_by(client, targets) == set(reached)

    def on_node(self, node, script):
        command = self.cluster.command_on(node, "sh", "-c", script)
        return subprocess.run(command, capture_output=True, text=True, timeout=60).stdout

    @contextlib.contextmanager
    def frozen(self, *names):
        """The lab would start a killed program again at once."""
        pids = [each["pid"] for each in self.cluster.status()["processes"] if each["name"] in names]
        assert len(pids) == len(names)
        for pid in pids:
            os.kill(pid, signal.SIGSTOP)
        try:
            yield
        finally:
            for pid in pids:
                os.kill(pid, signal.SIGCONT)
