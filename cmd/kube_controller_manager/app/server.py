"""Wires kube-controller-manager together: wait for the API server, become the leader, run the controllers."""

from kube_controller_manager.app.options import ControllerManagerOptions
from kubekit.apimachinery.tasks import background
from kubekit.apiserver.status_server import serve_status
from kubeling.controller.manager import run_controllers
from kubeling.controller.registry import selected


async def run(options: ControllerManagerOptions) -> None:
    entries = selected(options.controllers, options)
    async with (
        options.client.connect("kube-controller-manager") as client,
        background(serve_status(options.serving)),
    ):
        await client.wait_until_serving()
        await options.election.run_as_leader(client, lambda: run_controllers(entries, client, options))
