"""Informers for what Ingresses and routes refer to. A cluster that has neither is spared them."""

import asyncio
from collections.abc import Callable, Iterable

from kubekit.api.resources import ENDPOINT_SLICES, NAMESPACES, SECRETS, SERVICES
from kubekit.apimachinery.objects import AnyObject, key_of
from kubekit.apimachinery.tasks import run_all
from kubekit.client.informer import Informer
from kubekit.client.rest import Client
from kubekit.component_helpers.services import service_of
from kubeling.ingress.lookup import Lookup


class Referents:
    def __init__(self, client: Client, changed: Callable[[], object]) -> None:
        self._changed = changed
        self._needed = asyncio.Event()
        self._services = Informer(client, SERVICES)
        # Helm's are large, and never a certificate.
        self._secrets = Informer(client, SECRETS, fields="type!=helm.sh/release.v1")
        self._namespaces = Informer(client, NAMESPACES)
        self._slices = Informer(client, ENDPOINT_SLICES)
        self._informers = self._services, self._secrets, self._namespaces, self._slices
        self._last = self._new_lookup()
        self._services.on_change(self._on_change)
        self._secrets.on_change(self._on_change)
        self._namespaces.on_change(self._on_change)
        self._slices.on_change(
            lambda old, new: self._notice(
                "Service", [key for part in (old, new) if part for key in service_of(part)]
            )
        )

    async def run(self) -> None:
        await self._needed.wait()
        await run_all(*(informer.run() for informer in self._informers))

    async def wait_until_synced(self) -> None:
        self._needed.set()
        for informer in self._informers:
            await informer.synced.wait()

    def lookup(self) -> Lookup:
        """From now on, only a change to what this one is asked for counts."""
        self._last = self._new_lookup()
        return self._last

    def _new_lookup(self) -> Lookup:
        slices_of = self._slices.index(service_of).get
        return Lookup(self._services.objects, self._secrets.objects, self._namespaces.objects, slices_of)

    def _on_change(self, old: AnyObject | None, new: AnyObject | None) -> None:
        if obj := new or old:
            self._notice(obj["kind"], [key_of(obj)])

    def _notice(self, kind: str, keys: Iterable[str]) -> None:
        if any((kind, key) in self._last.asked for key in keys):
            self._changed()
