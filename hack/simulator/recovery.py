"""After the last fault has healed: everything must converge, and then the writes must stop."""

import asyncio
import contextlib
from collections.abc import Iterator

from fault_run.history import Object, Recovery
from kubekit.apimachinery import clock
from kubekit.apimachinery.errors import ApiError
from kubekit.apimachinery.objects import controller_of, has_condition, is_terminating, key_of, labels_of
from kubekit.component_helpers.pods import is_ready
from kubeling.testing.simulation.ledger import Change, Ledger
from kubeling.testing.simulation.promises import has_ended
from kubeling.testing.simulation.world import World

from .workloads import NAMESPACE, ask_for_the_possible

# A controller that has failed often waits up to five minutes before it tries again.
LIMIT_SECONDS = 600
_QUIET_SECONDS = 30


async def recover(world: World) -> Recovery:
    """A quiet spell with nothing amiss must begin within the limit."""
    healed = clock.monotonic()
    written: list[str] = []

    def note(change: Change) -> None:
        if not change.is_heartbeat and not _is_node_heartbeat(change):
            written.append(f"{change.resource} {key_of(change.obj)}")

    world.ledger.listeners.append(note)
    asked = False
    while True:
        if not asked:
            with contextlib.suppress(ApiError):
                await ask_for_the_possible(world.admin)
                asked = True
        problems = list(_problems(world)) if asked else ["the administrator's requests fail"]
        recovery = Recovery(clock.monotonic() - healed, problems)
        if problems:
            await asyncio.sleep(2)
        else:
            written.clear()
            world.network.events_sent.clear()
            await asyncio.sleep(_QUIET_SECONDS)
            recovery.still_written = sorted({*written, *world.network.events_sent})
        if not (problems or recovery.still_written) or recovery.seconds > LIMIT_SECONDS:
            return recovery


def _is_node_heartbeat(change: Change) -> bool:
    """A kubelet reports every five minutes that nothing has changed."""

    def content(node: Object) -> object:
        conditions = [{**each, "lastHeartbeatTime": ""} for each in node["status"].get("conditions", ())]
        return node["spec"], {**node["status"], "conditions": conditions}

    return bool(
        change.resource == "nodes"
        and change.old
        and change.new
        and content(change.old) == content(change.new)
    )


def _problems(world: World) -> Iterator[str]:
    ledger = world.ledger
    for node in ledger.all("nodes"):
        if not has_condition(node, "Ready") or node["spec"].get("taints"):
            yield f"{key_of(node)} is not ready, or is tainted"
    yield from _leftovers(ledger)
    yield from _workloads(ledger)
    yield from _pods(world)
    yield from _services(ledger)
    for quota in ledger.all("resourcequotas"):
        for resource, used in quota["status"]["used"].items():
            counted = sum(not has_ended(obj) for obj in ledger.all(resource, quota["metadata"]["namespace"]))
            if int(used) != counted:
                yield f"the quota {key_of(quota)} shows {used} {resource}, and there are {counted}"
    for claim in ledger.all("persistentvolumeclaims"):
        volume = ledger.objects["persistentvolumes"].get(claim["spec"].get("volumeName"))
        if volume and volume["spec"].get("claimRef", {}).get("uid") != claim["metadata"]["uid"]:
            yield f"the claim {key_of(claim)} has the volume {key_of(volume)}, which is another's"
    for volume in ledger.all("persistentvolumes"):
        is_orphan = volume["spec"].get("claimRef", {}).get("uid") not in ledger.by_uid
        if is_orphan and volume["spec"]["persistentVolumeReclaimPolicy"] == "Delete":
            yield f"the volume {key_of(volume)} has outlived its claim"


def _leftovers(ledger: Ledger) -> Iterator[str]:
    for resource, objects in list(ledger.objects.items()):
        for key, obj in objects.items():
            metadata = obj["metadata"]
            if is_terminating(obj):
                yield f"{resource} {key} is still being deleted"
            if any(owner["uid"] not in ledger.by_uid for owner in metadata.get("ownerReferences", ())):
                yield f"{resource} {key} has an owner that is gone"
            if "namespace" in metadata and metadata["namespace"] not in ledger.objects["namespaces"]:
                yield f"{resource} {key} has outlived its namespace"


def _workloads(ledger: Ledger) -> Iterator[str]:
    for each in (*ledger.all("deployments"), *ledger.all("statefulsets")):
        status = each["status"]
        wanted = each["spec"]["replicas"]
        counts = {name: status.get(name, 0) for name in ("replicas", "updatedReplicas", "readyReplicas")}
        pods = ledger.all("pods", each["metadata"]["namespace"])
        counts["pods"] = sum(
            labels_of(pod).get("app") == each["metadata"]["name"] and not has_ended(pod) for pod in pods
        )
        if status.get("observedGeneration") != each["metadata"]["generation"] or {*counts.values()} != {
            wanted
        }:
            yield f"{key_of(each)} wants {wanted} pods: {counts}"
    for job in ledger.all("jobs"):
        if not (has_condition(job, "Complete") or has_condition(job, "Failed")):
            yield f"{key_of(job)} has not ended: {job['status']}"
    for cron_job in ledger.all("cronjobs"):
        if cron_job["status"].get("active"):
            yield f"{key_of(cron_job)} still lists a Job as active"


def _pods(world: World) -> Iterator[str]:
    running = {
        uid: (machine.name, key) for machine in world.machines.values() for key, uid in machine.running_pods()
    }
    for pod in world.ledger.all("pods"):
        if has_ended(pod):
            owner = controller_of(pod)
            if owner and owner["kind"] == "Job" and pod["metadata"].get("finalizers"):
                yield f"{key_of(pod)} has ended, and is still to be counted"
        elif not running.pop(pod["metadata"]["uid"], None) or not is_ready(pod):
            yield f"{key_of(pod)} does not run, or is not ready: it is {pod['status']['phase']}"
    for node, key in running.values():
        yield f"{key} still runs on {node}"


def _services(ledger: Ledger) -> Iterator[str]:
    pods = [
        pod for pod in ledger.all("pods", NAMESPACE) if labels_of(pod).get("app") == "web" and is_ready(pod)
    ]
    wanted = sorted(pod["status"]["podIP"] for pod in pods)
    slices = [
        each
        for each in ledger.all("endpointslices")
        if labels_of(each).get("kubernetes.io/service-name") == "web"
    ]
    listed = sorted(
        ip for each in slices for endpoint in each.get("endpoints") or () for ip in endpoint["addresses"]
    )
    if listed != wanted:
        yield f"the Service {NAMESPACE}/web leads to {listed} in place of {wanted}"
    held = {service["spec"]["clusterIP"] for service in ledger.all("services")}
    for address in sorted(held ^ ledger.objects["ipaddresses"].keys()):
        yield f"the address {address} is {'not claimed' if address in held else 'claimed by no Service'}"
