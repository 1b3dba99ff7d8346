"""Clearing away what belongs to no pod, and keeping logs within their size."""

import asyncio
import contextlib
from functools import partial

from cri_api.v1 import api_pb2 as cri

from kubekit.apimachinery.klog import get_logger
from kubekit.apimachinery.quantity import Quantity
from kubekit.apimachinery.tasks import gather_all
from kubeling.kubelet.context import KubeletContext
from kubeling.kubelet.loop import SyncLoop
from kubeling.kubelet.runtime.logs import rotate_log
from kubeling.kubelet.runtime.state import GRACE_PERIOD, POD_UID
from kubeling.kubelet.sources.merge import PodSources
from kubeling.kubelet.volumes.host import unmount_and_remove

log = get_logger(__name__)

_FIRST_SECONDS = 2
# Only pods that went while the kubelet was down leave anything behind, so later rounds are a safety net.
_ROUNDS_PER_SYNC_PERIOD = 3


class Housekeeper:
    def __init__(self, kubelet: KubeletContext, loop: SyncLoop, sources: PodSources) -> None:
        self._kubelet = kubelet
        self._loop = loop
        self._sources = sources

    def is_orphan(self, pod_uid: str) -> bool:
        """Nothing is, until every source has been heard."""
        return self._sources.would_know(pod_uid) and self._loop.is_idle and not self._loop.knows(pod_uid)

    async def run(self) -> None:
        pause: float = _FIRST_SECONDS
        while True:
            await asyncio.sleep(pause)
            try:
                if self.is_orphan(""):
                    await self._clear_orphans()
                    pause = max(
                        _FIRST_SECONDS, self._kubelet.config.sources.sync_frequency / _ROUNDS_PER_SYNC_PERIOD
                    )
            except OSError as error:
                log.error("Housekeeping failed", error)

    async def rotate_logs(self) -> None:
        settings = self._kubelet.config.pods
        max_bytes = Quantity.parse(settings.container_log_max_size).value
        for worker in self._loop.active_workers():
            for instance in worker.seen.state.alive:
                reopen = partial(self._kubelet.runtime.reopen_log, instance.id)
                with contextlib.suppress(OSError):  # it may just have exited
                    await rotate_log(
                        worker.paths.log(instance.name, instance.attempt),
                        max_bytes,
                        settings.container_log_max_files,
                        reopen,
                    )

    async def _clear_orphans(self) -> None:
        kubelet = self._kubelet
        sandboxes = [
            s
            for s in await kubelet.runtime.sandboxes()
            if POD_UID in s.labels and s.state == cri.SANDBOX_READY
        ]
        homes = {home.name: home for home in (kubelet.config.root_dir / "pods").iterdir()}

        async def clear(uid: str) -> None:
            await gather_all(self._stop(sandbox) for sandbox in sandboxes if sandbox.labels[POD_UID] == uid)
            if uid in homes and self.is_orphan(uid):
                await unmount_and_remove(homes[uid])

        # Side by side, so that a pod that cannot be cleared away holds up no other.
        uids = homes.keys() | {sandbox.labels[POD_UID] for sandbox in sandboxes}
        await gather_all(map(clear, filter(self.is_orphan, sorted(uids))))
        if self._sources.all_heard and self._loop.is_idle:
            kubelet.allocator.release_unknown()
            await kubelet.cgroups.remove_unknown(self._loop.workers)

    async def _stop(self, sandbox: cri.PodSandbox) -> None:
        """Its dead containers are left to the garbage collector."""
        runtime = self._kubelet.runtime
        log.info(
            "Stopping a pod that no source has", pod=f"{sandbox.metadata.namespace}/{sandbox.metadata.name}"
        )
        containers = await runtime.containers(sandbox.labels[POD_UID])
        await gather_all(
            runtime.stop_container(c.id, min(int(c.annotations.get(GRACE_PERIOD, 30)), 30))
            for c in containers
        )
        await runtime.stop_sandbox(sandbox.id)
