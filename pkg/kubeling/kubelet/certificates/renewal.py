"""The loop that gets a certificate, and the next one before that expires."""

import asyncio
import itertools
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field

from prometheus_client import Gauge

from kubekit.apimachinery import chance, clock
from kubekit.apimachinery.backoff import Backoff
from kubekit.apimachinery.config_files import ConfigError
from kubekit.apimachinery.errors import ApiError, Unauthorized
from kubekit.apimachinery.klog import get_logger
from kubekit.apimachinery.times import format_time
from kubekit.client.rest import Client
from kubeling.kubelet.certificates.requesting import Refused, Wanted, request_certificate
from kubeling.kubelet.certificates.store import Certificate, Store

log = get_logger(__name__)

_EXPIRY = Gauge(
    "kubelet_certificate_expiration_seconds", "When a certificate expires, in Unix time.", ["purpose"]
)
# So that nodes that joined together do not all renew together.
_RENEWAL_SHARE = 0.7, 0.9
_PATIENCE_SECONDS = 900
# The clock of a machine that was suspended jumps, so no sleep is longer than this.
_LONGEST_SLEEP = 60
# An API server that starts beside us is about to answer, so the first attempts have no backoff.
_EAGER_ATTEMPTS = 200
_EAGER_SECONDS = 0.05


@dataclass
class Renewal:
    wanted: Wanted
    store: Store
    current: Certificate | None
    # The client by which to ask. Raises ConfigError if there is none.
    connect: Callable[[], AbstractAsyncContextManager[Client]]
    # Told of each new certificate once it is on disk.
    use: Callable[[Certificate], object]
    # If not, a certificate is replaced only once it has expired, and a refusal ends the kubelet.
    rotates: bool = True
    renewed: asyncio.Event = field(default_factory=asyncio.Event)

    def valid(self) -> Certificate | None:
        return self.current if self.current and clock.now() < self.current.ends else None

    async def run(self) -> None:
        while True:
            if self.current:
                await self._wait_until_due(self.current)
            self.current = await self._obtain()
            self.renewed.set()
            self.renewed.clear()

    async def _wait_until_due(self, certificate: Certificate) -> None:
        due = certificate.when_used(
            chance.source().uniform(*_RENEWAL_SHARE) if self.rotates else 1, clock.now()
        )
        _EXPIRY.labels(self.wanted.purpose).set(certificate.ends)
        times = {"expires": format_time(certificate.ends), "renewal": format_time(due)}
        log.info("Using a certificate", purpose=self.wanted.purpose, **times)
        while (left := due - clock.now()) > 0:
            await asyncio.sleep(min(left, _LONGEST_SLEEP))

    async def _obtain(self) -> Certificate:
        failures = Backoff(0.1, 5, jitter=0.2)
        refusals = Backoff(10, 600, jitter=0.2)
        last_failure = ""
        attempts = itertools.count()
        while True:
            try:
                if certificate := await self._attempt():
                    return certificate
            except Refused as refusal:
                self.store.drop_pending_key()
                if not self.rotates:
                    raise ConfigError(str(refusal)) from None
                log.error("A certificate request was refused; a new one will follow", refusal)
                await asyncio.sleep(refusals.next_delay())
            except (ApiError, ConfigError, OSError) as error:
                if type(error).__name__ != last_failure or failures.failures % 10 == 9:
                    hint = ": the token is wrong, has expired or is not there yet" * isinstance(
                        error, Unauthorized
                    )
                    log.warning(
                        "Could not request a certificate", err=f"{error}{hint}", purpose=self.wanted.purpose
                    )
                last_failure = type(error).__name__
                await asyncio.sleep(
                    _EAGER_SECONDS if next(attempts) < _EAGER_ATTEMPTS else failures.next_delay()
                )

    async def _attempt(self) -> Certificate | None:
        # When our certificate expires, we must go on with other credentials.
        left = valid.ends - clock.now() if (valid := self.valid()) else _PATIENCE_SECONDS
        async with self.connect() as client:
            key = self.store.pending_key()
            patience = min(left, _PATIENCE_SECONDS)
            certificate = await request_certificate(client, self.wanted, key, patience)
        if certificate:
            self.store.save(certificate, clock.now())
            self.use(certificate)
        return certificate
