"""What the supervisor learns from the cluster's own API: whether it is usable, and its nodes' pod ranges."""

import asyncio
from collections.abc import Awaitable, Callable

from kubekit.api.core_v1 import Node
from kubekit.api.resources import NODES, SERVICE_ACCOUNTS
from kubekit.apimachinery.clock import REAL_CLOCK
from kubekit.apimachinery.errors import ApiError
from kubekit.apimachinery.objects import condition_of, key_of
from kubekit.apimachinery.tasks import run_all
from kubekit.apimachinery.times import parse_time
from kubekit.client.config import ClientConfig
from kubekit.client.informer import Informer
from kubekit.client.rest import APPLY_PATCH, Client
from kubekit.client.workqueue import WorkQueue
from kubekit.component_base.version import user_agent
from kubekit.component_helpers.taints import NOT_READY, UNREACHABLE
from kubeling.lab.identities import access_objects
from kubeling.lab.serving_certificates import AddressOf, approve_serving_certificates
from kubeling.lab.storage import ensure_default_storage_class

_APPLY = {"fieldManager": "kubeling", "force": "true"}


class ClusterView:
    def __init__(self, config: ClientConfig, route_pods: Callable[[str, str], Awaitable[None]]) -> None:
        self.client = Client(config, user_agent("kubeling"))
        self.nodes = Informer(self.client, NODES)
        self._route_pods = route_pods
        self._routed: set[str] = set()
        self._to_route = WorkQueue[str]("pod-routes")
        self.nodes.on_change(self._on_node)

    async def run(self, address_of: AddressOf) -> None:
        await run_all(
            approve_serving_certificates(self.client, address_of),
            self.nodes.run(),
            self._to_route.run(self._route),
        )

    async def wait_for_api(self) -> None:
        await _until(lambda: self.client.request("GET", "/version"))

    async def grant_access(self, bootstrap_token: str) -> None:
        for resource, obj in access_objects(bootstrap_token):
            meta, typed = obj["metadata"], obj | {"apiVersion": resource.api_version, "kind": resource.kind}
            path = resource.path(meta.get("namespace", ""), meta["name"])
            await self.client.request("PATCH", path, typed, content_type=APPLY_PATCH, query=_APPLY)

    async def wait_for_controllers(self) -> None:
        """Until then no pod can be created."""
        await _until(lambda: self.client.get(SERVICE_ACCOUNTS, "default", "default"))
        await ensure_default_storage_class(self.client)

    async def wait_for_node(self, name: str, since: float) -> None:
        """`since` keeps us from believing what the node said before it was restarted."""
        while not ((node := self.nodes.get("", name)) and name in self._routed and _is_usable(node, since)):
            await REAL_CLOCK.sleep(0.02)

    def readiness_of(self, name: str) -> str:
        node = self.nodes.get("", name)
        ready = node and condition_of(node, "Ready")
        return "Unregistered" if not ready else "Ready" if ready["status"] == "True" else "NotReady"

    def _on_node(self, old: Node | None, new: Node | None) -> None:
        if new and (not old or old["spec"].get("podCIDR") != new["spec"].get("podCIDR")):
            self._to_route.add(key_of(new))

    async def _route(self, name: str) -> None:
        node = self.nodes.get("", name)
        if node and "podCIDR" in node["spec"]:
            await self._route_pods(name, node["spec"]["podCIDR"])
            self._routed.add(name)


def _is_usable(node: Node, since: float) -> bool:
    ready = condition_of(node, "Ready")
    return (
        ready is not None
        and ready["status"] == "True"
        and parse_time(ready["lastHeartbeatTime"]) >= since // 1
        and not any(taint["key"] in (NOT_READY, UNREACHABLE) for taint in node["spec"].get("taints", ()))
    )


async def _until(request: Callable[[], Awaitable[object]]) -> None:
    while True:
        try:
            await request()
        except ApiError:
            await asyncio.sleep(0.03)
        else:
            return
