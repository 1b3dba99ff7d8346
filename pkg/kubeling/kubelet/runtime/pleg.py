"""The pod lifecycle event generator: tells the sync loop which pods have changed in the runtime.

When a container exits, nobody calls the kubelet. So this lists all containers, and compares the list with the one
before. containerd's exit events say when to look, and a periodic look catches the rest.

Upstream's twin has the same name, PLEG, and looks once a second.
"""

import asyncio
from collections.abc import Callable

from cri_api.v1 import api_pb2 as cri

from kubekit.apimachinery import clock
from kubekit.apimachinery.klog import get_logger
from kubekit.apimachinery.tasks import run_all
from kubeling.kubelet.runtime.client import Runtime
from kubeling.kubelet.runtime.connection import RuntimeFailure
from kubeling.kubelet.runtime.containerd import Containerd
from kubeling.kubelet.runtime.state import POD_UID

log = get_logger(__name__)

_PERIOD_WITH_EVENTS = 10
_PERIOD_WITHOUT = 1
# CRI shows an exit some tens of milliseconds after the event.
_PERIOD_AFTER_EXIT = 0.015
_EXIT_PATIENCE = 2


class Pleg:
    def __init__(
        self, runtime: Runtime, containerd: Containerd | None, changed: Callable[[str], None]
    ) -> None:
        self._runtime = runtime
        self._containerd = containerd
        self._changed = changed
        # By container or sandbox ID: its pod's UID, and whether it is alive.
        self._seen: dict[str, tuple[str, bool]] = {}
        self._awaited_exits: dict[str, float] = {}
        self._subscribed = False
        self._wake = asyncio.Event()

    async def run(self) -> None:
        await run_all(
            self._relist_forever(), *([self._follow_exits(self._containerd)] if self._containerd else [])
        )

    async def _relist_forever(self) -> None:
        while True:
            try:
                await self._relist()
            except RuntimeFailure as failure:
                log.v(2).info("Could not list the runtime's containers", err=str(failure))
                self._awaited_exits.clear()
            idle = _PERIOD_WITH_EVENTS if self._subscribed else _PERIOD_WITHOUT
            if self._awaited_exits:
                await asyncio.sleep(_PERIOD_AFTER_EXIT)
            else:
                await clock.wait(self._wake, idle)

    async def _relist(self) -> None:
        sandboxes = await self._runtime.sandboxes()
        containers = await self._runtime.containers()
        seen = {s.id: (s.labels.get(POD_UID, ""), s.state == cri.SANDBOX_READY) for s in sandboxes}
        seen |= {c.id: (c.labels.get(POD_UID, ""), c.state != cri.CONTAINER_EXITED) for c in containers}
        for uid in sorted({uid for _, (uid, _) in seen.items() ^ self._seen.items() if uid}):
            self._changed(uid)
        self._seen = seen
        now = clock.monotonic()
        self._awaited_exits = {
            exited: deadline
            for exited, deadline in self._awaited_exits.items()
            if now < deadline and seen.get(exited, ("", True))[1]
        }

    async def _follow_exits(self, containerd: Containerd) -> None:
        while True:
            self._subscribed = True
            try:
                async for exited in containerd.exits():
                    self._awaited_exits[exited] = clock.monotonic() + _EXIT_PATIENCE
                    self._wake.set()
            except RuntimeFailure as failure:
                log.v(2).info("Lost containerd's events", err=str(failure))
            self._subscribed = False
            self._wake.set()
            await asyncio.sleep(_PERIOD_WITHOUT)
