"""The flags of kube-network-policy."""

import socket
from collections.abc import Iterator
from ipaddress import IPv4Network
from pathlib import Path

from kubekit.component_base.client_options import ClientOptions
from kubekit.component_base.options import HostPort, flag, group
from kubekit.component_base.program import ProgramOptions


class NetworkPolicyOptions(ProgramOptions):
    """Network policy flags"""

    cluster_cidr: IPv4Network | None = flag(None, "The pods' range. It is required.")
    hostname_override: str = flag("", "The name of our Node, if it is not the host's.")
    cni_cache_dir: Path = flag("/var/lib/cni", "Where the container runtime keeps the CNI plugins' results.")
    healthz_bind_address: HostPort = flag("127.0.0.1:10266", "Where /healthz and /metrics are served.")
    close: bool = flag(
        False, "If the node has no rules yet, cut its pods off until the agent runs. Then exit."
    )
    cleanup: bool = flag(False, "Remove the rules, and exit.")

    client: ClientOptions = group()

    def complete(self) -> None:
        if self.cleanup and not self.client.kubeconfig:
            self.client.master = "https://localhost"  # never asked

    def problems(self) -> Iterator[str]:
        if not self.cluster_cidr and not self.cleanup:
            yield "--cluster-cidr is required"

    @property
    def node_name(self) -> str:
        return (self.hostname_override.strip() or socket.gethostname()).lower()
