"""Runs kube-ingress, with its port for health and metrics."""

import contextlib
import socket
from ipaddress import IPv4Address
from urllib.parse import urlsplit

from kube_ingress.app.options import IngressOptions
from kubekit.apimachinery.config_files import ConfigError
from kubekit.apimachinery.tasks import background
from kubekit.component_base.health import health_routes, metrics_route
from kubekit.component_base.options import split_address
from kubekit.component_base.routing import application
from kubekit.component_base.serving import listen, serve
from kubeling.ingress.controller import IngressController, Settings
from kubeling.ingress.entrances import Exposure

# Reserved for documentation, so the way to it is the default route.
_FAR_AWAY = "192.0.2.1"


async def run(options: IngressOptions) -> None:
    health_host, health_port = split_address(options.healthz_bind_address)
    listener = listen(health_host, health_port, "--healthz-bind-address")
    async with options.client.connect("kube-ingress") as client:
        addresses = options.proxy_addresses or [_own_address(options.bind_address, client.config.server)]
        exposure = Exposure(
            addresses, options.http_port, options.https_port, health_port if options.load_balancers else 0
        )
        settings = Settings(options.haproxy, options.work_dir, str(options.bind_address), exposure)
        controller = IngressController(client, settings)

        async def serving() -> str | None:
            return None if controller.is_ready else "the proxy is not up to date"

        status = application(health_routes(ready={"proxy": serving}), metrics_route())
        async with background(serve(status, listener)):
            await client.wait_until_serving()
            await controller.run()


def _own_address(bind_address: IPv4Address, api_server: str) -> str:
    """The one from which this host would reach the API server, or else the world. No packet is sent."""
    if not bind_address.is_unspecified and not bind_address.is_loopback:
        return str(bind_address)
    for target in urlsplit(api_server).hostname or "", _FAR_AWAY:
        with contextlib.suppress(OSError), socket.socket(type=socket.SOCK_DGRAM) as probe:
            probe.connect((target, 443))
            if not IPv4Address(address := probe.getsockname()[0]).is_loopback:
                return str(address)
    raise ConfigError("cannot find this host's address: set --proxy-addresses")
