"""Keeps the `kubernetes` Service leading to the API servers that are alive.

Each server renews a record of its address in etcd. Any of them drops a record that has not changed
for a while by its own clock, and writes the Service's endpoints from the records that are left.
"""

import asyncio
import contextlib
from typing import Any

from kubekit.api.resource import Resource
from kubekit.api.resources import ENDPOINT_SLICES, ENDPOINTS
from kubekit.apimachinery import clock
from kubekit.apimachinery.errors import AlreadyExists, NotFound, StatusError
from kubekit.apimachinery.klog import get_logger
from kubekit.apimachinery.objects import Object
from kubekit.apiserver.admission import SERVER_ITSELF
from kubekit.apiserver.storage.entry import Entry, Key, encode_body
from kubekit.apiserver.storage.filter import Filter
from kubekit.apiserver.storage.store import Damaged, Stale
from kubeling.controlplane.context import ControlPlane
from kubeling.controlplane.system_objects import ensure_system_objects

log = get_logger(__name__)

_RECORDS = "kubeling/apiservers"
_RENEW_SECONDS = 5
_SILENCE_SECONDS = 15
_FAREWELL_SECONDS = 0.5


class EndpointReconciler:
    def __init__(self, plane: ControlPlane) -> None:
        self._plane = plane
        self._cache = plane.api.cache
        self._address = plane.settings.advertise_address
        self._port = plane.settings.secure_port
        self._key = Key(_RECORDS, "", f"{self._address}:{self._port}")
        self._records = self._cache.collection(_RECORDS)
        self._heard_at: dict[Key, float] = {}
        self._records.listen(self._heard)

    async def announce(self) -> None:
        await ensure_system_objects(self._plane)
        record = {"kind": "APIServer", "apiVersion": "kubeling/v1", "metadata": {"name": self._key.name}}
        if damaged := self._cache.store.damaged.get(self._key):
            await self._cache.store.delete_damaged(damaged)
        with contextlib.suppress(Stale):
            old = self._records.get("", self._key.name)
            renewed = await self._cache.store.put(self._key, encode_body(record), old, SERVER_ITSELF.name)
            await self._cache.await_own_write(renewed.version)
        await self._cache.catch_up_with_own_writes()  # or the others would seem silent
        for entry in self._records.select(Filter()):
            now = clock.monotonic()
            if now - self._heard_at.get(entry.key, now) > _SILENCE_SECONDS:
                await self._drop(entry)
        await self._publish()

    async def run(self) -> None:
        while True:
            await asyncio.sleep(_RENEW_SECONDS)
            try:
                await self.announce()
            except StatusError as error:
                log.error("Could not renew this server's endpoint", error)

    async def withdraw(self) -> None:
        """Hands the traffic to the other servers at once. The last one stays listed."""
        own = self._records.get("", self._key.name)
        if own and len(self._heard_at) > 1:
            with contextlib.suppress(StatusError, TimeoutError):
                await asyncio.wait_for(self._drop_and_publish(own), _FAREWELL_SECONDS)  # noqa: TID251 - already cancelled

    async def _drop_and_publish(self, record: Entry) -> None:
        await self._drop(record)
        await self._publish()

    def _heard(self, old: Entry | None, new: Entry | None) -> None:
        if new:
            self._heard_at[new.key] = clock.monotonic()
        elif old:
            del self._heard_at[old.key]
        self._cache.store.shared = any(key != self._key for key in self._heard_at)

    async def _drop(self, entry: Entry) -> None:
        with contextlib.suppress(Stale):
            deleted = await self._cache.store.delete(entry)
            await self._cache.await_own_write(deleted.version)

    async def _publish(self) -> None:
        servers = [entry.key.name.rpartition(":") for entry in self._records.select(Filter())]
        if not servers:
            return
        # A slice has one port. Every server must pick the same, or they would overwrite each other.
        port = servers[0][2]
        addresses = [address for address, _, its_port in servers if its_port == port]
        ports = [{"name": "https", "port": int(port), "protocol": "TCP"}]
        subsets = [{"addresses": [{"ip": address} for address in addresses], "ports": ports}]
        await self._write(ENDPOINTS, {"endpointslice.kubernetes.io/skip-mirror": "true"}, subsets=subsets)
        await self._write(
            ENDPOINT_SLICES,
            {"kubernetes.io/service-name": "kubernetes"},
            addressType="IPv6" if ":" in addresses[0] else "IPv4",
            endpoints=[{"addresses": [address], "conditions": {"ready": True}} for address in addresses],
            ports=ports,
        )

    async def _write(self, resource: Resource[Any], labels: dict[str, str], **content: object) -> None:
        api = self._plane.api
        # Nearly always nothing has changed. If the cache is behind, the next round sees it.
        cached = self._cache.collection(api.kind_of(resource).collection).get("default", "kubernetes")
        stored = cached.decode() if cached else {}
        if all(stored.get(name) == value for name, value in content.items()):
            return
        try:
            await api.update(resource, "default", "kubernetes", lambda obj: obj.update(content))
        except Damaged:
            return  # the log has named it, and it is written anew once it is deleted
        except NotFound:
            metadata: Object = {"name": "kubernetes", "namespace": "default", "labels": labels}
            with contextlib.suppress(AlreadyExists):
                await api.create(resource, {"metadata": metadata, **content})
