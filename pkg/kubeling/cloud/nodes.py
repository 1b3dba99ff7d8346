"""Keeping Nodes true to their machines: initialised when new, marked when stopped, removed when gone."""

import contextlib

from kubekit.api.core_v1 import Node, NodeAddress, Taint
from kubekit.api.resources import NODES
from kubekit.apimachinery.errors import NotFound
from kubekit.apimachinery.klog import get_logger
from kubekit.apimachinery.objects import Object, has_condition, key_of, labels_of
from kubekit.apimachinery.tasks import gather_all
from kubekit.component_helpers.taints import CLOUD_SHUTDOWN, CLOUD_UNINITIALIZED
from kubekit.controller import Loop
from kubeling.cloud.context import Context
from kubeling.cloud.provider import Machine, own_provider_id

log = get_logger(__name__)


class _MachineWatcher(Loop):
    """A cloud announces nothing, so its machines are listed once a period, and whenever a Node changes."""

    name: str

    def __init__(self, context: Context, period: float) -> None:
        super().__init__(self.name)
        self._context = context
        self._period = period
        self._nodes = context.informers.of(NODES)
        context.follow_nodes(self._aspect, lambda: self.queue.add("nodes"))

    async def reconcile(self, node: Node, machine: Machine | None) -> None:
        raise NotImplementedError

    def _aspect(self, node: Node) -> object:
        if not self._concerns(node):
            return None
        return node["spec"], has_condition(node, "Ready"), node.get("status", {}).get("addresses")

    def _concerns(self, node: Node) -> bool:
        waits = not node["spec"].get("providerID") and _has_taint(node, CLOUD_UNINITIALIZED)
        return waits or bool(own_provider_id(self._context.provider, node))

    async def sync(self, key: str) -> None:
        self.queue.add_after(key, self._period)
        # Nodes first: a machine is older than its Node, so one that is missing afterwards has really gone.
        nodes = list(filter(self._concerns, self._nodes.all()))
        machines = await self._context.provider.machines()
        by_id = {m.provider_id: m for m in machines}
        by_name = {m.name: m for m in machines}

        async def visit(node: Node) -> None:
            provider_id = node["spec"].get("providerID")
            with contextlib.suppress(NotFound):
                await self.reconcile(
                    node, by_id.get(provider_id) if provider_id else by_name.get(key_of(node))
                )

        await gather_all(map(visit, nodes))

    async def _patch(self, node: Node, spec: Object, labels: dict[str, str]) -> None:
        """Taints are replaced as a whole, so only on the version that we read them from."""
        metadata = {"resourceVersion": node["metadata"]["resourceVersion"], "labels": labels}
        await self._context.client.patch(NODES, "", key_of(node), {"metadata": metadata, "spec": spec})


class CloudNodeController(_MachineWatcher):
    name = "cloud-node-controller"

    async def reconcile(self, node: Node, machine: Machine | None) -> None:
        if machine is None:
            return
        addresses = [
            NodeAddress(type="InternalIP", address=machine.address),
            NodeAddress(type="Hostname", address=machine.name),
        ]
        if node.get("status", {}).get("addresses") != addresses:
            patch = {"status": {"addresses": addresses}}
            node = await self._context.client.patch(NODES, "", key_of(node), patch, subresource="status")
        if _has_taint(node, CLOUD_UNINITIALIZED):
            spec = {"providerID": machine.provider_id, "taints": _taints_but(node, CLOUD_UNINITIALIZED)}
            await self._patch(node, spec, _missing_labels(node, machine))
            self._context.events.normal(node, "Synced", "The Node is initialized from its machine")


class CloudNodeLifecycleController(_MachineWatcher):
    name = "cloud-node-lifecycle-controller"

    async def reconcile(self, node: Node, machine: Machine | None) -> None:
        if machine:
            shut_down = not machine.running and not has_condition(node, "Ready")
            if shut_down != _has_taint(node, CLOUD_SHUTDOWN):
                added = [Taint(key=CLOUD_SHUTDOWN, effect="NoSchedule")] if shut_down else []
                await self._patch(node, {"taints": _taints_but(node, CLOUD_SHUTDOWN) + added}, {})
        # A Node that is Ready has a kubelet, whatever the cloud says.
        elif node["spec"].get("providerID") and not has_condition(node, "Ready"):
            log.info("Deleting a Node whose machine no longer exists", node=key_of(node))
            self._context.events.normal(node, "DeletingNode", "The Node's machine no longer exists")
            await self._context.client.delete(NODES, "", key_of(node), uid=node["metadata"]["uid"])


def _missing_labels(node: Node, machine: Machine) -> dict[str, str]:
    """Each fact also goes under its older name, by which old charts and volumes still select."""
    facts = [
        ("topology.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/zone", machine.zone),
        ("topology.kubernetes.io/region", "failure-domain.beta.kubernetes.io/region", machine.region),
        ("node.kubernetes.io/instance-type", "beta.kubernetes.io/instance-type", machine.instance_type),
    ]
    present = labels_of(node)
    missing = {}
    for name, older_name, of_machine in facts:
        value = present.get(name) or present.get(older_name) or of_machine
        for each in name, older_name:
            if value and each not in present:
                missing[each] = value
    return missing


def _has_taint(node: Node, key: str) -> bool:
    return any(taint["key"] == key for taint in node["spec"].get("taints", ()))


def _taints_but(node: Node, key: str) -> list[Taint]:
    return [taint for taint in node["spec"].get("taints", ()) if taint["key"] != key]
