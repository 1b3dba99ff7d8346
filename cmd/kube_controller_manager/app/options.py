"""The flags of kube-controller-manager. Those that tune a controller are in kubeling.controller.options."""

from collections.abc import Iterator

from kubekit.apiserver.status_server import StatusServingOptions
from kubekit.component_base.client_options import ClientOptions, LeaderElectionOptions
from kubekit.component_base.options import flag, group
from kubeling.controller.options import ControllerOptions
from kubeling.controller.registry import CONTROLLERS, unknown_names


class ControllerManagerOptions(ControllerOptions):
    """Controller manager flags"""

    controllers: list[str] = flag(
        ["*"],
        "Which controllers run: * is all, a name adds one, and -name leaves one out. The names are "
        + ", ".join(sorted(entry.name for entry in CONTROLLERS))
        + ".",
    )

    client: ClientOptions = group()
    election: LeaderElectionOptions = group(leader_elect_resource_name="kube-controller-manager")
    serving: StatusServingOptions = group(secure_port=10257)

    def problems(self) -> Iterator[str]:
        for name in unknown_names(self.controllers):
            yield f'--controllers: "{name}" is not in the list of known controllers (see --help)'
