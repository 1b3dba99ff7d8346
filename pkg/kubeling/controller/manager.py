"""Runs a set of controllers on one set of informers."""

import contextlib
from collections.abc import Sequence

from kubekit.apimachinery.clock import REAL_CLOCK, Clock
from kubekit.apimachinery.errors import ApiError
from kubekit.apimachinery.klog import get_logger
from kubekit.apimachinery.tasks import run_all
from kubekit.client.events import EventRecorder
from kubekit.client.informer import Informers
from kubekit.client.rest import Client
from kubeling.controller.loop import Context
from kubeling.controller.options import ControllerOptions
from kubeling.controller.registry import Entry, Runnable
from kubeling.controller.trust.accounts import AccountTokenSource

log = get_logger(__name__)


async def run_controllers(
    entries: Sequence[Entry], root: Client, options: ControllerOptions, clock: Clock = REAL_CLOCK
) -> None:
    informers = Informers(root.named(f"{root.user_agent}/shared-informers"), clock)
    async with contextlib.AsyncExitStack() as stack:
        bare = None
        if options.trust.use_service_account_credentials:
            # A certificate would outrank the tokens, so they travel on connections without one.
            bare = await stack.enter_async_context(Client(root.config.anonymous(), root.user_agent))
        clients, parts = [], list[Runnable]()
        for entry in entries:
            account = entry.account or entry.name
            user_agent = f"{root.user_agent}/{account}"
            if bare and not entry.as_manager:
                client = bare.named(user_agent, AccountTokenSource(root, account, clock))
                clients.append(client)
            else:
                client = root.named(user_agent)
            events = EventRecorder(client, entry.source or entry.name, clock=clock)
            parts += [events, entry.build(Context(entry.name, client, events, informers, options, clock))]
        log.info("Starting controllers", names=",".join(entry.name for entry in entries))
        await run_all(informers.run(), *(part.run() for part in parts), _fetch_tokens(clients, informers))


async def _fetch_tokens(clients: Sequence[Client], informers: Informers) -> None:
    """So that no controller's first action waits for one. One at a time, behind the work of starting."""
    await informers.wait_until_synced()
    for client in clients:
        with contextlib.suppress(ApiError):
            await client.credential()
