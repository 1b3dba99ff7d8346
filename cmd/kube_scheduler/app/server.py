"""Wires kube-scheduler together: profiles, informers, the loop, and HTTPS beside it."""

from kube_scheduler.app.options import SchedulerOptions
from kubekit.apimachinery.backoff import Backoff
from kubekit.apimachinery.klog import get_logger
from kubekit.apimachinery.tasks import background
from kubekit.apiserver.status_server import serve_status
from kubekit.client.informer import Informers
from kubeling.scheduler.assembly import build_profiles
from kubeling.scheduler.event_handlers import add_event_handlers
from kubeling.scheduler.explain import explain_route
from kubeling.scheduler.framework import Handle
from kubeling.scheduler.policy import policy_profile
from kubeling.scheduler.profile import Profile
from kubeling.scheduler.scheduler import Scheduler

log = get_logger(__name__)


async def run(options: SchedulerOptions) -> None:
    config = options.configuration
    for field in config.without_effect():
        log.warning("A field of the configuration has no effect", field=field)
    async with options.client.connect("kube-scheduler") as client:
        handle = Handle(client, Informers(client))
        backoff = Backoff(config.pod_initial_backoff_seconds, config.pod_max_backoff_seconds)
        scheduler = Scheduler(handle, _profiles(handle, options), backoff)
        add_event_handlers(scheduler)
        async with background(serve_status(options.serving, routes=[explain_route(scheduler.attempts)])):
            await client.wait_until_serving()
            await options.leader_election.run_as_leader(client, scheduler.run)


def _profiles(handle: Handle, options: SchedulerOptions) -> list[Profile]:
    if options.policy:
        return [policy_profile(handle, options.policy)]
    if options.config:
        return build_profiles(handle, options.configuration.profiles, options.config.parent)
    return build_profiles(handle, [])
