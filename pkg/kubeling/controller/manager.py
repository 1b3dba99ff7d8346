"""The controller manager: many controllers in one program, on one set of informers.

Each controller could be a program of its own. They live together so that they can share their caches: ten
controllers that look at pods cost one watch and one copy of each pod. They share no rights, though. With
--use-service-account-credentials each writes as its own service account, which may do only what its `rules` say.

Upstream's twin is `StartControllers`, in cmd/kube-controller-manager/app.
"""

import contextlib
import inspect
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import cast

from kubekit.apimachinery.config_files import ConfigError
from kubekit.apimachinery.errors import ApiError
from kubekit.apimachinery.klog import get_logger
from kubekit.apimachinery.tasks import run_all
from kubekit.client.events import EventRecorder
from kubekit.client.informer import Informers
from kubekit.client.rest import Client
from kubekit.controller import Loop
from kubeling.controller.context import ManagerContext
from kubeling.controller.options import ControllerOptions
from kubeling.controller.registry import CONTROLLERS, Entry, is_chosen
from kubeling.controller.trust.accounts import AccountTokenSource
from kubeling.controller.user_controllers import INSTALLER, grant_rights, load_user_controllers, what_failed

log = get_logger(__name__)


def build_controller_manager(options: ControllerOptions, client: Client) -> "ControllerManager":
    """Raises ConfigError."""
    known = [*CONTROLLERS, *load_user_controllers(options.controller_file)]
    chosen = [entry for entry in known if is_chosen(entry, options.controllers) and entry.allowed(options)]
    return ControllerManager(chosen, options, client)


class ControllerManager:
    def __init__(self, entries: list[Entry], options: ControllerOptions, root: Client) -> None:
        self._entries = entries
        self._options = options
        self._root = root
        self._informers = Informers(root.named(f"{root.user_agent}/shared-informers"))
        self._clients_with_tokens: list[Client] = []

    async def run(self) -> None:
        # A certificate would outrank the tokens, so they travel on connections without one.
        async with self._root.anonymous() as self._anonymous:
            await self._grant_rights_to_users_controllers()
            parts = [part for entry in self._entries for part in self._parts_of(entry)]
            log.info("Starting controllers", names=",".join(entry.name for entry in self._entries))
            await run_all(self._informers.run(), *(part.run() for part in parts), self._fetch_tokens())

    def _parts_of(self, entry: Entry) -> Iterator[Loop | EventRecorder]:
        client = self._client_for(entry.account or entry.name, entry.as_manager)
        events = EventRecorder(client, entry.source or entry.name)
        yield events
        for number, loop in enumerate(entry.loops, 1):
            name = entry.name if number == 1 else f"{entry.name}-{number}"
            build = cast(Callable[[ManagerContext], Loop], loop)
            try:
                yield build(ManagerContext(name, client, events, self._informers, self._options))
            except Exception as error:
                if entry in CONTROLLERS:
                    raise
                path = Path(inspect.getfile(loop))
                raise ConfigError(f"--controller-file: {path}: {what_failed(error, path)}") from None

    def _client_for(self, account: str, as_manager: bool = False) -> Client:
        user_agent = f"{self._root.user_agent}/{account}"
        if as_manager or not self._options.trust.use_service_account_credentials:
            return self._root.named(user_agent)
        client = self._anonymous.named(user_agent, AccountTokenSource(self._root, account))
        self._clients_with_tokens.append(client)
        return client

    async def _grant_rights_to_users_controllers(self) -> None:
        """The built-in ones have theirs from the API server's default roles."""
        if not self._options.trust.use_service_account_credentials:
            return
        for entry in self._entries:
            if entry not in CONTROLLERS:
                await grant_rights(self._client_for(INSTALLER), entry)

    async def _fetch_tokens(self) -> None:
        """So that no controller's first action waits for one. One at a time, behind the work of starting."""
        await self._informers.wait_until_synced()
        for client in self._clients_with_tokens:
            with contextlib.suppress(ApiError):
                await client.credential()
