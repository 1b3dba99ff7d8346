"""Runs kube-controller-manager: waits for the API server, becomes the leader, and runs the controllers."""

from kube_controller_manager.app.options import ControllerManagerOptions
from kubekit.apimachinery.tasks import background
from kubekit.apiserver.status_server import serve_status
from kubeling.controller.manager import build_controller_manager


async def run(options: ControllerManagerOptions) -> None:
    async with options.client.connect("kube-controller-manager") as client:
        manager = build_controller_manager(options, client)
        async with background(serve_status(options.serving)):
            await client.wait_until_serving()
            await options.election.run_as_leader(client, manager.run)
