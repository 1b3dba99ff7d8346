"""Runs kube-dns, with its port for health and metrics."""

from kube_dns.app.options import DnsOptions
from kubekit.apimachinery.tasks import background
from kubekit.component_base.health import health_routes, metrics_route
from kubekit.component_base.options import split_address
from kubekit.component_base.routing import application
from kubekit.component_base.serving import listen, serve
from kubeling.dns.server import DnsServer
from kubeling.dns.service import running_resolver


async def run(options: DnsOptions) -> None:
    server = DnsServer(str(options.dns_bind_address), options.dns_port)
    health = _serve_health(options.healthz_bind_address, server)
    async with options.client.connect("kube-dns") as client, background(health):
        await client.wait_until_serving()
        async with running_resolver(client, options.domain, options.ttl, options.upstreams()) as resolver:
            await server.serve(resolver.respond)


async def _serve_health(address: str, server: DnsServer) -> None:
    host, port = split_address(address)
    if not port:
        return

    async def synced() -> str | None:
        return None if server.serving else "the Services are not known yet"

    app = application(health_routes(ready={"informer-sync": synced}), metrics_route())
    await serve(app, listen(host, port, "--healthz-bind-address"))
