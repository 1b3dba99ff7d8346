"""Informers for the Gateway API's kinds, which exist only while the user has its definitions installed."""

import asyncio
from collections.abc import Callable

from kubekit.api.resource import Resource
from kubekit.api.resources import CUSTOM_RESOURCE_DEFINITIONS
from kubekit.apimachinery import clock
from kubekit.apimachinery.objects import Object
from kubekit.apimachinery.tasks import background
from kubekit.client.discovery import METADATA_ONLY
from kubekit.client.informer import Informer
from kubekit.client.rest import Client
from kubeling.ingress.gateway.api import RESOURCES, GatewayObjects


class GatewayWatch:
    def __init__(self, client: Client, changed: Callable[[], object]) -> None:
        self.informers: dict[Resource[Object], Informer[Object]] = {}
        self._client = client
        self._changed = changed
        self._definitions = Informer(client, CUSTOM_RESOURCE_DEFINITIONS, accept=METADATA_ONLY)
        self._definitions_changed = asyncio.Event()
        self._definitions.on_change(lambda *_: self._definitions_changed.set())

    @property
    def is_installed(self) -> bool:
        return all(resource.qualified_name in self._definitions.objects for resource in RESOURCES)

    def objects(self) -> GatewayObjects | None:
        """None while they are not known yet."""
        if not self.is_installed:
            return GatewayObjects() if self._definitions.synced.is_set() else None
        if self.informers and all(each.synced.is_set() for each in self.informers.values()):
            return GatewayObjects(*(self.informers[resource].all() for resource in RESOURCES))
        return None

    async def run(self) -> None:
        async with background(self._definitions.run()):
            await self._definitions.synced.wait()
            while True:
                self._changed()
                await self._wait_until(installed=True)
                self.informers = {resource: Informer(self._client, resource) for resource in RESOURCES}
                async with background(*(self._follow(each) for each in self.informers.values())):
                    await self._wait_until(installed=False)
                self.informers = {}

    async def _follow(self, informer: Informer[Object]) -> None:
        informer.on_change(lambda *_: self._changed())
        async with background(informer.run()):
            await informer.synced.wait()
            self._changed()
            await asyncio.Future()

    async def _wait_until(self, *, installed: bool) -> None:
        while self.is_installed != installed:
            await clock.wait(self._definitions_changed, None)
