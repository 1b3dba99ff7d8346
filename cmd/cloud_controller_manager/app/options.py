"""The flags of cloud-controller-manager."""

from collections.abc import Iterator
from ipaddress import IPv4Network
from typing import Literal

from kubekit.apiserver.status_server import StatusServingOptions
from kubekit.component_base.client_options import ClientOptions, LeaderElectionOptions
from kubekit.component_base.options import Period, ReadableFile, flag, group
from kubekit.component_base.program import ProgramOptions

# Each controller's name, by its older and shorter one.
_CONTROLLERS = {
    "cloud-node": "cloud-node-controller",
    "cloud-node-lifecycle": "cloud-node-lifecycle-controller",
    "route": "node-route-controller",
    "service": "service-lb-controller",
}


class CloudOptions(ProgramOptions):
    """Cloud flags"""

    cloud_provider: Literal["lab"] | None = flag(None, "The provider.")
    cloud_config: ReadableFile | None = flag(None, "The provider's own configuration file.")
    controllers: list[str] = flag(
        ["*"],
        f"Which controllers run: * is all, and -name leaves one out. The names are {', '.join(_CONTROLLERS.values())}.",
    )
    configure_cloud_routes: bool = flag(True, "Route each Node's pod range in the provider's network.")
    cluster_cidr: IPv4Network | None = flag(None, "The pods' range. Routes outside it are never deleted.")
    route_reconciliation_period: Period = flag("10s", "How often the routes are checked.")
    node_monitor_period: Period = flag("5s", "How often we look for machines that have stopped or gone.")
    node_status_update_frequency: Period = flag("5m", "How often the Nodes' addresses are checked.")

    client: ClientOptions = group()
    election: LeaderElectionOptions = group(leader_elect_resource_name="cloud-controller-manager")
    serving: StatusServingOptions = group(secure_port=10258)

    def problems(self) -> Iterator[str]:
        if not self.cloud_provider:
            yield "--cloud-provider is required"
        if not self.cloud_config:
            yield "--cloud-config is required"
        for name in self.controllers:
            if name != "*" and name.removeprefix("-") not in {*_CONTROLLERS, *_CONTROLLERS.values()}:
                yield f'--controllers: "{name}" is not in the list of known controllers (see --help)'

    def runs(self, controller: str) -> bool:
        for entry in self.controllers:
            name = entry.removeprefix("-")
            if _CONTROLLERS.get(name, name) == controller:
                return name == entry
        return "*" in self.controllers
