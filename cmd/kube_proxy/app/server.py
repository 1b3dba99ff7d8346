"""Wires kube-proxy together: informers, the back end, and its two servers."""

from starlette.routing import Router

from kube_proxy.app.options import ProxyOptions
from kubekit.api.resources import ENDPOINT_SLICES, SERVICES
from kubekit.apimachinery.tasks import background
from kubekit.client.informer import Informers
from kubekit.client.workqueue import WorkQueue
from kubekit.component_base.health import health_routes, metrics_route
from kubekit.component_base.options import split_address
from kubekit.component_base.serving import listen, serve
from kubeling.proxy import iptables
from kubeling.proxy.model import ports_of, service_of


async def run(options: ProxyOptions) -> None:
    health = listen(*split_address(options.healthz_bind_address), "--healthz-bind-address")
    metrics = listen(*split_address(options.metrics_bind_address), "--metrics-bind-address")
    informers, queue = Informers(options.client.connect("kube-proxy")), WorkQueue[str]("proxy")
    services, slices = informers.of(SERVICES), informers.of(ENDPOINT_SLICES)
    for informer in services, slices:
        informer.on_change(lambda *_: queue.add("rules"))

    async def sync(_: str) -> None:
        by_service = slices.index(service_of)
        ports = [
            port
            for key, service in services.objects.items()
            for port in ports_of(service, by_service.get(key))
        ]
        await iptables.apply(iptables.nat_chains(ports, options.cluster_cidr))

    servers = (
        serve(Router(health_routes()), health),
        serve(Router([*health_routes(), metrics_route()]), metrics),
    )
    async with background(informers.run(), *servers):
        await informers.wait_until_synced()
        await queue.run(sync)
