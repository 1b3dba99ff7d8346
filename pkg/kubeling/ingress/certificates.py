"""Checking a Secret's certificate before the proxy sees it, since one that it refuses would hold up every change."""

import ssl
import tempfile
from functools import cache, lru_cache

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization

from kubekit.pki.certificates import self_signed


@lru_cache(maxsize=4096)
def checked_pem(chain: bytes, key: bytes) -> bytes:
    """Both in one text, written anew, so that it holds nothing else. Raises ValueError."""
    try:
        certificates = x509.load_pem_x509_certificates(chain)
    except (ValueError, x509.InvalidVersion):
        raise ValueError("tls.crt is not a certificate in PEM") from None
    try:
        # Checking an RSA key's primes takes long, and we never sign with it here.
        private = serialization.load_pem_private_key(key, None, unsafe_skip_rsa_key_validation=True)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        raise ValueError("tls.key is not a private key in PEM without a password") from None
    pem = serialization.Encoding.PEM
    text = b"".join(each.public_bytes(pem) for each in certificates)
    text += private.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    # OpenSSL, which the proxy uses too, refuses a key that is weak or not the certificate's.
    with tempfile.NamedTemporaryFile() as file:
        file.write(text)
        file.flush()
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(file.name)
        except ssl.SSLError as error:
            raise ValueError((error.reason or str(error)).lower().replace("_", " ")) from None
    return text


@cache
def fallback_pem() -> bytes:
    """Shown for a host that has no certificate. No client trusts it."""
    pair = self_signed(["kube-ingress.invalid"])
    return pair.certificate_pem + pair.key_pem
