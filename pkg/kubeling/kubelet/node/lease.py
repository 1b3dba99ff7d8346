"""The node's heartbeat: a Lease, which is far cheaper to renew than the Node's status."""

import asyncio

from kubekit.api.coordination_v1 import Lease
from kubekit.api.resources import LEASES
from kubekit.apimachinery import alarms, clock
from kubekit.apimachinery.backoff import Backoff
from kubekit.apimachinery.errors import ApiError
from kubekit.apimachinery.klog import get_logger
from kubekit.apimachinery.times import format_micro_time
from kubekit.client.rest import Client
from kubeling.kubelet.node.identity import NodeIdentity

log = get_logger(__name__)
_NAMESPACE = "kube-node-lease"


async def renew_lease_forever(client: Client, node: NodeIdentity, duration: int) -> None:
    await node.known.wait()
    interval = duration / 4
    lease = None
    backoff = Backoff(0.2, min(7, interval))
    while True:
        try:
            # Hollow nodes share a client. If waiting for a turn counted as a failure, an overload would feed itself.
            async with client.turns.to_send_a_heartbeat(interval), asyncio.timeout(max(interval, 5)):
                lease = await _renew(client, node, duration, lease, clock.now())
        except (ApiError, TimeoutError) as error:
            log.error("Could not renew the node's lease", error)
            lease = None
            await alarms.sleep(backoff.next_delay())
        else:
            backoff.reset()
            await alarms.sleep(interval)


async def _renew(client: Client, node: NodeIdentity, duration: int, last: Lease | None, now: float) -> Lease:
    last = last or await client.find(LEASES, _NAMESPACE, node.name)
    lease: Lease = {
        "metadata": last["metadata"] if last else {"namespace": _NAMESPACE, "name": node.name},
        "spec": {
            "holderIdentity": node.name,
            "leaseDurationSeconds": duration,
            "renewTime": format_micro_time(now),
        },
    }
    uid = node.node["metadata"]["uid"]
    lease["metadata"]["ownerReferences"] = [
        {"apiVersion": "v1", "kind": "Node", "name": node.name, "uid": uid}
    ]
    return await (client.update(LEASES, lease) if last else client.create(LEASES, lease))
