"""The scheduler, put together: its profiles of plugins, its caches, and the loop in `scheduler.py`."""

from kubekit.apimachinery.backoff import Backoff
from kubekit.apimachinery.klog import get_logger
from kubekit.client.informer import Informers
from kubekit.client.rest import Client
from kubeling.scheduler.assembly import build_profiles
from kubeling.scheduler.event_handlers import add_event_handlers
from kubeling.scheduler.framework import Handle
from kubeling.scheduler.options import SchedulingOptions
from kubeling.scheduler.policy import policy_profile
from kubeling.scheduler.profile import Profile
from kubeling.scheduler.scheduler import Scheduler

log = get_logger(__name__)


def build_scheduler(options: SchedulingOptions, client: Client) -> Scheduler:
    """Raises ConfigError."""
    config = options.configuration
    for field in config.without_effect():
        log.warning("A field of the configuration has no effect", field=field)
    handle = Handle(client, Informers(client))
    backoff = Backoff(config.pod_initial_backoff_seconds, config.pod_max_backoff_seconds)
    scheduler = Scheduler(handle, _profiles(handle, options), backoff)
    add_event_handlers(scheduler)
    return scheduler


def _profiles(handle: Handle, options: SchedulingOptions) -> list[Profile]:
    if options.policy:
        return [policy_profile(handle, options.policy)]
    if options.config:
        return build_profiles(handle, options.configuration.profiles, options.config.parent)
    return build_profiles(handle, [])
