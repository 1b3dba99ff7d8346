"""Certificate signing requests: making one, reading one, and signing one."""

from __future__ import annotations

import base64
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.x509.oid import NameOID

from kubekit.pki.certificates import BACKDATE, alternative_names, key_to_pem, new_key, subject_name

CLIENT_SIGNER = "kubernetes.io/kube-apiserver-client"
KUBELET_CLIENT_SIGNER = "kubernetes.io/kube-apiserver-client-kubelet"
KUBELET_SERVING_SIGNER = "kubernetes.io/kubelet-serving"
LEGACY_SIGNER = "kubernetes.io/legacy-unknown"

# By their names in the API.
_KEY_USAGES = {
    "digital_signature": ("digital signature", "signing"),
    "content_commitment": ("content commitment",),
    "key_encipherment": ("key encipherment",),
    "data_encipherment": ("data encipherment",),
    "key_agreement": ("key agreement",),
    "key_cert_sign": ("cert sign",),
    "crl_sign": ("crl sign",),
    "encipher_only": ("encipher only",),
    "decipher_only": ("decipher only",),
}
_PURPOSES = {
    "any": "2.5.29.37.0",
    "server auth": "1.3.6.1.5.5.7.3.1",
    "client auth": "1.3.6.1.5.5.7.3.2",
    "code signing": "1.3.6.1.5.5.7.3.3",
    "email protection": "1.3.6.1.5.5.7.3.4",
    "s/mime": "1.3.6.1.5.5.7.3.4",
    "ipsec end system": "1.3.6.1.5.5.7.3.5",
    "ipsec tunnel": "1.3.6.1.5.5.7.3.6",
    "ipsec user": "1.3.6.1.5.5.7.3.7",
    "timestamping": "1.3.6.1.5.5.7.3.8",
    "ocsp signing": "1.3.6.1.5.5.7.3.9",
    "microsoft sgc": "1.3.6.1.4.1.311.10.3.3",
    "netscape sgc": "2.16.840.1.113730.4.1",
}


def new_key_pem() -> bytes:
    return key_to_pem(new_key())


def request_pem(
    key_pem: bytes, common_name: str, organizations: Iterable[str], hosts: Sequence[str] = ()
) -> bytes:
    builder = x509.CertificateSigningRequestBuilder().subject_name(subject_name(common_name, organizations))
    if hosts:
        builder = builder.add_extension(alternative_names(hosts), critical=False)
    return builder.sign(_private_key(key_pem), hashes.SHA256()).public_bytes(serialization.Encoding.PEM)


class SigningRequest:
    def __init__(self, pem: bytes) -> None:
        """Raises ValueError."""
        try:
            request = x509.load_pem_x509_csr(pem)
            self.subject = request.subject
            self.public_key = request.public_key()
            signed = request.is_signature_valid
            found = [
                each.value
                for each in request.extensions
                if isinstance(each.value, x509.SubjectAlternativeName)
            ]
        except (
            ValueError,
            UnsupportedAlgorithm,
            x509.InvalidVersion,
            x509.DuplicateExtension,
            x509.UnsupportedGeneralNameType,
        ):
            raise ValueError(
                "PEM block type must be CERTIFICATE REQUEST, and hold a well-formed one"
            ) from None
        if not signed:
            raise ValueError("the request is not signed with its own key")
        self.alternative_names: list[x509.GeneralName] = list(found[0]) if found else []
        self.hosts = [
            str(name.value)
            for name in self.alternative_names
            if isinstance(name, x509.DNSName | x509.IPAddress)
        ]
        self.organizations = _attributes(self.subject, NameOID.ORGANIZATION_NAME)
        self.common_name = common_name_of(self.subject)

    @staticmethod
    def from_api(spec: Mapping[str, Any]) -> SigningRequest:
        return SigningRequest(base64.b64decode(spec.get("request") or ""))


def common_name_of(subject: x509.Name) -> str:
    """Of several the last counts, as it does when the certificate is presented."""
    return ["", *_attributes(subject, NameOID.COMMON_NAME)][-1]


def _attributes(subject: x509.Name, oid: x509.ObjectIdentifier) -> list[str]:
    return [str(attribute.value) for attribute in subject.get_attributes_for_oid(oid)]


def misfit(signer: str, request: SigningRequest, usages: Collection[str]) -> str | None:
    """Why one of the built-in signers must not sign a request."""
    if signer == LEGACY_SIGNER:
        return None
    purpose = "server auth" if signer == KUBELET_SERVING_SIGNER else "client auth"
    needed = {purpose} if signer == CLIENT_SIGNER else {purpose, "digital signature"}
    if not needed <= set(usages) <= {purpose, "digital signature", "key encipherment"}:
        return f"the usages must be {purpose} and digital signature, with or without key encipherment"
    if signer == CLIENT_SIGNER:
        return None
    if request.organizations != ["system:nodes"]:
        return "subject organization is not system:nodes"
    if not request.common_name.startswith("system:node:"):
        return "subject common name does not begin with system:node:"
    if signer == KUBELET_CLIENT_SIGNER:
        return "subject alternative names are not allowed" if request.alternative_names else None
    if not request.hosts or len(request.hosts) < len(request.alternative_names):
        return "DNS or IP subject alternative names are required, and no others are allowed"
    return None


class Authority:
    def __init__(self, certificate_pem: bytes, key_pem: bytes) -> None:
        """Raises ValueError."""
        try:
            self._certificate = x509.load_pem_x509_certificate(certificate_pem)
        except ValueError:
            raise ValueError("the authority is not a PEM certificate") from None
        self._key = _private_key(key_pem)
        if self._key.public_key() != self._certificate.public_key():
            raise ValueError("the certificate and its key do not belong together")

    def sign(self, request: SigningRequest, usages: Collection[str], now: float, seconds: float) -> bytes:
        """Of the request's extensions only the names are copied, so it cannot become an authority."""
        begins = datetime.fromtimestamp(now, UTC)
        ends = min(datetime.fromtimestamp(now + seconds, UTC), self._certificate.not_valid_after_utc)
        if ends <= begins:
            raise ValueError("the signer's own certificate has expired")
        builder = (
            x509.CertificateBuilder(self._certificate.subject, request.subject, request.public_key)
            .serial_number(x509.random_serial_number())
            .not_valid_before(begins - BACKDATE)
            .not_valid_after(ends)
            .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        )
        for extension in self._certificate.extensions:
            if isinstance(extension.value, x509.SubjectKeyIdentifier):
                identifier = x509.AuthorityKeyIdentifier.from_issuer_subject_key_identifier(extension.value)
                builder = builder.add_extension(identifier, critical=False)
        bits = {bit: any(name in usages for name in names) for bit, names in _KEY_USAGES.items()}
        if any(bits.values()):
            builder = builder.add_extension(x509.KeyUsage(**bits), critical=True)
        if purposes := sorted({_PURPOSES[usage] for usage in usages if usage in _PURPOSES}):
            builder = builder.add_extension(
                x509.ExtendedKeyUsage(map(x509.ObjectIdentifier, purposes)), critical=False
            )
        if request.alternative_names:
            builder = builder.add_extension(
                x509.SubjectAlternativeName(request.alternative_names), critical=False
            )
        return builder.sign(self._key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)


def _private_key(pem: bytes) -> ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey:
    try:
        key = serialization.load_pem_private_key(pem, None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        raise ValueError("the key is not an unencrypted PEM private key") from None
    if not isinstance(key, ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey):
        raise ValueError("the key must be ECDSA or RSA")
    return key
