"""Registers the Node, and keeps its status current."""

import contextlib
from typing import cast

from kubekit.api.core_v1 import ContainerImage, Node, NodeAddress, NodeCondition
from kubekit.api.resources import NODES
from kubekit.apimachinery import clock
from kubekit.apimachinery.addresses import canonical_cidr
from kubekit.apimachinery.backoff import Backoff
from kubekit.apimachinery.errors import AlreadyExists, ApiError
from kubekit.apimachinery.klog import get_logger
from kubekit.apimachinery.objects import Object, clone, labels_of, with_condition
from kubekit.apimachinery.tasks import background
from kubekit.client.informer import Informer
from kubekit.client.rest import STRATEGIC_PATCH, Client
from kubekit.component_base.version import git_version
from kubeling.kubelet.context import KubeletContext
from kubeling.kubelet.runtime.connection import RuntimeFailure

log = get_logger(__name__)
_NAMES_PER_IMAGE = 5
_NODE_SPECIFIC_LABELS = ("kubernetes.io/hostname", "kubernetes.io/os", "kubernetes.io/arch")


class NodeStatusReporter:
    def __init__(self, kubelet: KubeletContext, client: Client) -> None:
        self._kubelet = kubelet
        self._client = client
        self._identity = kubelet.node
        self._settings = kubelet.config.node
        self._registration = clone(self._identity.node)
        self._informer = Informer(client, NODES, fields=f"metadata.name={self._identity.name}")
        self._images: list[ContainerImage] = []
        self._sent: Object = {}
        self._sent_at = 0.0

    async def run(self) -> None:
        self._informer.on_change(self._on_node)
        await self._client.wait_until_serving()
        async with background(self._informer.run()):
            backoff = Backoff(0.1, 7)
            registered = not self._settings.register_node
            while True:
                pause = self._settings.node_status_update_frequency
                try:
                    if not registered:
                        await self._register()
                        registered = True
                    await self._report()
                    backoff.reset()
                except ApiError as error:
                    log.error("Could not report the node's status", error)
                    pause = min(pause, backoff.next_delay())
                await clock.wait(self._kubelet.readiness.changed, pause)

    def _on_node(self, old: Node | None, node: Node | None) -> None:
        if node:
            self._identity.node = node
            self._identity.known.set()
            self._kubelet.readiness.set_pod_range(canonical_cidr(node["spec"].get("podCIDR", "")))
            if self._is_misrepresented(node) or _capacity_of(node) != _capacity_of(old):
                self._kubelet.readiness.changed.set()
            if _is_cordoned(node) != _is_cordoned(old):
                self._record("NodeNotSchedulable" if _is_cordoned(node) else "NodeSchedulable")

    def _is_misrepresented(self, node: Node) -> bool:
        """The node controller sets the conditions to Unknown when it has not heard from us."""
        shown = {c["type"]: c["status"] for c in (node.get("status", {}).get("conditions") or ())}
        return any(shown.get(c["type"]) != c["status"] for c in self._kubelet.readiness.conditions())

    async def _register(self) -> None:
        status = self._stamped(await self._status(), [])
        try:
            await self._client.create(NODES, cast(Node, {**self._registration, "status": status}))
            log.info("Registered the node", node=self._identity.name)
        except AlreadyExists:
            labels = {name: labels_of(self._registration)[name] for name in _NODE_SPECIFIC_LABELS}
            await self._client.patch(NODES, "", self._identity.name, {"metadata": {"labels": labels}})

    async def _report(self) -> None:
        if not self._informer.get("", self._identity.name):
            return  # its appearance wakes us
        status = await self._status()
        node = self._identity.node
        overdue = clock.monotonic() - self._sent_at >= self._settings.node_status_report_frequency
        if status == self._sent and not overdue and not self._is_misrepresented(node):
            return
        began = clock.monotonic()
        old = node.get("status", {}).get("conditions") or []
        patch = self._stamped(status, old)
        if "addresses" in patch:
            patch["addresses"] = [*patch["addresses"], {"$patch": "replace"}]
        name = self._identity.name
        self._identity.node = await self._client.patch(
            NODES, "", name, {"status": patch}, subresource="status", content_type=STRATEGIC_PATCH
        )
        self._sent = status
        self._sent_at = began
        self._record_transitions(old, status["conditions"])

    async def _status(self) -> Object:
        kubelet = self._kubelet
        identity = self._identity
        with contextlib.suppress(RuntimeFailure):
            self._images = await self._list_images()
        devices_present, devices_healthy = kubelet.devices.counts()
        info = kubelet.runtime_info
        versions = {
            "containerRuntimeVersion": f"{info.name}://{info.version}",
            "kubeletVersion": git_version(),
        }
        status: Object = {
            "capacity": {name: str(amount) for name, amount in (identity.capacity | devices_present).items()},
            "allocatable": {
                name: str(amount) for name, amount in (identity.allocatable | devices_healthy).items()
            },
            "conditions": list(kubelet.readiness.conditions()),
            "daemonEndpoints": {"kubeletEndpoint": {"Port": kubelet.config.server.port}},
            "nodeInfo": identity.machine.description | versions,
            "images": self._images,
        }
        # Extended resources that an administrator has put into the capacity.
        for name, amount in identity.node.get("status", {}).get("capacity", {}).items():
            status["allocatable"].setdefault(name, amount)
        # A cloud controller owns the addresses once there are any.
        if not (kubelet.config.cloud_provider and identity.node.get("status", {}).get("addresses")):
            status["addresses"] = [
                NodeAddress(type="InternalIP", address=identity.address),
                NodeAddress(type="Hostname", address=identity.name),
            ]
        return status

    async def _list_images(self) -> list[ContainerImage]:
        limit = self._settings.node_status_max_images
        largest = sorted(await self._kubelet.runtime.images(), key=lambda image: (-image.size, image.id))
        return [
            {
                "names": [*sorted(image.repo_digests), *sorted(image.repo_tags)][:_NAMES_PER_IMAGE],
                "sizeBytes": image.size,
            }
            for image in largest[: None if limit < 0 else limit]
        ]

    def _stamped(self, status: Object, old: list[NodeCondition]) -> Object:
        now = clock.timestamp()
        conditions = []
        for condition in status["conditions"]:
            previous = [c for c in old if c["type"] == condition["type"]]
            conditions += with_condition(previous, {**condition, "lastHeartbeatTime": now}, now)
        return status | {"conditions": conditions}

    def _record_transitions(self, old: list[NodeCondition], new: list[NodeCondition]) -> None:
        before = {condition["type"]: condition["status"] for condition in old}
        for condition in new:
            if before.get(condition["type"]) != condition["status"]:
                self._record(condition["reason"].replace("Kubelet", "Node"))

    def _record(self, reason: str) -> None:
        message = f"Node {self._identity.name} status is now: {reason}"
        self._kubelet.events.normal(self._identity.reference, reason, message)


def _is_cordoned(node: Node | None) -> bool:
    return node is not None and node["spec"].get("unschedulable", False)


def _capacity_of(node: Node | None) -> object:
    """An administrator may add an extended resource to it."""
    return node and node.get("status", {}).get("capacity")
