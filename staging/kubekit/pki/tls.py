"""TLS contexts from PEM in memory. Each function raises ValueError, which says what is wrong."""

import codecs
import contextlib
import os
import ssl
import tempfile
from collections.abc import Iterator


def client_context(
    ca_pem: bytes = b"", certificate_pem: bytes = b"", key_pem: bytes = b"", *, verify: bool = True
) -> ssl.SSLContext:
    """Trusts `ca_pem`, or the system's authorities when that is empty."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if not verify:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    elif ca_pem:
        _trust(context, ca_pem)
    else:
        context.load_default_certs()
    if certificate_pem or key_pem:
        present(context, certificate_pem, key_pem)
    return context


def server_context(certificate_pem: bytes, key_pem: bytes, client_ca_pem: bytes = b"") -> ssl.SSLContext:
    context = blank_server_context(client_ca_pem)
    present(context, certificate_pem, key_pem)
    return context


def blank_server_context(client_ca_pem: bytes) -> ssl.SSLContext:
    """With `client_ca_pem`, a client may present a certificate, which must then be from that authority."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.set_alpn_protocols(["http/1.1"])
    # Kubernetes' clients resume no sessions, and a ticket for that costs as much as the rest of the handshake.
    context.num_tickets = 0
    if client_ca_pem:
        _trust(context, client_ca_pem)
        context.verify_mode = ssl.CERT_OPTIONAL
    return context


def _trust(context: ssl.SSLContext, ca_pem: bytes) -> None:
    try:
        context.load_verify_locations(cadata=ca_pem.decode("ascii", errors="ignore"))
    except (ssl.SSLError, ValueError):
        raise ValueError("the certificate authority is not a PEM certificate") from None
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # an intermediate may be the trusted one


def present(context: ssl.SSLContext, certificate_pem: bytes, key_pem: bytes) -> None:
    """On a context that is in use, this takes effect with the next connection."""
    both = b"\n".join(pem.removeprefix(codecs.BOM_UTF8) for pem in (certificate_pem, key_pem))
    with _as_file(both) as path:  # the ssl module reads keys from files only
        try:
            context.load_cert_chain(path, password="")
        except ssl.SSLError as error:
            mismatch = error.reason == "KEY_VALUES_MISMATCH"
            problem = "do not belong together" if mismatch else "must both be given, as unencrypted PEM"
            raise ValueError(f"the certificate and its key {problem}") from None


@contextlib.contextmanager
def _as_file(content: bytes) -> Iterator[str]:
    """A path that only we can read. On Linux the file is in memory, and cannot be left behind."""
    if hasattr(os, "memfd_create"):
        with open(os.memfd_create("tls"), "wb", buffering=0) as in_memory:
            in_memory.write(content)
            yield f"/dev/fd/{in_memory.fileno()}"
    else:
        # On macOS every opening of /dev/fd/N shares one position, and the key is read by a second opening.
        with tempfile.NamedTemporaryFile(buffering=0) as on_disk:
            on_disk.write(content)
            yield on_disk.name
