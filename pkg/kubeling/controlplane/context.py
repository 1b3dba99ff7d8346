"""What the rules of a kind, or an admission plugin, may need from the server that they run in."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from ipaddress import IPv4Network
from pathlib import Path
from typing import Any

from kubekit.api.resource import Resource
from kubekit.apimachinery.tasks import Job
from kubekit.apiserver.registry.api import Api
from kubekit.apiserver.registry.checks import Checks
from kubekit.apiserver.registry.strategy import Strategy
from kubeling.controlplane.access import Access
from kubeling.controlplane.kubelet_client import KubeletClient
from kubeling.controlplane.proxy import Proxy
from kubeling.controlplane.service_endpoints import ServiceEndpoints
from kubeling.controlplane.webhook_clients import WebhookClients

Strategies = Mapping[Resource[Any], Strategy]


@dataclass(frozen=True)
class KindRules:
    """All that one kind has beyond its schema. Each file in `kinds/` ends with one, named RULES.

    Defaults and checks are by the name of a type, such as `apps.v1.DeploymentSpec`. They apply wherever a
    value of that type occurs.
    """

    # By resource: how its objects are created, updated, deleted and shown.
    strategies: Callable[["ControlPlane"], Strategies]
    # Each fills in what the client has left out.
    defaults: Mapping[str, Callable[[Any], None]] = field(default_factory=dict)
    # Each is given a value and its path, and yields what is wrong with it.
    checks: Checks = field(default_factory=dict)


@dataclass(frozen=True)
class Settings:
    advertise_address: str
    secure_port: int
    service_range: IPv4Network
    node_port_range: range
    allow_privileged: bool
    event_ttl: float
    not_ready_toleration_seconds: int
    unreachable_toleration_seconds: int
    process_log_dir: Path | None
    # On the loopback, by the name of a ComponentStatus.
    health_ports: Mapping[str, int]


@dataclass
class ControlPlane:
    api: Api
    settings: Settings
    kubelets: KubeletClient
    access: Access
    endpoints: ServiceEndpoints = field(init=False)
    proxy: Proxy = field(init=False)
    webhook_clients: WebhookClients = field(init=False)
    # Run in order once the system namespaces exist, before the first request is served.
    preparations: list[Callable[[], Job]] = field(default_factory=list)
    # Started once the kinds are installed, to run for as long as the server does.
    jobs: list[Callable[[], Job]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.endpoints = ServiceEndpoints(self.api)
        self.proxy = Proxy(self.api, self.kubelets, self.endpoints)
        self.webhook_clients = WebhookClients(self.api, self.endpoints)
