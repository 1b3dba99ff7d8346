"""Counts what each ResourceQuota's namespace uses. Admission only ever raises the figures; this lowers them.

A charge is written just before its object. A count taken in between would miss the object, and
give its share away a second time. So a figure is lowered only by what an earlier status had too
much, once the writes behind that status have had time to land.
"""

import asyncio
import contextlib
from functools import partial

from kubekit.api.core_v1 import ResourceQuota
from kubekit.api.resource import Resource
from kubekit.api.resources import RESOURCE_QUOTAS
from kubekit.apimachinery import clock
from kubekit.apimachinery.errors import Conflict, NotFound
from kubekit.apimachinery.objects import AnyObject, Object, dig, is_terminating, key_of
from kubekit.apimachinery.quantity import Quantity
from kubekit.apimachinery.tasks import unwrapped_group
from kubekit.client.discovery import METADATA_ONLY, discover
from kubekit.client.informer import Informer
from kubekit.component_helpers.pod_resources import Amounts, amounts_of
from kubekit.component_helpers.quota import in_scope, resource_behind, usage_of
from kubekit.controller import Context, Controller
from kubekit.controller.rules import RECORD_EVENTS
from kubeling.controller.metadata import name_of, namespace_of

_LANDING_SECONDS = 0.5
# For what no event announces: a kind that is defined later, or a grace period that runs out.
_RECHECK_SECONDS = 10
_RESYNC_SECONDS = 300
# The usage of any other resource is only a count.
_READ_IN_FULL = ("pods", "services", "persistentvolumeclaims")
_ZERO = Quantity()


def corrected(charged: Amounts, earlier: Amounts, counted: Amounts) -> Amounts:
    """`counted` was taken well after the status was `earlier`; `charged` is the status now."""
    return {
        name: max(amount, charged.get(name, _ZERO) - max(_ZERO, earlier.get(name, _ZERO) - amount))
        for name, amount in counted.items()
    }


class ResourceQuotaController(Controller[ResourceQuota]):
    rules = (
        "list watch on * in *",
        "update on resourcequotas/status",
        RECORD_EVENTS,
    )

    def __init__(self, context: Context) -> None:
        super().__init__(context, RESOURCE_QUOTAS)
        self._resources: dict[str, Resource[Object]] = {}
        self._newly_counted: asyncio.Queue[Resource[Object]] = asyncio.Queue()
        self._followed: set[str] = set()

    async def reconcile(self, quota: ResourceQuota) -> None:
        earlier = _used(quota)
        counted = await self._count(quota)
        with contextlib.suppress(Conflict, NotFound):  # the change that came between brings us back
            if any(earlier.get(name, _ZERO) > amount for name, amount in counted.items()):
                await asyncio.sleep(_LANDING_SECONDS)
                counted = await self._count(quota)
                latest = await self._as_stored(quota)
                if not latest or latest["spec"] != quota["spec"]:
                    return
                quota = latest
                counted = corrected(_used(latest), earlier, counted)
            used = {name: str(amount) for name, amount in counted.items()}
            await self.write_status(quota, {"hard": quota["spec"].get("hard", {}), "used": used})
        self.revisit(quota, _RESYNC_SECONDS)

    async def _as_stored(self, quota: ResourceQuota) -> ResourceQuota | None:
        """Our role may list, but not get."""
        named = await self.client.list(
            RESOURCE_QUOTAS, namespace_of(quota), fields=f"metadata.name={name_of(quota)}"
        )
        return next(
            (each for each in named.items if each["metadata"]["uid"] == quota["metadata"]["uid"]), None
        )

    async def side_work(self) -> None:
        """Watches a resource from the first time that a quota counts it."""
        async with unwrapped_group() as group:
            while True:
                resource = await self._newly_counted.get()
                if resource.qualified_name in _READ_IN_FULL or resource in self._shared:
                    informer = self._shared.of(resource)
                else:
                    informer = Informer(self.client, resource, accept=METADATA_ONLY)
                    group.create_task(informer.run())
                informer.on_change(partial(self._used_object_changed, resource.qualified_name))

    def _used_object_changed(self, resource: str, old: AnyObject | None, new: AnyObject | None) -> None:
        if old and new and (resource not in _READ_IN_FULL or _what_counts(old) == _what_counts(new)):
            return
        for quota in self.cache.in_namespace(namespace_of(new or old or {})):
            if resource in map(resource_behind, quota["spec"].get("hard", ())):
                self.queue.add(key_of(quota))

    async def _count(self, quota: ResourceQuota) -> Amounts:
        """From the API server and not from a cache, which could be behind the charges."""
        hard = quota["spec"].get("hard", {})
        counted = {}
        for name in sorted(set(map(resource_behind, hard))):
            resource = await self._find(name)
            if resource is None:
                self.revisit(quota, _RECHECK_SECONDS)
                continue
            accept = "application/json" if name in _READ_IN_FULL else METADATA_ONLY
            objects = (await self.client.list(resource, namespace_of(quota), accept=accept)).items
            self.space_out(quota, len(objects))
            usages = [usage_of(name, obj, clock.now()) for obj in objects if in_scope(quota, name, obj)]
            for entry in (entry for entry in hard if resource_behind(entry) == name):
                counted[entry] = sum((usage.get(entry, _ZERO) for usage in usages), _ZERO)
            if name == "pods" and any(map(is_terminating, objects)):
                self.revisit(quota, _RECHECK_SECONDS)
        return counted

    async def _find(self, name: str) -> Resource[Object] | None:
        if name not in self._resources:
            served = (await discover(self.client)).supporting("list", "watch")
            self._resources = {each.qualified_name: each for each in served if each.namespaced}
        resource = self._resources.get(name)
        if resource and name not in self._followed:
            self._followed.add(name)
            self._newly_counted.put_nowait(resource)
        return resource


def _used(quota: ResourceQuota) -> Amounts:
    return amounts_of(quota["status"].get("used"))


def _what_counts(obj: AnyObject) -> object:
    return obj["spec"], dig(obj, "status", "phase") in ("Succeeded", "Failed"), is_terminating(obj)
