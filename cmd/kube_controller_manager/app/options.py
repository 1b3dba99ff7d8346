"""The flags of kube-controller-manager. Those that tune a controller are in kubeling.controller.options."""

from collections.abc import Iterator

from kubekit.apimachinery.config_files import ConfigError
from kubekit.apiserver.status_server import StatusServingOptions
from kubekit.component_base.client_options import ClientOptions, LeaderElectionOptions
from kubekit.component_base.options import flag, group
from kubeling.controller.options import ControllerOptions
from kubeling.controller.registry import CONTROLLERS, unknown_names
from kubeling.controller.user_controllers import load_user_controllers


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
        yield from super().problems()
        try:
            known = [*CONTROLLERS, *load_user_controllers(self.controller_file)]
        except ConfigError as error:
            yield from error.problems
            return
        for name in unknown_names(self.controllers, known):
            yield f'--controllers: "{name}" is not in the list of known controllers (see --help)'
