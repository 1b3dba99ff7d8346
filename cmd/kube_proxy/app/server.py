"""Runs kube-proxy, with its two ports for health and metrics."""

from starlette.responses import PlainTextResponse

from kube_proxy.app.options import ProxyOptions
from kubekit.apimachinery.tasks import background
from kubekit.component_base.health import health_routes, metrics_route
from kubekit.component_base.options import split_address
from kubekit.component_base.routing import application
from kubekit.component_base.serving import listen, serve
from kubeling.proxy.server import build_proxy, remove_rules


async def run(options: ProxyOptions) -> None:
    if options.cleanup:
        await remove_rules()
        return
    async with options.client.connect("kube-proxy") as client:
        proxy = build_proxy(options, client)
        health = application(proxy.health.routes())
        status = application(health_routes(), metrics_route())
        status.add_api_route("/proxyMode", lambda: PlainTextResponse(options.proxy_mode))
        health_listener = listen(*split_address(options.healthz_bind_address), "--healthz-bind-address")
        status_listener = listen(*split_address(options.metrics_bind_address), "--metrics-bind-address")
        async with background(serve(health, health_listener), serve(status, status_listener)):
            await client.wait_until_serving()
            await proxy.run()
