"""kube-proxy's loop: keeps this node's forwarding rules in step with the Services and their EndpointSlices.

A Service's cluster IP belongs to no machine and no process. It works because every node has rules that rewrite a
packet for that address into one for a pod. kube-proxy only writes those rules. The kernel carries the traffic.

The loop is the same for every mode. It notes which Services have changed, reduces each to a `ServicePort`
(`model.py`), and has the mode's backend write the difference in one step (`iptables/rules.py`, `nftables/rules.py`).
It also notices when another program has changed the rules, and writes them again.

Upstream's twin is each mode's `Proxier`, with `syncProxyRules`.
"""

import asyncio
from dataclasses import dataclass
from typing import Literal

from kubekit.api.core_v1 import Node, Service
from kubekit.api.discovery_v1 import EndpointSlice
from kubekit.apimachinery import clock
from kubekit.apimachinery.backoff import Backoff
from kubekit.apimachinery.klog import get_logger
from kubekit.apimachinery.objects import is_terminating, key_of, labels_of
from kubekit.apimachinery.tasks import unwrapped_group
from kubekit.client.informer import Informer
from kubekit.client.workqueue import WorkQueue
from kubekit.component_helpers.services import service_of
from kubekit.iptables.ruleset_watch import RulesetWatch
from kubeling.proxy.backend import Backend
from kubeling.proxy.conntrack import FlowCleaner
from kubeling.proxy.health import HealthCheckPorts, ProxyHealth
from kubeling.proxy.metrics import SyncMetrics
from kubeling.proxy.model import Place, ServicePort, ports_of
from kubeling.proxy.table import PortTable

log = get_logger(__name__)

# Lets a burst of another program's changes end before we look at the result.
_SETTLE_SECONDS = 0.5
_Work = Literal["write", "check if changed", "check"]


@dataclass(frozen=True)
class Pace:
    min_sync_period: float
    sync_period: float


class Proxier:
    def __init__(
        self,
        services: Informer[Service],
        slices: Informer[EndpointSlice],
        backend: Backend,
        health: ProxyHealth,
        node_name: str,
        pace: Pace,
    ) -> None:
        self.first_written = asyncio.Event()
        self._services = services
        self._slices = slices
        self._backend = backend
        self._health = health
        self._place = Place(node_name)
        self._pace = pace
        self._metrics = SyncMetrics()
        self._table = PortTable()
        self._ruleset = RulesetWatch()
        self._flows = FlowCleaner(self._table.ports, backend.may_answer)
        self._queue = WorkQueue[_Work]("proxy", Backoff(0.1, 30))
        self._flow_queue = WorkQueue[str]("conntrack", Backoff(0.1, 30))
        self._changed: set[str] = set()
        self._slice_version = 0
        self._in_step = False  # whether the kernel has what was last written

    async def run(self) -> None:
        await self._services.synced.wait()
        await self._slices.synced.wait()
        self._queue.add("check")
        self._services.on_change(self._on_service)
        self._slices.on_change(self._on_slice)
        async with unwrapped_group() as tasks:
            self._health_checks = HealthCheckPorts(self._health, tasks.create_task)
            tasks.create_task(self._backend.run())
            tasks.create_task(
                self._ruleset.run(lambda: self._queue.add_after("check if changed", _SETTLE_SECONDS))
            )
            tasks.create_task(self._flow_queue.run(lambda _: self._flows.clean()))
            await self._queue.run(self._sync)

    def on_node(self, _: Node | None, node: Node | None) -> None:
        if node is None:
            return
        taints = {taint["key"] for taint in node.get("spec", {}).get("taints", ())}
        self._health.node_eligible = (
            not is_terminating(node) and "ToBeDeletedByClusterAutoscaler" not in taints
        )
        zone = labels_of(node).get("topology.kubernetes.io/zone", "")
        if zone != self._place.zone:
            self._place = self._place._replace(zone=zone)
            self._touch(*self._services.objects)

    def _on_service(self, old: Service | None, new: Service | None) -> None:
        self._metrics.service_changed()
        self._touch(*(key_of(service) for service in (old, new) if service))

    def _on_slice(self, old: EndpointSlice | None, new: EndpointSlice | None) -> None:
        version = int((new or {}).get("metadata", {}).get("resourceVersion", 0))
        self._slice_version = max(self._slice_version, version)
        self._metrics.slice_changed(old, new)
        self._touch(*(key for part in (old, new) if part for key in service_of(part)))

    def _touch(self, *keys: str) -> None:
        """Notes that these Services need their rules written."""
        self._changed.update(keys)
        self._health.queued()
        self._metrics.queued()
        self._queue.add("write")

    async def _sync(self, work: _Work) -> None:
        """Writes the rules if a Service has changed, or if the kernel no longer has what we wrote."""
        if work == "check":
            self._queue.add_after("check", self._pace.sync_period)
        suspect = work != "write" and self._ruleset.take_foreign_change()
        suspect |= work == "check" and self._ruleset.is_blind
        if self._in_step and suspect and not await self._backend.is_intact():
            log.warning("Another program has changed our rules: writing them again")
            self._in_step = False
        if self._changed or not self._in_step:
            await self._write()
            await asyncio.sleep(self._pace.min_sync_period)
        elif work == "check":
            self._health_checks.update({})

    async def _write(self) -> None:
        """Writes the rules of the changed Services or, after a failure or a start, all rules."""
        began = clock.monotonic()
        everything = not self._in_step
        self._in_step = False  # until the write has succeeded
        for key in sorted(self._changed):
            self._table.set_service(key, self._ports_of(key))
        self._changed.clear()
        self._metrics.write_begins()
        changes = self._table.take_changes()
        slice_version = self._slice_version
        self._backend.record(changes)
        self._health.queued()
        try:
            await self._ruleset.own_change(self._backend.rewrite if everything else self._backend.write)
        finally:
            self._health_checks.update(changes)
            if self._flows.note({**self._table.ports, **changes} if everything else changes):
                self._flow_queue.add("udp")
        self._in_step = True
        self._health.updated(slice_version)
        self.first_written.set()
        elapsed = clock.monotonic() - began
        self._metrics.written(elapsed, everything)
        log.v(2).info(
            "Wrote the rules", everything=everything, changed=len(changes), seconds=round(elapsed, 3)
        )

    def _ports_of(self, key: str) -> list[ServicePort]:
        service = self._services.objects.get(key)
        if service is None:
            return []
        try:
            return list(ports_of(service, self._slices.index(service_of).get(key), self._place))
        except (ValueError, LookupError, TypeError) as error:
            log.error("Left out a Service that cannot be proxied", error, service=key)
            return []
