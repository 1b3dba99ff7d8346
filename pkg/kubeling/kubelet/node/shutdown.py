"""Graceful node shutdown: holds up systemd's power-off until the pods have ended, critical ones last."""

import asyncio
import contextlib
import os

from dbus_fast import BusType, Message, MessageType
from dbus_fast.aio import MessageBus
from dbus_fast.errors import AuthError, DBusError

from kubekit.apimachinery import clock
from kubekit.apimachinery.klog import get_logger
from kubekit.apimachinery.tasks import background, run_all
from kubeling.kubelet.context import KubeletContext
from kubeling.kubelet.loop import SyncLoop
from kubeling.kubelet.pod.status import Verdict
from kubeling.kubelet.sources.merge import PodSources
from kubeling.kubelet.sources.origin import is_critical

log = get_logger(__name__)

_LOGIND = ("org.freedesktop.login1", "/org/freedesktop/login1", "org.freedesktop.login1.Manager")
_BUS = ("org.freedesktop.DBus", "/org/freedesktop/DBus", "org.freedesktop.DBus")
_VERDICT = Verdict("Terminated", "Pod was terminated in response to imminent node shutdown.", disruption=True)
_RETRY_SECONDS = 30
_SOURCES_SECONDS = 10
# For the last statuses to reach the API server.
_REPORT_SECONDS = 0.5


class ShutdownManager:
    def __init__(self, kubelet: KubeletContext, loop: SyncLoop, sources: PodSources) -> None:
        self._kubelet = kubelet
        self._loop = loop
        self._sources = sources

    async def run(self) -> None:
        while True:
            try:
                bus = await MessageBus(bus_type=BusType.SYSTEM, negotiate_unix_fd=True).connect()
                try:
                    async with background(self._follow(bus)):
                        await bus.wait_for_disconnect()  # type: ignore[no-untyped-call]
                finally:
                    bus.disconnect()
            except (OSError, EOFError, DBusError, AuthError) as error:
                log.error("Graceful node shutdown needs systemd-logind", error)
            await asyncio.sleep(_RETRY_SECONDS)

    async def _follow(self, bus: MessageBus) -> None:
        readiness = self._kubelet.readiness
        announcements = asyncio.Queue[bool]()

        def on_message(message: Message) -> None:
            # Only broadcasts pass the bus's check of the sender.
            if (message.interface, message.member, message.destination) == (
                _LOGIND[2],
                "PrepareForShutdown",
                None,
            ):
                announcements.put_nowait(message.body[0])

        bus.add_message_handler(on_message)
        await _call(bus, _BUS, "AddMatch", f"type='signal',sender='{_LOGIND[0]}',member='PrepareForShutdown'")
        await self._check_delay_limit(bus)
        while True:
            lock = (
                await _call(bus, _LOGIND, "Inhibit", "shutdown", "kubelet", "Ending the node's pods", "delay")
            ).unix_fds[0]
            log.info("Holding up any shutdown for the node's pods")
            try:
                while not await announcements.get():
                    pass
                readiness.shutting_down = True
                readiness.changed.set()
                await self._end_pods()
            finally:
                os.close(lock)
            while await announcements.get():  # False says that the shutdown was called off
                pass
            readiness.shutting_down = False
            readiness.changed.set()

    async def _check_delay_limit(self, bus: MessageBus) -> None:
        properties = (*_LOGIND[:2], "org.freedesktop.DBus.Properties")
        limit = (await _call(bus, properties, "Get", _LOGIND[2], "InhibitDelayMaxUSec")).body[0].value / 1e6
        if limit < self._kubelet.config.node.shutdown_grace_period:
            log.warning(
                "logind waits for less than shutdownGracePeriod: raise its InhibitDelayMaxSec", seconds=limit
            )

    async def _wait_for_sources(self, patience: float) -> float:
        """A kubelet that has just started has yet to hear of the pods that run. Returns how long it waited."""
        began = clock.monotonic()
        while not (self._sources.all_heard and self._loop.is_idle) and clock.monotonic() - began < patience:
            await asyncio.sleep(0.05)
        return clock.monotonic() - began

    async def _end_pods(self) -> None:
        settings = self._kubelet.config.node
        last = settings.shutdown_grace_period_critical_pods
        first = settings.shutdown_grace_period - last
        first -= await self._wait_for_sources(min(_SOURCES_SECONDS, first / 2))
        for critical, seconds in (False, first), (True, last):
            workers = [
                worker for worker in self._loop.active_workers() if is_critical(worker.pod) == critical
            ]
            for worker in workers:
                worker.fail(_VERDICT, min(seconds, worker.pod["spec"]["terminationGracePeriodSeconds"]))
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await run_all(*(worker.stopped.wait() for worker in workers))
        await asyncio.sleep(_REPORT_SECONDS)


async def _call(bus: MessageBus, target: tuple[str, str, str], member: str, *arguments: str) -> Message:
    async with asyncio.timeout(10):
        reply = await bus.call(Message(*target, member, signature="s" * len(arguments), body=list(arguments)))
    if reply is None or reply.message_type == MessageType.ERROR:
        raise OSError(f"{member}: {reply.body if reply else 'no reply'}")
    return reply
