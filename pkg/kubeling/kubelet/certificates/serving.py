"""The certificate of the kubelet's own server: given, issued by the cluster, or self-signed."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

from kubekit.apimachinery import clock
from kubekit.apimachinery.config_files import ConfigError
from kubekit.client.rest import Client
from kubekit.pki.certificates import KeyPair, self_signed
from kubekit.pki.tls import blank_server_context, present
from kubeling.kubelet.certificates.renewal import Renewal
from kubeling.kubelet.certificates.requesting import Wanted
from kubeling.kubelet.certificates.store import Certificate, Store
from kubeling.kubelet.config import KubeletConfig


class ServingIdentity:
    """Until the cluster has issued a certificate, every handshake on `tls` fails."""

    def __init__(self, config: KubeletConfig, address: str, client: Client | None) -> None:
        """Raises ConfigError."""
        server = config.server
        hosts = [config.node_name, address]
        self._renewal: Renewal | None = None
        try:
            self.tls = blank_server_context(
                server.client_ca_file.read_bytes() if server.client_ca_file else b""
            )
            if server.tls_cert_file and server.tls_private_key_file:
                present(self.tls, server.tls_cert_file.read_bytes(), server.tls_private_key_file.read_bytes())
                return
        except ValueError as error:
            raise ConfigError(f"--tls-cert-file, --tls-private-key-file, --client-ca-file: {error}") from None
        if not (client and config.certificates.rotate_server_certificates):
            self._use(_self_signed(config.certificates.folder(), hosts))
            return
        store = Store(config.certificates.folder(), "kubelet-server")
        wanted = Wanted(config.node_name, hosts)
        stored = store.load()
        current = stored if stored and wanted.is_met_by(stored) else None
        self._renewal = Renewal(wanted, store, current, lambda: contextlib.nullcontext(client), self._use)
        if current:
            self._use(current)

    async def run(self) -> None:
        if self._renewal:
            await self._renewal.run()

    def _use(self, certificate: Certificate) -> None:
        present(self.tls, certificate.pair.certificate_pem, certificate.pair.key_pem)


def _self_signed(folder: Path, hosts: Sequence[str]) -> Certificate:
    with contextlib.suppress(OSError, ValueError):
        pair = KeyPair.read(folder, "kubelet")
        if (kept := Certificate.of(pair.certificate_pem, pair.key_pem)).ends > clock.now():
            return kept
    pair = self_signed(list(hosts))
    pair.write(folder, "kubelet")
    return Certificate.of(pair.certificate_pem, pair.key_pem)
