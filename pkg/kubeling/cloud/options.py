"""The flags that tune the cloud's controllers."""

from collections.abc import Iterator
from ipaddress import IPv4Network

from kubekit.component_base.options import Period, flag
from kubekit.component_base.program import ProgramOptions

# Each controller's name, by its older and shorter one.
_CONTROLLERS = {
    "cloud-node": "cloud-node-controller",
    "cloud-node-lifecycle": "cloud-node-lifecycle-controller",
    "route": "node-route-controller",
    "service": "service-lb-controller",
}


class CloudControllerOptions(ProgramOptions):
    """Cloud flags"""

    controllers: list[str] = flag(
        ["*"],
        f"Which controllers run: * is all, and -name leaves one out. The names are {', '.join(_CONTROLLERS.values())}.",
    )
    configure_cloud_routes: bool = flag(True, "Route each Node's pod range in the provider's network.")
    cluster_cidr: IPv4Network | None = flag(None, "The pods' range. Routes outside it are never deleted.")
    route_reconciliation_period: Period = flag("10s", "How often the routes are checked.")
    node_monitor_period: Period = flag("5s", "How often we look for machines that have stopped or gone.")
    node_status_update_frequency: Period = flag("5m", "How often the Nodes' addresses are checked.")

    def problems(self) -> Iterator[str]:
        for name in self.controllers:
            if name != "*" and name.removeprefix("-") not in {*_CONTROLLERS, *_CONTROLLERS.values()}:
                yield f'--controllers: "{name}" is not in the list of known controllers (see --help)'

    def runs(self, controller: str) -> bool:
        for entry in self.controllers:
            name = entry.removeprefix("-")
            if _CONTROLLERS.get(name, name) == controller:
                return name == entry
        return "*" in self.controllers
