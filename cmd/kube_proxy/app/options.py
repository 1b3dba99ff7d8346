"""The flags of kube-proxy."""

from ipaddress import IPv4Network

from kubekit.component_base.client_options import ClientOptions
from kubekit.component_base.options import HostPort, flag, group
from kubekit.component_base.program import ProgramOptions


class ProxyOptions(ProgramOptions):
    """Proxy flags"""

    cluster_cidr: IPv4Network | None = flag(None, "The pods' range; traffic from elsewhere is masqueraded.")
    healthz_bind_address: HostPort = flag("0.0.0.0:10256", "Where /healthz is served.")
    metrics_bind_address: HostPort = flag("127.0.0.1:10249", "Where /metrics is served.")

    client: ClientOptions = group()
