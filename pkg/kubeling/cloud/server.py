"""The cloud's controllers, put together on one provider."""

import asyncio
from dataclasses import dataclass

from kubekit.apimachinery.tasks import background
from kubekit.client.events import EventRecorder
from kubekit.client.informer import Informers
from kubekit.client.rest import Client
from kubekit.controller import Loop
from kubeling.cloud.context import Context
from kubeling.cloud.nodes import CloudNodeController, CloudNodeLifecycleController
from kubeling.cloud.options import CloudControllerOptions
from kubeling.cloud.provider import Provider
from kubeling.cloud.routes import RouteController
from kubeling.cloud.services import ServiceController


@dataclass
class CloudControllerManager:
    context: Context
    loops: list[Loop]

    async def run(self) -> None:
        async with background(self.context.informers.run(), self.context.events.run()):
            await self.context.informers.wait_until_synced()
            async with background(*(loop.run() for loop in self.loops)):
                await asyncio.Future()


def build_cloud_controller_manager(
    options: CloudControllerOptions, client: Client, provider: Provider
) -> CloudControllerManager:
    events = EventRecorder(client, "cloud-controller-manager")
    context = Context(provider, client, Informers(client), events)
    loops: list[Loop] = [
        CloudNodeController(context, options.node_status_update_frequency),
        CloudNodeLifecycleController(context, options.node_monitor_period),
        ServiceController(context),
    ]
    if options.configure_cloud_routes:
        loops.append(RouteController(context, options.cluster_cidr, options.route_reconciliation_period))
    return CloudControllerManager(context, [loop for loop in loops if options.runs(loop.queue.name)])
