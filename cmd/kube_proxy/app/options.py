"""The flags of kube-proxy. Most are its settings, which kubeling.proxy.options declares."""

from collections.abc import Mapping
from typing import ClassVar

from kubekit.component_base.options import flag
from kubeling.proxy.options import ProxyConfig


class ProxyOptions(ProxyConfig):
    """Proxy flags"""

    retired: ClassVar[Mapping[str, str]] = {"cleanup-iptables": "use --cleanup"}

    cleanup: bool = flag(False, "Remove the rules of every mode, and exit.")

    def complete(self) -> None:
        super().complete()
        if self.cleanup and not self.client.kubeconfig:
            self.client.master = "https://localhost"  # never asked
