"""A rollout and the loss of a node, in one process. As a program, it prints a digest of every write."""

import asyncio
import hashlib
import sys

from kubekit.api.resources import DAEMON_SETS, DEPLOYMENTS, JOBS, NODES, PODS, SERVICES, STATEFUL_SETS
from kubekit.apimachinery import virtual_time
from kubekit.component_helpers.hollow import EXIT_AFTER, WANTED_STATE
from kubeling.testing.in_process import InProcessCluster


def workload(name, **spec):
    template = {"metadata": {"labels": {"app": name}}, "spec": {"containers": [{"name": "c", "image": "x"}]}}
    spec |= {"selector": {"matchLabels": {"app": name}}, "template": template}
    return {"metadata": {"namespace": "default", "name": name}, "spec": spec}


def job():
    made = workload("work", completions=4, parallelism=2)
    del made["spec"]["selector"]
    made["spec"]["template"]["metadata"]["annotations"] = {EXIT_AFTER: "3s"}
    made["spec"]["template"]["spec"]["restartPolicy"] = "Never"
    return made


async def play():
    """Returns the web pods at the end, and the writes."""
    async with InProcessCluster().running() as cluster:
        client = cluster.client
        for name in "abc":
            await cluster.add_node(name)
        await asyncio.sleep(5)
        await client.create(DEPLOYMENTS, workload("web", replicas=6))
        await client.create(DAEMON_SETS, workload("agent"))
        await client.create(STATEFUL_SETS, workload("db", replicas=2))
        await client.create(JOBS, job())
        service = {"selector": {"app": "web"}, "ports": [{"port": 80}], "type": "NodePort"}
        await client.create(SERVICES, {"metadata": {"namespace": "default", "name": "web"}, "spec": service})
        await asyncio.sleep(10)
        await client.patch(
            DEPLOYMENTS, "default", "web", {"spec": {"template": {"metadata": {"labels": {"v": "2"}}}}}
        )
        await asyncio.sleep(10)
        await client.delete(DAEMON_SETS, "default", "agent", propagation="Foreground")
        await client.patch(NODES, "", "b", {"metadata": {"annotations": {WANTED_STATE: "stopped"}}})
        await asyncio.sleep(400)
        return (await client.list(PODS, "default", labels="app=web")).items, repr(cluster.backend.log)


if __name__ == "__main__":
    _, writes = virtual_time.run(play(), seed=int(sys.argv[1]))
    print(hashlib.sha256(writes.encode()).hexdigest())
