"""Runs the scheduler with the student's plugin, on two simulated nodes."""

import asyncio
import json
import sys
import tempfile

from kubekit.api.core_v1 import Pod
from kubekit.api.resources import PODS
from kubekit.apimachinery import virtual_time
from kubeling.testing.in_process import InProcessCluster

CONFIG = {
    "apiVersion": "kubescheduler.config.k8s.io/v1",
    "kind": "KubeSchedulerConfiguration",
    "profiles": [{"plugins": {"multiPoint": {"enabled": [{"name": f"{sys.argv[1]}:FastDisks"}]}}}],
}


def pod_of(name: str, labels: dict[str, str]) -> Pod:
    return {
        "metadata": {"namespace": "default", "name": name, "labels": labels},
        "spec": {"containers": [{"name": "main", "image": "any"}]},
    }


async def complaint(config_file: str) -> str | None:
    async with InProcessCluster(flags={"kube-scheduler": [f"--config={config_file}"]}).running() as cluster:

        async def node_of(name: str) -> str:
            await asyncio.sleep(30)
            return (await cluster.client.get(PODS, "default", name))["spec"].get("nodeName", "")

        await cluster.add_node("spinning", {"disk": "hdd"})
        await cluster.add_node("unlabelled")
        await asyncio.sleep(5)
        for pod in (
            pod_of("database", {"tier": "database"}),
            pod_of("web", {"tier": "web"}),
            pod_of("plain", {}),
        ):
            await cluster.client.create(PODS, pod)
        if node := await node_of("database"):
            return f"The database was put on the node {node}, which has no SSD."
        for name in "web", "plain":
            if not await node_of(name):
                return f"The pod {name} is no database, but it got no node."
        await cluster.add_node("fast", {"disk": "ssd"})
        if await node_of("database") != "fast":
            return "The database did not get the node with the SSD."
    return None


with tempfile.NamedTemporaryFile("w") as file:
    json.dump(CONFIG, file)
    file.flush()
    sys.exit(virtual_time.run(complaint(file.name)))
