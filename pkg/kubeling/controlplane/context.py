"""What the rules of a kind, or an admission plugin, may need from the server that they run in."""

from collections.abc import Callable
from dataclasses import dataclass, field
from ipaddress import IPv4Network

from kubekit.apimachinery.tasks import Job
from kubekit.apiserver.registry.api import Api
from kubeling.controlplane.kubelet_client import KubeletClient


@dataclass(frozen=True)
class Settings:
    advertise_address: str
    secure_port: int
    service_range: IPv4Network
    allow_privileged: bool


@dataclass
class ControlPlane:
    api: Api
    settings: Settings
    kubelets: KubeletClient
    # Started once the kinds are installed, to run for as long as the server does.
    jobs: list[Callable[[], Job]] = field(default_factory=list)
