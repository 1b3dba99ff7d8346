"""Runs the student's ReplicaSet controller in the place of the built-in one."""

import asyncio
import sys

from kubekit.api.apps_v1 import ReplicaSet
from kubekit.api.resources import PODS, REPLICA_SETS
from kubekit.apimachinery import virtual_time
from kubekit.client.rest import Client
from kubekit.component_helpers.pods import is_active
from kubeling.testing.in_process import InProcessCluster

WEB: ReplicaSet = {
    "metadata": {"namespace": "default", "name": "web"},
    "spec": {
        "replicas": 3,
        "selector": {"matchLabels": {"app": "web"}},
        "template": {
            "metadata": {"labels": {"app": "web"}},
            "spec": {"containers": [{"name": "main", "image": "web"}]},
        },
    },
}


async def live_pods(client: Client) -> list[str]:
    await asyncio.sleep(60)
    return [pod["metadata"]["name"] for pod in (await client.list(PODS, "default")).items if is_active(pod)]


async def complaint() -> str | None:
    flags = {"kube-controller-manager": [f"--controller-file={sys.argv[1]}", "--controllers=*,-replicaset"]}
    async with InProcessCluster(["kube-controller-manager"], flags).running() as cluster:
        client = cluster.client
        await client.create(REPLICA_SETS, WEB)
        if len(pods := await live_pods(client)) != 3:
            return f"A ReplicaSet of 3 got {len(pods)} pods."
        await client.patch(PODS, "default", pods[0], {"status": {"phase": "Failed"}}, subresource="status")
        if len(pods := await live_pods(client)) != 3:
            return f"A minute after one of 3 pods had failed, {len(pods)} were alive."
        await client.patch(REPLICA_SETS, "default", "web", {"spec": {"replicas": 1}})
        if len(pods := await live_pods(client)) != 1:
            return f"After scaling down to 1, {len(pods)} pods were alive."
    return None


sys.exit(virtual_time.run(complaint()))
