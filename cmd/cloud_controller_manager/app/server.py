"""Wires cloud-controller-manager together: the provider, leader election, and the controllers."""

import asyncio

from cloud_controller_manager.app.options import CloudOptions
from kubekit.apimachinery.clock import REAL_CLOCK
from kubekit.apimachinery.tasks import background
from kubekit.apiserver.status_server import serve_status
from kubekit.client.events import EventRecorder
from kubekit.client.informer import Informers
from kubekit.client.rest import Client
from kubeling.cloud.context import Context
from kubeling.cloud.lab import LabProvider
from kubeling.cloud.nodes import CloudNodeController, CloudNodeLifecycleController
from kubeling.cloud.provider import Provider
from kubeling.cloud.routes import RouteController
from kubeling.cloud.services import ServiceController

_PROGRAM = "cloud-controller-manager"
_PROVIDERS = {"lab": LabProvider}


async def run(options: CloudOptions) -> None:
    assert options.cloud_provider and options.cloud_config
    provider = _PROVIDERS[options.cloud_provider](options.cloud_config)
    async with options.client.connect(_PROGRAM) as client, background(serve_status(options.serving)):
        await client.wait_until_serving()
        await options.election.run_as_leader(client, lambda: _lead(options, provider, client))


async def _lead(options: CloudOptions, provider: Provider, client: Client) -> None:
    context = Context(provider, client, Informers(client), EventRecorder(client, _PROGRAM), REAL_CLOCK)
    routes = RouteController(context, options.cluster_cidr, options.route_reconciliation_period)
    controllers: list[
        CloudNodeController | CloudNodeLifecycleController | ServiceController | RouteController
    ] = [
        CloudNodeController(context, options.node_status_update_frequency),
        CloudNodeLifecycleController(context, options.node_monitor_period),
        ServiceController(context),
        *([routes] if options.configure_cloud_routes else []),
    ]
    async with background(context.informers.run(), context.events.run()):
        await context.informers.wait_until_synced()
        async with background(*(each.run() for each in controllers if options.runs(each.name))):
            await asyncio.Future()
