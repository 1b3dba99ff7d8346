"""Runs kube-scheduler: waits for the API server, becomes the leader, and schedules."""

from kube_scheduler.app.options import SchedulerOptions
from kubekit.apimachinery.tasks import background
from kubekit.apiserver.status_server import serve_status
from kubeling.scheduler.explain import explain_route
from kubeling.scheduler.server import build_scheduler


async def run(options: SchedulerOptions) -> None:
    async with options.client.connect("kube-scheduler") as client:
        scheduler = build_scheduler(options, client)
        async with background(serve_status(options.serving, routes=[explain_route(scheduler.attempts)])):
            await client.wait_until_serving()
            await options.leader_election.run_as_leader(client, scheduler.run)
