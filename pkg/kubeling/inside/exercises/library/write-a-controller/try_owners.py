"""Runs the student's controller, and changes the cluster under it."""

import asyncio
import sys

from kubekit.api.core_v1 import Namespace
from kubekit.api.resources import CONFIG_MAPS, NAMESPACES
from kubekit.apimachinery import virtual_time
from kubeling.testing.in_process import InProcessCluster


async def complaint() -> str | None:
    flags = {"kube-controller-manager": [f"--controller-file={sys.argv[1]}"]}
    async with InProcessCluster(["kube-controller-manager"], flags).running() as cluster:
        client = cluster.client

        async def team_in(namespace: str) -> str | None:
            await asyncio.sleep(30)
            config_map = await client.find(CONFIG_MAPS, namespace, "owner")
            return config_map.get("data", {}).get("team", "") if config_map else None

        shop: Namespace = {"metadata": {"name": "shop", "labels": {"team": "red"}}}
        await client.create(NAMESPACES, shop)
        if await team_in("shop") != "red":
            return "A new namespace with team=red got no ConfigMap that says so."
        if await team_in("default") is not None:
            return "A namespace without the label got a ConfigMap."
        await client.patch(NAMESPACES, "", "shop", {"metadata": {"labels": {"team": "blue"}}})
        if await team_in("shop") != "blue":
            return "The ConfigMap did not follow a change of the label."
        await client.delete(CONFIG_MAPS, "shop", "owner")
        if await team_in("shop") != "blue":
            return "The ConfigMap did not come back after it was deleted."
    return None


sys.exit(virtual_time.run(complaint()))
