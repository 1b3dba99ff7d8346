"""A route in the cloud's network for each Node's pod range, and a condition on the Node that says so."""

import contextlib
from ipaddress import IPv4Network

from kubekit.api.core_v1 import Node
from kubekit.api.resources import NODES
from kubekit.apimachinery import clock
from kubekit.apimachinery.addresses import canonical_cidr
from kubekit.apimachinery.errors import NotFound
from kubekit.apimachinery.objects import condition_of, key_of
from kubekit.apimachinery.tasks import gather_all
from kubekit.client.rest import STRATEGIC_PATCH
from kubekit.controller import Loop
from kubeling.cloud.context import Context
from kubeling.cloud.provider import CloudError, own_provider_id

_CONDITION = "NetworkUnavailable"


class RouteController(Loop):
    name = "node-route-controller"

    def __init__(self, context: Context, cluster_range: IPv4Network | None, period: float) -> None:
        super().__init__(self.name)
        self._context = context
        self._provider = context.provider
        self._cluster_range = cluster_range
        self._period = period
        context.follow_nodes(self._route_of, lambda: self.queue.add("routes"))

    async def side_work(self) -> None:
        self.queue.add("routes")

    def _route_of(self, node: Node) -> tuple[str, str] | None:
        pod_range = canonical_cidr(node["spec"].get("podCIDR", ""))
        provider_id = own_provider_id(self._provider, node)
        return (pod_range, provider_id) if pod_range and provider_id else None

    async def sync(self, key: str) -> None:
        self.queue.add_after(key, self._period)
        existing = await self._provider.routes()
        wanted = {route: node for node in self._context.own_nodes() if (route := self._route_of(node))}
        for pod_range in sorted(existing.keys() - dict(wanted.keys()).keys()):
            if self._cluster_range is None or IPv4Network(pod_range).subnet_of(self._cluster_range):
                await self._provider.delete_route(pod_range)
        await gather_all(
            self._ensure(node, *route, route in existing.items()) for route, node in wanted.items()
        )

    async def _ensure(self, node: Node, pod_range: str, provider_id: str, exists: bool) -> None:
        try:
            if not exists:
                await self._provider.set_route(pod_range, provider_id)
        except CloudError as error:
            self._context.events.warning(node, "FailedToCreateRoute", f"Could not route {pod_range}: {error}")
            await self._report(node, "True", "NoRouteCreated", "The node's pod range has no route")
            raise
        await self._report(node, "False", "RouteCreated", "The node's pod range has a route")

    async def _report(self, node: Node, status: str, reason: str, message: str) -> None:
        if (condition_of(node, _CONDITION) or {}).get("status") == status:
            return
        now = clock.timestamp()
        condition = {"type": _CONDITION, "status": status, "reason": reason, "message": message}
        patch = {
            "status": {"conditions": [condition | {"lastHeartbeatTime": now, "lastTransitionTime": now}]}
        }
        with contextlib.suppress(NotFound):
            await self._context.client.patch(
                NODES, "", key_of(node), patch, subresource="status", content_type=STRATEGIC_PATCH
            )
