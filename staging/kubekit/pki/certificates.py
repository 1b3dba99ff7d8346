"""Making keys and certificates: an authority, and what it issues."""

from __future__ import annotations

import ipaddress
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from kubekit.apimachinery import clock
from kubekit.apimachinery.files import write_atomically

YEAR = timedelta(days=365)
# Certificates begin a little in the past, for peers whose clocks are behind.
BACKDATE = timedelta(minutes=5)


@dataclass(frozen=True)
class KeyPair:
    certificate_pem: bytes
    key_pem: bytes = field(repr=False)

    @staticmethod
    def read(directory: Path, name: str) -> KeyPair:
        return KeyPair((directory / f"{name}.crt").read_bytes(), (directory / f"{name}.key").read_bytes())

    def write(self, directory: Path, name: str) -> None:
        write_atomically(directory / f"{name}.key", self.key_pem, 0o600)
        write_atomically(directory / f"{name}.crt", self.certificate_pem)


def new_key() -> ec.EllipticCurvePrivateKey:
    return ec.generate_private_key(ec.SECP256R1())


def key_to_pem(key: ec.EllipticCurvePrivateKey) -> bytes:
    encoding = serialization.Encoding.PEM
    plain = serialization.NoEncryption()
    return key.private_bytes(encoding, serialization.PrivateFormat.TraditionalOpenSSL, plain)


def subject_name(common_name: str, organizations: Iterable[str] = ()) -> x509.Name:
    """Kubernetes reads the common name as the user, and the organizations as the groups."""
    groups = [x509.NameAttribute(NameOID.ORGANIZATION_NAME, name) for name in organizations]
    return x509.Name([*groups, x509.NameAttribute(NameOID.COMMON_NAME, common_name)])


def alternative_names(hosts: Iterable[str]) -> x509.SubjectAlternativeName:
    def general_name(host: str) -> x509.GeneralName:
        try:
            return x509.IPAddress(ipaddress.ip_address(host))
        except ValueError:
            return x509.DNSName(host)

    return x509.SubjectAlternativeName(map(general_name, dict.fromkeys(hosts)))


def new_authority(common_name: str, lifetime: timedelta = 10 * YEAR) -> KeyPair:
    key = new_key()
    name = subject_name(common_name)
    certificate = _template(name, key, lifetime, authority=True).issuer_name(name).sign(key, hashes.SHA256())
    return KeyPair(certificate.public_bytes(serialization.Encoding.PEM), key_to_pem(key))


def issue(
    authority: KeyPair,
    common_name: str,
    organizations: Iterable[str] = (),
    *,
    hosts: Iterable[str] = (),
    client: bool = False,
    lifetime: timedelta = YEAR,
) -> KeyPair:
    """A new key with a certificate that serves as `hosts`, authenticates a client, or both."""
    issuer = x509.load_pem_x509_certificate(authority.certificate_pem)
    issuer_key = serialization.load_pem_private_key(authority.key_pem, None)
    if not isinstance(issuer_key, ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey):
        raise ValueError("the authority's key must be ECDSA or RSA")
    key = new_key()
    names = list(hosts)
    usages = [ExtendedKeyUsageOID.SERVER_AUTH] * bool(names) + [ExtendedKeyUsageOID.CLIENT_AUTH] * client
    builder = (
        _template(subject_name(common_name, organizations), key, lifetime, authority=False)
        .issuer_name(issuer.subject)
        .add_extension(x509.ExtendedKeyUsage(usages), critical=False)
        .add_extension(
            x509.AuthorityKeyIdentifier.from_issuer_public_key(issuer_key.public_key()), critical=False
        )
    )
    if names:
        builder = builder.add_extension(alternative_names(names), critical=False)
    certificate = builder.sign(issuer_key, hashes.SHA256())
    return KeyPair(certificate.public_bytes(serialization.Encoding.PEM), key_to_pem(key))


def self_signed(hosts: list[str]) -> KeyPair:
    """A serving certificate followed by the throw-away authority that signed it."""
    authority = new_authority(f"{hosts[0][:60]}-ca", YEAR)
    pair = issue(authority, hosts[0][:64], hosts=hosts)
    return KeyPair(pair.certificate_pem + authority.certificate_pem, pair.key_pem)


def _template(
    name: x509.Name, key: ec.EllipticCurvePrivateKey, lifetime: timedelta, *, authority: bool
) -> x509.CertificateBuilder:
    now = datetime.fromtimestamp(clock.machine_now(), UTC)
    usage = x509.KeyUsage(
        digital_signature=True,
        key_cert_sign=authority,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        crl_sign=False,
        encipher_only=False,
        decipher_only=False,
    )
    return (
        x509.CertificateBuilder()
        .subject_name(name)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - BACKDATE)
        .not_valid_after(now + lifetime)
        .add_extension(x509.BasicConstraints(ca=authority, path_length=None), critical=True)
        .add_extension(usage, critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    )
