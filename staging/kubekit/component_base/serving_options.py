"""The flags of a program that serves HTTPS."""

import socket
import ssl
from collections.abc import Iterator

from pydantic import IPvAnyAddress

from kubekit.component_base.options import Options, Port, ReadableFile, flag
from kubekit.component_base.serving import listen
from kubekit.pki.certificates import self_signed
from kubekit.pki.tls import server_context


class SecureServingOptions(Options):
    """Serving flags"""

    bind_address: IPvAnyAddress = flag("0.0.0.0", "The address to listen on.")
    secure_port: Port = flag(0, "The HTTPS port; 0 serves nothing.")
    tls_cert_file: ReadableFile | None = flag(None, "The serving certificate; a self-signed one if unset.")
    tls_private_key_file: ReadableFile | None = flag(None, "The key of --tls-cert-file.")
    client_ca_file: ReadableFile | None = flag(
        None, "The authority whose client certificates identify users."
    )

    def problems(self) -> Iterator[str]:
        if bool(self.tls_cert_file) != bool(self.tls_private_key_file):
            yield "--tls-cert-file and --tls-private-key-file must be given together"
        elif self.tls_cert_file or self.client_ca_file:
            try:
                self.tls_context()
            except ValueError as error:
                yield f"--tls-cert-file, --tls-private-key-file, --client-ca-file: {error}"

    def listen(self) -> socket.socket:
        return listen(self.bind_address, self.secure_port, "--secure-port")

    def tls_context(self, proxy_authority: bytes = b"") -> ssl.SSLContext:
        client_ca = self.client_ca_file.read_bytes() if self.client_ca_file else b""
        client_ca = b"\n".join(filter(None, [client_ca, proxy_authority]))
        if self.tls_cert_file and self.tls_private_key_file:
            return server_context(
                self.tls_cert_file.read_bytes(), self.tls_private_key_file.read_bytes(), client_ca
            )
        pair = self_signed(["localhost", "127.0.0.1"])
        return server_context(pair.certificate_pem, pair.key_pem, client_ca)
