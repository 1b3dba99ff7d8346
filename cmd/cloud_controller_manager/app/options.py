"""The flags of cloud-controller-manager. Those that tune a controller are in kubeling.cloud.options."""

from collections.abc import Iterator
from typing import Literal

from kubekit.apiserver.status_server import StatusServingOptions
from kubekit.component_base.client_options import ClientOptions, LeaderElectionOptions
from kubekit.component_base.options import ReadableFile, flag, group
from kubeling.cloud.options import CloudControllerOptions


class CloudOptions(CloudControllerOptions):
    """Cloud flags"""

    cloud_provider: Literal["lab"] | None = flag(None, "The provider.")
    cloud_config: ReadableFile | None = flag(None, "The provider's own configuration file.")

    client: ClientOptions = group()
    election: LeaderElectionOptions = group(leader_elect_resource_name="cloud-controller-manager")
    serving: StatusServingOptions = group(secure_port=10258)

    def problems(self) -> Iterator[str]:
        if not self.cloud_provider:
            yield "--cloud-provider is required"
        if not self.cloud_config:
            yield "--cloud-config is required"
        yield from super().problems()
