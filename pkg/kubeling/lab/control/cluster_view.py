"""What the supervisor learns from the cluster's own API: whether it is usable yet."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from typing import Any

from kubekit.api.core_v1 import Node
from kubekit.api.resource import Resource
from kubekit.api.resources import INGRESS_CLASSES, NODES, SERVICE_ACCOUNTS
from kubekit.apimachinery.errors import ApiError, ServiceUnavailable, Timeout, Unreachable
from kubekit.apimachinery.objects import Object, condition_of
from kubekit.apimachinery.tasks import run_all
from kubekit.apimachinery.times import parse_time
from kubekit.client.config import ClientConfig
from kubekit.client.informer import Informer
from kubekit.client.rest import APPLY_PATCH, Client
from kubekit.component_base.version import user_agent
from kubekit.component_helpers.ingress import CLASS_NAME
from kubekit.component_helpers.taints import CLOUD_SHUTDOWN, CLOUD_UNINITIALIZED, NOT_READY, UNREACHABLE
from kubeling.lab.control.serving_certificates import AddressOf, approve_serving_certificates
from kubeling.lab.control.storage import ensure_default_storage_class
from kubeling.lab.programs.identities import access_objects

# As while etcd elects a leader, or the balancer moves its clients.
_PASSING = (Unreachable, ServiceUnavailable, Timeout)
_APPLY = {"fieldManager": "kubeling", "force": "true"}


class ClusterView:
    def __init__(self, config: ClientConfig) -> None:
        self.client = Client(config, user_agent("kubeling"))
        self.nodes = Informer(self.client, NODES)

    async def run(self, address_of: AddressOf) -> None:
        await run_all(
            approve_serving_certificates(self.client, address_of),
            self.nodes.run(),
        )

    async def wait_for_api(self) -> None:
        async def ask_whether_ready() -> None:
            async with self.client.stream("GET", "/readyz", accept="*/*"):
                pass

        await _until(ask_whether_ready)

    async def grant_access(self, bootstrap_token: str) -> None:
        *roles, token = access_objects(bootstrap_token)
        await run_all(*(self.apply([each]) for each in roles))
        await self.apply([token])

    async def apply(self, objects: Iterable[tuple[Resource[Any], Object]]) -> None:
        for resource, obj in objects:
            meta = obj["metadata"]
            typed = obj | {"apiVersion": resource.api_version, "kind": resource.kind}
            path = resource.path(meta.get("namespace", ""), meta["name"])
            write = partial(self.client.request, "PATCH", path, typed, content_type=APPLY_PATCH, query=_APPLY)
            await _until(write, despite=_PASSING)

    async def wait_for_controllers(self) -> None:
        """Until then no pod can be created."""
        await _until(lambda: self.client.get(SERVICE_ACCOUNTS, "default", "default"))
        await _until(partial(ensure_default_storage_class, self.client), despite=_PASSING)

    async def wait_for_ingress_class(self) -> None:
        """Until then a new Ingress would get no class."""
        await _until(lambda: self.client.get(INGRESS_CLASSES, "", CLASS_NAME))

    async def wait_for_node(self, name: str, since: float) -> None:
        """`since` keeps us from believing what the node said before it was restarted."""
        while not ((node := self.nodes.get("", name)) and _is_usable(node, since)):
            await asyncio.sleep(0.02)

    async def wait_for_cloud(self, name: str, is_routed: Callable[[str], bool]) -> None:
        """Until cloud-controller-manager has done its part for a node."""
        while True:
            spec = (self.nodes.get("", name) or {}).get("spec", {})
            taints = {taint["key"] for taint in spec.get("taints", ())}
            if is_routed(spec.get("podCIDR", "")) and not taints & {CLOUD_UNINITIALIZED, CLOUD_SHUTDOWN}:
                return
            await asyncio.sleep(0.02)

    def readiness_of(self, name: str) -> str:
        node = self.nodes.get("", name)
        ready = node and condition_of(node, "Ready")
        return "Unregistered" if not ready else "Ready" if ready["status"] == "True" else "NotReady"


def _is_usable(node: Node, since: float) -> bool:
    ready = condition_of(node, "Ready")
    return (
        ready is not None
        and "podCIDR" in node["spec"]
        and ready["status"] == "True"
        and parse_time(ready["lastHeartbeatTime"]) >= since // 1
        and not any(taint["key"] in (NOT_READY, UNREACHABLE) for taint in node["spec"].get("taints", ()))
    )


async def _until(
    request: Callable[[], Awaitable[object]], despite: tuple[type[ApiError], ...] = (ApiError,)
) -> None:
    while True:
        try:
            await request()
        except despite:
            await asyncio.sleep(0.03)
        else:
            return
