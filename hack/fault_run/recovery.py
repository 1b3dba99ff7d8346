"""After a healing: waiting for the cluster to converge, and then for its writes to stop."""

import asyncio
import base64
import contextlib
import time
from collections.abc import AsyncIterator
from typing import Any

from kubekit.api.resources import DAEMON_SETS, DEPLOYMENTS, ENDPOINT_SLICES, JOBS, NODES, PODS, STATEFUL_SETS
from kubekit.apimachinery.commands import CommandError
from kubekit.apimachinery.errors import ApiError
from kubekit.apimachinery.objects import has_condition, is_terminating
from kubekit.client.rest import Client

from .clients import SPARE_NODES
from .faults import Saboteur
from .history import Recovery
from .workloads import NAMESPACE

LIMIT_SECONDS = 60
# Longer than the 10 s at which a kubelet looks at its node's status.
_QUIET_SECONDS = 12
_HEARTBEATS = ("/registry/coordination.k8s.io/leases/", "/registry/kubeling/apiservers/")
_REPLICAS = 3
_ASK_WEB = "for _ in $(seq 20); do timeout 3 wget -qO- http://web; done"


async def recover(client: Client, saboteur: Saboteur, healed: float) -> Recovery:
    """A quiet spell must begin within the limit."""
    while True:
        try:
            problems = [problem async for problem in _problems(client, saboteur)]
            problems = problems or [problem async for problem in _broken_paths(client, saboteur)]
        except ApiError as error:
            problems = [str(error)]
        recovery = Recovery(time.monotonic() - healed, problems)
        if not problems or recovery.seconds > LIMIT_SECONDS:
            break
        await asyncio.sleep(1)
    if recovery.seconds > LIMIT_SECONDS and not problems:
        problems.append(f"converging took {recovery.seconds:.0f} s")
    while not problems:
        last_chance = time.monotonic() - healed > LIMIT_SECONDS
        recovery.still_written = ["(etcd does not answer)"]
        with contextlib.suppress(CommandError):
            before = await _revisions(saboteur)
            await asyncio.sleep(_QUIET_SECONDS)
            recovery.still_written = sorted({key for key, _ in before ^ await _revisions(saboteur)})
        if last_chance or not recovery.still_written:
            break
    return recovery


async def _revisions(saboteur: Saboteur) -> set[tuple[str, int]]:
    stored = await saboteur.etcdctl("control1", "get", "--prefix", "--keys-only", "/registry/")
    revisions = {(base64.b64decode(each["key"]).decode(), each["mod_revision"]) for each in stored["kvs"]}
    return {(key, revision) for key, revision in revisions if not key.startswith(_HEARTBEATS)}


async def _broken_paths(client: Client, saboteur: Saboteur) -> AsyncIterator[str]:
    """From each node, the Service's name must lead to all of its pods, and to nothing else."""
    serving = {
        pod["metadata"]["name"] for pod in (await client.list(PODS, NAMESPACE, labels="app=web")).items
    }
    for witness in (await client.list(PODS, NAMESPACE, labels="app=witness")).items:
        name = witness["metadata"]["name"]
        node = witness["spec"]["nodeName"]
        try:
            answers = await saboteur.kubectl(
                "exec", f"--namespace={NAMESPACE}", name, "--", "sh", "-ec", _ASK_WEB
            )
        except CommandError as error:
            yield f"{node} cannot reach the Service web: {str(error).splitlines()[-1]}"
        else:
            if (reached := set(answers.split())) != serving:
                yield f"{node} reaches {sorted(reached)} in place of {sorted(serving)}"


async def _problems(client: Client, saboteur: Saboteur) -> AsyncIterator[str]:
    # The clients may have left a wish that cannot be met.
    await client.patch(DEPLOYMENTS, NAMESPACE, "web", {"spec": {"replicas": _REPLICAS}})
    for process in (await saboteur.status())["processes"]:
        if process["state"] != "running":
            yield f"{process['name']} is {process['state']}"
    for node in (await client.list(NODES)).items:
        if (name := node["metadata"]["name"]) in SPARE_NODES:
            await client.delete(NODES, "", name)
        elif not has_condition(node, "Ready") or node["spec"].get("taints"):
            yield f"{name} is not ready"
    for resource in DEPLOYMENTS, STATEFUL_SETS, DAEMON_SETS:
        workloads: list[Any] = (await client.list(resource, NAMESPACE)).items
        for each in workloads:
            status = each["status"]
            wanted = each["spec"].get("replicas", 2)
            counts = (
                ("numberReady",)
                if resource is DAEMON_SETS
                else ("replicas", "updatedReplicas", "readyReplicas")
            )
            if status.get("observedGeneration") != each["metadata"]["generation"] or any(
                status.get(count) != wanted for count in counts
            ):
                yield f"{each['metadata']['name']} wants {wanted} pods: { {it: status.get(it) for it in counts} }"
    for job in (await client.list(JOBS, NAMESPACE)).items:
        if not has_condition(job, "Complete"):
            yield f"{job['metadata']['name']} is not complete: {job['status']}"
    for pod in (await client.list(PODS, NAMESPACE)).items:
        if is_terminating(pod) or pod["status"]["phase"] == "Pending":
            yield f"{pod['metadata']['name']} is {'terminating' if is_terminating(pod) else 'pending'}"
    for service in "web", "kubernetes", "kube-dns":
        slices = (await client.list(ENDPOINT_SLICES, labels=f"kubernetes.io/service-name={service}")).items
        ready = sum(it["conditions"]["ready"] for each in slices for it in each.get("endpoints") or ())
        if ready != _REPLICAS:
            yield f"the Service {service} has {ready} endpoints"
