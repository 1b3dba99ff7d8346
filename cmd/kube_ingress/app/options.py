"""The flags of kube-ingress."""

from collections.abc import Iterator
from ipaddress import IPv4Address
from pathlib import Path

from kubekit.apimachinery.addresses import parse_ip
from kubekit.component_base.client_options import ClientOptions
from kubekit.component_base.options import HostPort, Port, flag, group
from kubekit.component_base.program import ProgramOptions


class IngressOptions(ProgramOptions):
    """Ingress flags"""

    bind_address: IPv4Address = flag("0.0.0.0", "The address on which the proxy listens.")
    http_port: Port = flag(80, "The Ingresses' port for HTTP.")
    https_port: Port = flag(443, "The Ingresses' port for HTTPS.")
    proxy_addresses: list[str] = flag(
        [], "Where nodes reach the proxy; with several copies, all of them. Unset, it is this host's address."
    )
    load_balancers: bool = flag(False, "Ask the lab's cloud for the addresses of Ingresses and Gateways.")
    haproxy: str = flag("haproxy", "The HAProxy program, 2.6 or later.")
    work_dir: Path = flag("/run/kube-ingress", "The folder for the proxy's configuration and certificates.")
    healthz_bind_address: HostPort = flag("0.0.0.0:10254", "Where /healthz and /metrics are served.")

    client: ClientOptions = group()

    def problems(self) -> Iterator[str]:
        if not self.http_port or not self.https_port or self.http_port == self.https_port:
            yield "--http-port and --https-port must be two ports"
        for text in self.proxy_addresses:
            address = parse_ip(text)
            if not address or str(address) != text or address.version != 4 or address.is_loopback:
                yield f"--proxy-addresses: {text!r} is not an IPv4 address that other hosts can reach"
