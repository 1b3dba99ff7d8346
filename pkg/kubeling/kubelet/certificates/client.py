"""The kubelet's identity at the API server: from its kubeconfig, or earned with a bootstrap token."""

from contextlib import AbstractAsyncContextManager
from dataclasses import replace
from pathlib import Path

import httpx

from kubekit.apimachinery import clock
from kubekit.apimachinery.config_files import ConfigError
from kubekit.apimachinery.files import write_atomically
from kubekit.apimachinery.klog import get_logger
from kubekit.apimachinery.times import format_time
from kubekit.client.config import ClientConfig, load_kubeconfig, render_kubeconfig
from kubekit.client.credentials import Credential
from kubekit.client.rest import Client
from kubekit.component_base.version import user_agent
from kubeling.kubelet.certificates.renewal import Renewal
from kubeling.kubelet.certificates.requesting import Wanted
from kubeling.kubelet.certificates.store import Certificate, Store
from kubeling.kubelet.server.settings import CertificateSettings

log = get_logger(__name__)


class ClientIdentity:
    """While there is no valid certificate, the requests of `client` wait. Static pods run all the same."""

    def __init__(
        self,
        kubeconfig: Path,
        settings: CertificateSettings,
        node_name: str,
        transport: httpx.AsyncBaseTransport | None = None,
    ) -> None:
        """Raises ConfigError."""
        self._kubeconfig = kubeconfig
        self._bootstrap = settings.bootstrap_kubeconfig
        self._transport = transport
        self._renewal: Renewal | None = None
        config = self._own_config()
        given = Certificate.of(config.certificate_pem, config.key_pem) if config and config.key_pem else None
        if config and not (self._bootstrap or (given and settings.rotate_certificates)):
            _require_unexpired(given, kubeconfig)
            self.client = Client(config, user_agent("kubelet"), self._transport)
            return
        self._store = Store(settings.folder(), "kubelet-client")
        wanted = Wanted(node_name)
        stored = self._store.load()
        candidates = [given, stored if stored and wanted.is_met_by(stored) else None]
        if given and self._bootstrap and given == stored and not wanted.is_met_by(given):
            candidates.clear()  # we joined under another name
        best = max(filter(None, candidates), key=lambda each: each.ends, default=None)
        rotates = settings.rotate_certificates
        self._renewal = Renewal(wanted, self._store, best, self._connect, self._write_kubeconfig, rotates)
        if not self._bootstrap:
            _require_unexpired(best, kubeconfig)
        # A kubeconfig that works is the operator's, and is left as it is.
        self._must_write = not (config and self._renewal.valid())
        self._cluster = (config if config and not self._must_write else self._bootstrap_config()).anonymous()
        if self._must_write and (valid := self._renewal.valid()):
            self._write_kubeconfig(valid)
        self.client = Client(
            replace(self._cluster, source=self._credential), user_agent("kubelet"), self._transport
        )

    async def run(self) -> None:
        if self._renewal:
            await self._renewal.run()

    def _own_config(self) -> ClientConfig | None:
        try:
            return load_kubeconfig(self._kubeconfig)
        except ConfigError as error:
            if not self._bootstrap:
                raise
            if self._kubeconfig.exists():
                log.warning("The kubeconfig cannot be used, and will be written anew", err=str(error))
            return None

    def _bootstrap_config(self) -> ClientConfig:
        """Read only when it is needed: installers delete the file after the join."""
        if not self._bootstrap:
            raise ConfigError("the client certificate has expired, and there is no --bootstrap-kubeconfig")
        try:
            return load_kubeconfig(self._bootstrap)
        except ConfigError as error:
            raise ConfigError(
                f"there is no valid client certificate, and --bootstrap-kubeconfig: {error}"
            ) from None

    def _connect(self) -> AbstractAsyncContextManager[Client]:
        assert self._renewal
        if valid := self._renewal.valid():
            pair = valid.pair
            config = replace(self._cluster, certificate_pem=pair.certificate_pem, key_pem=pair.key_pem)
        else:
            config = self._bootstrap_config()
        return Client(config, user_agent("kubelet"), self._transport)

    async def _credential(self) -> Credential:
        assert self._renewal
        while not (valid := self._renewal.valid()):
            await self._renewal.renewed.wait()
        return Credential("", valid.pair.certificate_pem, valid.pair.key_pem, renew_at=0)

    def _write_kubeconfig(self, _: Certificate) -> None:
        if self._must_write:
            self._kubeconfig.parent.mkdir(parents=True, exist_ok=True)
            text = render_kubeconfig(self._cluster, "default-auth", "default-cluster", self._store.current)
            write_atomically(self._kubeconfig, text, 0o600)
            self._must_write = False


def _require_unexpired(certificate: Certificate | None, kubeconfig: Path) -> None:
    if certificate and certificate.ends <= clock.now():
        raise ConfigError(
            f"{kubeconfig}: the client certificate expired at {format_time(certificate.ends)};"
            " replace it, or give --bootstrap-kubeconfig"
        )
