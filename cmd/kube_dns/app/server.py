"""Wires kube-dns together: informers, the zone that reads them, and the servers."""

from kube_dns.app.options import DnsOptions
from kubekit.api.resources import ENDPOINT_SLICES, SERVICES
from kubekit.apimachinery.tasks import background
from kubekit.client.informer import Informers
from kubekit.component_base.health import health_routes, metrics_route
from kubekit.component_base.options import split_address
from kubekit.component_base.routing import application
from kubekit.component_base.serving import listen, serve
from kubeling.dns.resolver import Resolver
from kubeling.dns.server import DnsServer
from kubeling.dns.zone import Zone


async def run(options: DnsOptions) -> None:
    server = DnsServer(str(options.dns_bind_address), options.dns_port)
    async with options.client.connect("kube-dns") as client:
        informers = Informers(client)
        zone = Zone(options.domain, informers.of(SERVICES), informers.of(ENDPOINT_SLICES))
        async with background(_serve_health(options.healthz_bind_address, server)):
            await client.wait_until_serving()
            async with background(informers.run()):
                # Questions wait until then: a wrong "no such name" would be believed.
                await informers.wait_until_synced()
                await server.serve(Resolver(zone, options.ttl, options.upstreams()).respond)


async def _serve_health(address: str, server: DnsServer) -> None:
    host, port = split_address(address)
    if not port:
        return

    async def synced() -> str | None:
        return None if server.serving else "the Services are not known yet"

    app = application(health_routes(ready={"informer-sync": synced}), metrics_route())
    await serve(app, listen(host, port, "--healthz-bind-address"))
