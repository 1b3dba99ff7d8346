"""What the controllers need from a cloud. Every call is idempotent, and one that fails raises CloudError."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from kubekit.api.core_v1 import Node


class CloudError(OSError):
    pass


@dataclass(frozen=True)
class Machine:
    provider_id: str  # PROVIDER://ANYTHING
    name: str
    address: str
    zone: str = ""
    region: str = ""
    instance_type: str = ""
    running: bool = True


@dataclass(frozen=True)
class LoadBalancer:
    """Passes packets to its machines with their destination unchanged; kube-proxy does the rest."""

    name: str
    machines: list[str]  # by provider ID
    # A machine gets new connections while it answers /healthz here with 200.
    health_check_port: int
    # Whether a client must keep to one machine.
    sticky: bool = False
    required_address: str = ""
    # To be kept if it can be.
    last_address: str = ""
    # If there are any, it leads these TCP ports to those of the control planes' hosts, and not to `machines`.
    control_plane_ports: Sequence[tuple[int, int]] = ()


class Provider(Protocol):
    name: str

    async def machines(self) -> list[Machine]:
        """All that exist, running or not."""

    async def routes(self) -> dict[str, str]:
        """By pod range: the provider ID of the machine that gets its packets."""

    async def set_route(self, pod_range: str, provider_id: str) -> None: ...

    async def delete_route(self, pod_range: str) -> None: ...

    async def load_balancers(self) -> list[str]:
        """Their names."""

    async def ensure_load_balancer(self, balancer: LoadBalancer) -> str:
        """Returns its address."""

    async def delete_load_balancer(self, name: str) -> None: ...


def own_provider_id(provider: Provider, node: Node) -> str:
    """Empty for a Node that is not this provider's."""
    provider_id = node["spec"].get("providerID", "")
    return provider_id if provider_id.startswith(f"{provider.name}://") else ""
