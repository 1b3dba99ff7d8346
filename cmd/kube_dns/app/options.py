"""The flags of kube-dns."""

from collections.abc import Iterator
from ipaddress import IPv4Address, ip_address
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field

from kubekit.apimachinery import names
from kubekit.apimachinery.config_files import ConfigError
from kubekit.component_base.client_options import ClientOptions
from kubekit.component_base.options import HostPort, Port, flag, group, split_address
from kubekit.component_base.program import ProgramOptions
from kubekit.component_helpers.resolv_conf import parse_resolv_conf


def _domain(text: str) -> str:
    domain = text.lower().removesuffix(".")
    if complaint := names.dns_subdomain(domain):
        raise ValueError(complaint)
    return domain


def _server(text: str) -> tuple[str, int]:
    has_port = text.count(":") == 1 or text.startswith("[")
    address, port = split_address(text) if has_port else (text, 53)
    return str(ip_address(address)), port


class DnsOptions(ProgramOptions):
    """DNS flags"""

    domain: Annotated[str, AfterValidator(_domain)] = flag("cluster.local", "The cluster's domain.")
    dns_bind_address: IPv4Address = flag("0.0.0.0", "The address to answer on.")
    dns_port: Port = flag(53, "The port to answer on, over UDP and TCP.")
    ttl: Annotated[int, Field(ge=0, le=3600)] = flag(5, "For how many seconds clients may keep an answer.")
    nameservers: list[str] = flag([], "Who is asked about other names, as address or address:port.")
    resolv_conf: str = flag(
        "/etc/resolv.conf", "The file that names them if --nameservers is unset; may be empty."
    )
    healthz_bind_address: HostPort = flag(
        "0.0.0.0:8081", "Where /healthz and /metrics are served; port 0 serves nothing."
    )

    client: ClientOptions = group()

    def problems(self) -> Iterator[str]:
        try:
            self.upstreams()
        except ConfigError as error:
            yield from error.problems

    def upstreams(self) -> list[tuple[str, int]]:
        texts = self.nameservers
        source = "--nameservers"
        try:
            if not texts and self.resolv_conf:
                source = f"--resolv-conf: {self.resolv_conf}"
                texts = parse_resolv_conf(Path(self.resolv_conf).read_text("utf-8-sig", "replace")).servers
            return list(map(_server, texts))
        except (OSError, ValueError) as error:
            raise ConfigError(f"{source}: {getattr(error, 'strerror', error)}") from None
