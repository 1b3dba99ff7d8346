"""Getting at the inside of a lab's node."""

import json
import subprocess
import sys

import yaml


def container_status(pod, name="main"):
    lists = ("initContainerStatuses", "containerStatuses", "ephemeralContainerStatuses")
    return {entry["name"]: entry for key in lists for entry in pod["status"].get(key, ())}[name]


def waiting_for(reason):
    return lambda pod: container_status(pod)["state"]["waiting"]["reason"] == reason


def in_phase(phase):
    return lambda pod: pod["status"]["phase"] == phase


def shell(ns, pod, script):
    return ns.kubectl("exec", pod, "--", "sh", "-c", script).stdout.strip()


class Node:
    name = "node1"

    def __init__(self, cluster):
        self.cluster = cluster
        self.home = cluster.directory / "hosts" / self.name
        self._config = yaml.safe_load((self.home / "kubelet.yaml").read_text())
        self._reconfigured = False
        self._children = []

    def run(self, *argv):
        return subprocess.check_output(
            self.cluster.command_on(self.name, *map(str, argv)), text=True, timeout=120
        )

    def paths_under(self, *folders):
        """As text. Unlike `find`, `os.walk` passes over a folder that is removed while it looks."""
        walk = "import os, sys\nfor top in sys.argv[1:]:\n for entry in os.walk(top): print(*entry)"
        return self.run(sys.executable, "-c", walk, *folders)

    def spawn(self, *argv, **options):
        """Starts a program that ends when its input closes, or else at the latest with the node."""
        wrapper = 'exec 3<&0; "$@" & read -r _ <&3; kill $! 2>/dev/null; wait $!'
        command = self.cluster.command_on(self.name, "sh", "-c", wrapper, "sh", *map(str, argv))
        self._children.append(subprocess.Popen(command, stdin=subprocess.PIPE, text=True, **options))
        return self._children[-1]

    def configure(self, **fields):
        (self.home / "kubelet.yaml").write_text(yaml.safe_dump(self._config | fields))
        self._reconfigured = bool(fields)
        self.cluster.restart("kubelet")

    def reset(self):
        for child in self._children:
            child.stdin.close()
            child.wait(30)
        self._children.clear()
        if self._reconfigured:
            self.configure()
        self.wait_until_usable()

    def wait_until_usable(self):
        self.cluster.wait("nodes", self.name, "Ready")
        self.cluster.wait("nodes", self.name, lambda node: not node["spec"].get("taints"))

    def pid_of(self, name):
        return next(
            process["pid"] for process in self.cluster.status()["processes"] if process["name"] == name
        )

    def ctr(self, *arguments):
        return self.run("ctr", "-n", "k8s.io", *arguments)

    def containers_of(self, pod_name):
        """The IDs of a pod's containers, live and dead, without its sandbox."""
        wanted = f'labels."io.kubernetes.pod.name"=={pod_name},labels."io.cri-containerd.kind"==container'
        return set(self.ctr("containers", "list", "-q", wanted).split())

    def running(self):
        return {row.split()[0] for row in self.ctr("tasks", "list").splitlines() if row.endswith("RUNNING")}

    def ask(self, path):
        return json.loads(
            self.cluster.kubectl("get", "--raw", f"/api/v1/nodes/{self.name}/proxy{path}").stdout
        )

    def log(self):
        return (self.cluster.directory / f"logs/{self.name}-kubelet.log").read_text()
