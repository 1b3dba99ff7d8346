"""One leader at a time among copies of a program, by a Lease.

A lease's age is judged on our own clock, from when we last saw it change, so the candidates' clocks
need not agree. The leader gives up before the others may take over.
"""

import asyncio
import contextlib
import math
import socket
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from kubekit.api.coordination_v1 import Lease, LeaseSpec
from kubekit.api.resources import LEASES
from kubekit.apimachinery import alarms, chance, clock
from kubekit.apimachinery.errors import ApiError
from kubekit.apimachinery.klog import get_logger
from kubekit.apimachinery.tasks import background
from kubekit.apimachinery.times import format_micro_time
from kubekit.client.rest import Client

log = get_logger(__name__)


class LeadershipLost(Exception):
    pass


@dataclass
class LeaderElection:
    client: Client
    namespace: str
    name: str
    lease_duration: float = 15
    renew_deadline: float = 10
    retry_period: float = 2
    identity: str = field(default_factory=lambda: f"{socket.gethostname()}_{chance.uid()}")
    _seen: Lease | None = None
    _seen_at: float = 0
    _renewed_at: float = 0

    async def run(self, lead: Callable[[], Awaitable[object]]) -> None:
        """Waits for the lease, then runs `lead`. On losing the lease, cancels it and raises LeadershipLost."""
        log.info("Waiting for the leader lease", lease=f"{self.namespace}/{self.name}")
        while not await self._try_to_hold():
            await asyncio.sleep(self.retry_period)
        log.info("Became the leader", identity=self.identity)
        try:
            async with background(self._keep_renewing(), self._watch_deadline()):
                await lead()
        finally:
            await self._release()

    async def _keep_renewing(self) -> None:
        while True:
            await alarms.sleep(self.retry_period)
            if not await self._try_to_hold() and self._holder() != self.identity:
                raise LeadershipLost(f"the lease {self.name} is now held by {self._holder() or 'nobody'}")

    async def _watch_deadline(self) -> None:
        """Apart from the renewals, so that a request that hangs cannot keep us leading."""
        while (left := self._renewed_at + self.renew_deadline - clock.monotonic()) > 0:
            await asyncio.sleep(left)
        raise LeadershipLost(f"could not renew the lease {self.name} within {self.renew_deadline:g} s")

    def _holder(self) -> str:
        return self._seen["spec"].get("holderIdentity", "") if self._seen else ""

    async def _try_to_hold(self) -> bool:
        started = clock.monotonic()
        try:
            lease = await self.client.find(LEASES, self.namespace, self.name)
            if lease and (not self._seen or lease["spec"] != self._seen["spec"]):
                self._seen = lease
                self._seen_at = clock.monotonic()
            if lease is None:
                new: Lease = {
                    "metadata": {"namespace": self.namespace, "name": self.name},
                    "spec": self._claim({}),
                }
                self._seen = await self.client.create(LEASES, new)
            else:
                expired = clock.monotonic() - self._seen_at >= lease["spec"].get("leaseDurationSeconds", 0)
                if self._holder() not in ("", self.identity) and not expired:
                    return False
                claimed: Lease = {**lease, "spec": self._claim(lease["spec"])}
                self._seen = await self.client.update(LEASES, claimed)
        except ApiError as error:
            log.warning("Could not take or renew the lease", lease=self.name, err=str(error))
            return False
        self._renewed_at = self._seen_at = started
        return True

    def _claim(self, old: LeaseSpec) -> LeaseSpec:
        now = format_micro_time(clock.now())
        ours = old.get("holderIdentity") == self.identity
        return {
            "holderIdentity": self.identity,
            "leaseDurationSeconds": math.ceil(self.lease_duration),
            "acquireTime": old.get("acquireTime", now) if ours else now,
            "renewTime": now,
            "leaseTransitions": old.get("leaseTransitions", -1) + (0 if ours else 1),
        }

    async def _release(self) -> None:
        """Spares the next leader the wait for the lease to run out."""
        if self._seen and self._holder() == self.identity:
            free: Lease = {**self._seen, "spec": {**self._seen["spec"], "holderIdentity": ""}}
            with contextlib.suppress(ApiError, TimeoutError):
                await asyncio.wait_for(self.client.update(LEASES, free), 0.5)  # noqa: TID251 - already cancelled
