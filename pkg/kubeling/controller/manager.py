"""Runs a set of controllers on one set of informers."""

from collections.abc import Sequence

from kubekit.apimachinery.clock import REAL_CLOCK, Clock
from kubekit.apimachinery.klog import get_logger
from kubekit.apimachinery.tasks import run_all
from kubekit.client.events import EventRecorder
from kubekit.client.informer import Informers
from kubekit.client.rest import Client
from kubeling.controller.loop import Context
from kubeling.controller.options import ControllerOptions
from kubeling.controller.registry import Entry

log = get_logger(__name__)


def client_for(entry: Entry, root: Client) -> Client:
    """Each controller writes through a client of its own, named after its service account."""
    return root.named(f"{root.user_agent}/{entry.account or entry.name}")


async def run_controllers(
    entries: Sequence[Entry], root: Client, options: ControllerOptions, clock: Clock = REAL_CLOCK
) -> None:
    informers = Informers(root.named(f"{root.user_agent}/shared-informers"), clock)
    controllers, recorders = [], []
    for entry in entries:
        client = client_for(entry, root)
        recorders.append(EventRecorder(client, entry.source or entry.name, clock=clock))
        controllers.append(entry.build(Context(entry.name, client, recorders[-1], informers, options, clock)))
    log.info("Starting controllers", names=",".join(entry.name for entry in entries))
    await run_all(informers.run(), *(part.run() for part in (*recorders, *controllers)))
