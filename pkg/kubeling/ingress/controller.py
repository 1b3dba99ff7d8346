"""kube-ingress's loop: from Ingresses, Gateways and HTTPRoutes to a running proxy.

They all share one proxy, so there is one key on the queue, and each sync looks at everything:

1. Pure functions turn the objects into listeners and routes, and say what is wrong with each object.
2. The proxy is given those.
3. Services lead clients to the proxy.
4. Each object is told its address and its problems.

Several copies can run without a leader. Each has a proxy of its own, and all come to the same writes.

Upstream has the API and no controller. The nearest twins are ingress-nginx and HAProxy's own controller.
"""

import asyncio
import contextlib
from collections.abc import Awaitable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kubekit.api.networking_v1 import Ingress
from kubekit.api.resource import Resource
from kubekit.api.resources import INGRESS_CLASSES, INGRESSES
from kubekit.apimachinery import clock
from kubekit.apimachinery.backoff import Backoff
from kubekit.apimachinery.errors import NotFound
from kubekit.apimachinery.objects import AnyObject, key_of
from kubekit.apimachinery.tasks import background, gather_all
from kubekit.client.events import EventRecorder
from kubekit.client.informer import Informer
from kubekit.client.rest import Client
from kubekit.client.workqueue import WorkQueue
from kubekit.component_helpers.ingress import Problem, is_ours
from kubeling.ingress.classes import ensure_gateway_class, ensure_ingress_class
from kubeling.ingress.entrances import ALL_INGRESSES, PROGRAM, Entrances, Exposure
from kubeling.ingress.gateway.api import GatewayObjects
from kubeling.ingress.gateway.plan import plan_gateways
from kubeling.ingress.gateway.status import changed_statuses
from kubeling.ingress.gateway.watch import GatewayWatch
from kubeling.ingress.haproxy.config import Config, build_config
from kubeling.ingress.haproxy.process import Haproxy
from kubeling.ingress.ingresses import plan_ingresses
from kubeling.ingress.referents import Referents

# Between two syncs, so that a burst of changes makes few reloads.
_PAUSE_SECONDS = 0.05
# Events expire after an hour, and a problem that lasts must still be found.
_REMINDER_SECONDS = 1800


@dataclass(frozen=True)
class Settings:
    haproxy: str
    folder: Path
    bind_address: str
    exposure: Exposure


class IngressController:
    def __init__(self, client: Client, settings: Settings) -> None:
        self.is_ready = False
        self._client = client
        self._settings = settings
        self._queue = WorkQueue[str]("ingress", Backoff(0.1, 10))
        self._events = EventRecorder(client, PROGRAM)
        self._ingresses = Informer(client, INGRESSES)
        self._classes = Informer(client, INGRESS_CLASSES)
        self._gateways = GatewayWatch(client, self._changed)
        self._referents = Referents(client, self._changed)
        self._entrances = Entrances(client, settings.exposure)
        self.proxy = Haproxy(settings.haproxy, settings.folder, self._changed)
        self._has_ingress_class = False
        self._has_gateway_class = False
        # By the Ingress's UID: the problems that have had their event, and the addresses that we gave it.
        self._reported: dict[str, list[Problem]] = {}
        self._shown: dict[str, list[str]] = {}

    async def run(self) -> None:
        informers: list[Informer[Any]] = [self._ingresses, self._classes]
        informers += [self._entrances.services, self._entrances.slices]
        jobs = (
            self._gateways.run(),
            self._referents.run(),
            self._events.run(),
            self.proxy.run(),
            self._remind(),
        )
        async with background(*jobs, *(informer.run() for informer in informers)):
            for informer in informers:
                informer.on_change(lambda *_: self._changed())
                await informer.synced.wait()
            self._changed()
            await self._queue.run(self._sync)

    def _changed(self) -> None:
        self._queue.add("everything")

    async def _remind(self) -> None:
        while True:
            await asyncio.sleep(_REMINDER_SECONDS)
            self._reported.clear()
            self._changed()

    async def _sync(self, key: str) -> None:
        self._queue.hold(key, _PAUSE_SECONDS)
        await self._ensure_classes()
        if self._our_ingresses() or (self._gateways.objects() or GatewayObjects()).gateways:
            await self._referents.wait_until_synced()

        # From here to the configuration nothing waits, so all of it is of one moment.
        ingresses = self._our_ingresses()
        known = self._gateways.objects()
        objects = known or GatewayObjects()
        lookup = self._referents.lookup()
        ingress_plan = plan_ingresses(ingresses, lookup)
        gateway_plan = plan_gateways(objects, lookup)
        by_owner = {owner: list(gateway.served()) for owner, gateway in gateway_plan.gateways.items()}
        by_owner[ALL_INGRESSES] = ingress_plan.listeners
        ports = self._entrances.choose_ports(
            {owner: [each.port for each in listeners] for owner, listeners in by_owner.items() if listeners}
        )
        listeners = {
            ports[owner][each.port]: each
            for owner in ports
            for each in by_owner[owner]
            if each.port in ports[owner]
        }
        config = build_config(self._settings.bind_address, listeners, lookup.endpoints)

        await self._apply(config, [*ingresses, *(each.obj for each in gateway_plan.gateways.values())])
        self._report(ingresses, ingress_plan.problems)
        addresses = {owner: self._entrances.addresses_of(owner) for owner in ports}
        statuses = changed_statuses(objects, gateway_plan, addresses, clock.timestamp())
        # One write that fails holds up no other.
        await gather_all(
            [
                *(self._entrances.ensure(owner, own) for owner, own in ports.items() if own),
                *(self._entrances.remove(each) for each in self._entrances.unused(list(ports)) if known),
                *self._show_addresses(ingresses, addresses.get(ALL_INGRESSES, [])),
                *(self._write_status(resource, obj) for resource, obj in statuses),
            ]
        )

    def _our_ingresses(self) -> list[Ingress]:
        classes = self._classes.all()
        return [each for each in self._ingresses.all() if is_ours(each, classes)]

    async def _ensure_classes(self) -> None:
        """Once, so that a user can delete them."""
        if not self._has_ingress_class:
            await ensure_ingress_class(self._client, self._classes.all(), self._ingresses.all())
            self._has_ingress_class = True
        if not self._gateways.is_installed:
            self._has_gateway_class = False
        elif not self._has_gateway_class and self._gateways.objects():
            await ensure_gateway_class(self._client)
            self._has_gateway_class = True

    async def _apply(self, config: Config, concerned: Sequence[AnyObject]) -> None:
        try:
            await self.proxy.apply(config)
        except OSError as error:
            self.is_ready = False
            for obj in concerned:
                self._events.warning(obj, "ProxyFailed", str(error))
            raise
        self.is_ready = True

    def _report(self, ingresses: list[Ingress], problems: Mapping[str, list[Problem]]) -> None:
        before = self._reported
        self._reported = {}
        for ingress in ingresses:
            uid = ingress["metadata"]["uid"]
            self._reported[uid] = problems[key_of(ingress)]
            for problem in self._reported[uid]:
                if problem not in before.get(uid, ()):
                    self._events.warning(ingress, problem.reason, problem.message)

    def _show_addresses(self, ours: list[Ingress], addresses: list[str]) -> list[Awaitable[None]]:
        """An Ingress that has left our class loses our address, unless its new controller has been there."""
        uids = {each["metadata"]["uid"] for each in ours}
        before = self._shown
        self._shown = dict.fromkeys(uids, addresses)
        writes: list[Awaitable[None]] = []
        for ingress in ours:
            if _addresses_in(ingress) != addresses:
                writes.append(self._show(ingress, addresses))
        for ingress in self._ingresses.all():
            uid = ingress["metadata"]["uid"]
            if uid not in uids and before.get(uid) and before[uid] == _addresses_in(ingress):
                self._shown[uid] = before[uid]  # until we see that the write has succeeded
                writes.append(self._show(ingress, []))
        return writes

    async def _show(self, ingress: Ingress, addresses: list[str]) -> None:
        status = {"loadBalancer": {"ingress": [{"ip": address} for address in addresses]}}
        await self._write_status(INGRESSES, {**ingress, "status": status})

    async def _write_status(self, resource: Resource[Any], obj: AnyObject) -> None:
        with contextlib.suppress(NotFound):
            await self._client.update(resource, obj, "status")


def _addresses_in(ingress: Ingress) -> list[str]:
    shown = ingress.get("status", {}).get("loadBalancer", {}).get("ingress", [])
    return [each.get("ip", "") for each in shown]
