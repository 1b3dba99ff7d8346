"""Runs cloud-controller-manager: waits for the API server, becomes the leader, and runs the controllers."""

from cloud_controller_manager.app.options import CloudOptions
from kubekit.apimachinery.tasks import background
from kubekit.apiserver.status_server import serve_status
from kubeling.cloud.lab import LabProvider
from kubeling.cloud.server import build_cloud_controller_manager

_PROVIDERS = {"lab": LabProvider}


async def run(options: CloudOptions) -> None:
    assert options.cloud_provider and options.cloud_config
    provider = _PROVIDERS[options.cloud_provider](options.cloud_config)
    async with options.client.connect("cloud-controller-manager") as client:
        manager = build_cloud_controller_manager(options, client, provider)
        async with background(serve_status(options.serving)):
            await client.wait_until_serving()
            await options.election.run_as_leader(client, manager.run)
