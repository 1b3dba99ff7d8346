"""A load balancer for each Service that asks for one. A finalizer keeps the Service until it is released."""

import contextlib
import re
from dataclasses import replace

from kubekit.api.core_v1 import Node, Service
from kubekit.api.resources import SERVICES
from kubekit.apimachinery.addresses import canonical_ip
from kubekit.apimachinery.errors import NotFound
from kubekit.apimachinery.objects import Object, annotations_of, is_terminating, key_of, labels_of, split_key
from kubekit.component_helpers.services import TO_CONTROL_PLANES
from kubekit.controller import Loop
from kubeling.cloud.context import Context
from kubeling.cloud.provider import CloudError, LoadBalancer, own_provider_id

FINALIZER = "service.kubernetes.io/load-balancer-cleanup"
_EXCLUDED = "node.kubernetes.io/exclude-from-external-load-balancers"
_PROXY_HEALTH_PORT = 10256
# On the queue beside the Services' keys: look for load balancers whose Service went while we were away.
_SWEEP = ""


class ServiceController(Loop):
    name = "service-lb-controller"

    def __init__(self, context: Context) -> None:
        super().__init__(self.name)
        self._context = context
        self._provider = context.provider
        self._events = context.events
        self._services = context.informers.of(SERVICES)
        self._services.on_change(self._on_service)
        context.follow_nodes(self._as_member, self._on_members)

    async def side_work(self) -> None:
        self.queue.add(_SWEEP)

    def _on_service(self, old: Service | None, new: Service | None) -> None:
        for service in filter(None, (old, new)):
            if _wants_balancer(service) or FINALIZER in _finalizers(service):
                self.queue.add(key_of(service))

    def _on_members(self) -> None:
        for service in filter(_wants_balancer, self._services.all()):
            self.queue.add(key_of(service))

    def _as_member(self, node: Node) -> str | None:
        """Readiness plays no part: the balancer's own health checks are quicker."""
        leaving = is_terminating(node) or _EXCLUDED in labels_of(node)
        return None if leaving else own_provider_id(self._provider, node) or None

    async def sync(self, key: str) -> None:
        service = self._services.objects.get(key)
        if key == _SWEEP:
            for name in await self._provider.load_balancers():
                self.queue.add(name)
            return
        try:
            with contextlib.suppress(NotFound):
                await (
                    self._ensure(service)
                    if service and _wants_balancer(service)
                    else self._release(key, service)
                )
        except CloudError as error:
            if service:
                self._events.warning(
                    service, "SyncLoadBalancerFailed", f"Error syncing load balancer: {error}"
                )
            raise

    async def _ensure(self, service: Service) -> None:
        if FINALIZER not in _finalizers(service):
            self._events.normal(service, "EnsuringLoadBalancer", "Ensuring load balancer")
            service = await self._patch(service, {"finalizers": [*_finalizers(service), FINALIZER]})
        spec = service["spec"]
        shown = service.get("status", {}).get("loadBalancer", {}).get("ingress", [])
        balancer = LoadBalancer(
            key_of(service),
            sorted(filter(None, map(self._as_member, self._context.own_nodes()))),
            spec.get("healthCheckNodePort") or _PROXY_HEALTH_PORT,
            sticky=spec.get("sessionAffinity") == "ClientIP",
            required_address=canonical_ip(spec.get("loadBalancerIP", "")),
            last_address=shown[0].get("ip", "") if shown else "",
        )
        balancer = _to_control_planes(service, balancer) or balancer
        # "Proxy" tells kube-proxy to leave the address to the balancer.
        mode = "Proxy" if balancer.control_plane_ports else "VIP"
        ingress = [{"ip": await self._provider.ensure_load_balancer(balancer), "ipMode": mode}]
        if shown != ingress:
            await self._patch(service, {}, ingress=ingress)
            self._events.normal(service, "EnsuredLoadBalancer", "Ensured load balancer")

    async def _release(self, key: str, service: Service | None) -> None:
        await self._provider.delete_load_balancer(key)
        if service and FINALIZER in _finalizers(service):
            if service.get("status", {}).get("loadBalancer", {}).get("ingress"):
                service = await self._patch(service, {}, ingress=None)
            await self._patch(
                service, {"finalizers": [name for name in _finalizers(service) if name != FINALIZER]}
            )
            self._events.normal(service, "DeletedLoadBalancer", "Deleted load balancer")

    async def _patch(self, service: Service, metadata: Object, **status: object) -> Service:
        """Through the status subresource, so that we need no right to change a Service's spec."""
        metadata = metadata | {"resourceVersion": service["metadata"]["resourceVersion"]}
        patch = {"metadata": metadata, "status": {"loadBalancer": status}}
        return await self._context.client.patch(
            SERVICES, *split_key(key_of(service)), patch, subresource="status"
        )


def _to_control_planes(service: Service, balancer: LoadBalancer) -> LoadBalancer | None:
    """kube-ingress asks for this. In another namespace it would let a user open the control planes' ports."""
    health_port = annotations_of(service).get(TO_CONTROL_PLANES, "")
    if service["metadata"]["namespace"] != "kube-system" or not re.fullmatch(r"[0-9]{1,5}", health_port):
        return None
    if not 0 < int(health_port) < 65536:
        return None
    ports = [
        (each["port"], target)
        for each in service["spec"]["ports"]
        if isinstance(target := each["targetPort"], int) and each["protocol"] == "TCP"
    ]
    return replace(balancer, health_check_port=int(health_port), control_plane_ports=ports)


def _wants_balancer(service: Service) -> bool:
    """One with a class is another controller's."""
    spec = service["spec"]
    return (
        spec.get("type") == "LoadBalancer"
        and not spec.get("loadBalancerClass")
        and not is_terminating(service)
    )


def _finalizers(service: Service) -> list[str]:
    return service["metadata"].get("finalizers", [])
